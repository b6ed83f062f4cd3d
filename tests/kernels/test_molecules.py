import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphlearn as gl
from graphlearn import kernels

Chem = pytest.importorskip("rdkit.Chem")
SMILES = ["CCO", "CCCCCCO", "c1ccccc1O", "CC(=O)Oc1ccccc1C(=O)O", "[Na+].[Cl-]", "C"]


@pytest.mark.parametrize("radius", [0, 2])
def test_is_rdkits_tanimoto_on_counts(radius):
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
    from rdkit.DataStructs import BulkTanimotoSimilarity

    morgan = GetMorganGenerator(radius=radius)
    counts = [morgan.GetSparseCountFingerprint(Chem.MolFromSmiles(s)) for s in SMILES]
    expected = [BulkTanimotoSimilarity(one, counts) for one in counts]
    assert_allclose(kernels.Molecule(radius)(SMILES), expected)


def test_a_molecule_is_the_same_however_it_is_written():
    raw = Chem.MolFromSmiles("C1=CC=CC=C1O", sanitize=False)
    same = ["Oc1ccccc1", " C1=CC=CC=C1O ", Chem.MolFromSmiles("c1ccccc1O"), raw]
    assert_array_equal(kernels.Molecule()(same), np.ones((4, 4)))


@pytest.mark.parametrize("cell", ["NO DATA", "C1CC", "", "CCé"])
def test_an_unreadable_smiles_is_refused_or_missing(cell, capfd):
    with pytest.raises(ValueError, match=r"object 1 is not a valid SMILES.*unreadable='missing'"):
        kernels.Molecule()(["CCO", cell])
    lenient = kernels.Molecule(unreadable="missing")
    assert_array_equal(lenient._screen(["CCO", cell]), [False, True])
    assert_array_equal(lenient(["CCO", cell]), [[1, 0], [0, 0]])
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("stereo", [False, True])
@pytest.mark.parametrize("smiles", [*SMILES, "C[C@H](N)C(=O)O", "C/C=C/c1cc[nH]c1", "[2H]OC"])
def test_explicit_hydrogens_and_kekule_forms_make_no_difference(smiles, stereo):
    full, kekule = Chem.AddHs(Chem.MolFromSmiles(smiles)), Chem.MolFromSmiles(smiles)
    Chem.Kekulize(kekule, clearAromaticFlags=True)
    atoms = full.GetNumAtoms()
    forms = [smiles, full, kekule, Chem.MolToSmiles(full), Chem.AddHs(kekule)]
    assert_array_equal(kernels.Molecule(stereo=stereo)(forms), np.ones((5, 5)))
    assert full.GetNumAtoms() == atoms


@pytest.mark.parametrize(
    "isomers",
    [
        ["C[C@H](N)C(=O)O", "C[C@@H](N)C(=O)O", "CC(N)C(=O)O"],
        ["C/C=C/C", r"C/C=C\C", "CC=CC"],
        ["[H]/N=C(/C)CC", r"[H]/N=C(\C)CC", "N=C(C)CC"],
    ],
)
def test_stereoisomers_differ_only_on_request(isomers):
    assert_array_equal(kernels.Molecule()(isomers), np.ones((3, 3)))
    assert_array_equal(kernels.Molecule(stereo=True)(isomers) == 1, np.eye(3))


def test_files_keep_stereo(tmp_path):
    graph = nx.Graph([("m", "hand")])
    graph.add_node("m", kernel=kernels.Molecule(stereo=True))
    gl.write_graph(graph, tmp_path / "graph.json")
    rows = {"m": ["C[C@H](N)O", "C[C@@H](N)O"] * 10, "hand": ["left", "right"] * 10}
    gl.save(gl.GaussianNetwork(gl.read_graph(tmp_path / "graph.json")).fit(rows), tmp_path / "m")
    assert gl.load(tmp_path / "m").predict(rows, "hand").tolist() == rows["hand"]


def test_every_unreadable_smiles_is_counted():
    with pytest.raises(ValueError, match=r"object 1 .*\(and 1 more like it\)"):
        kernels.Molecule()(["CCO", "C1CC", "C", "NO DATA"])


def test_passes_the_check():
    kernels.check_kernel(kernels.Molecule(), SMILES)
