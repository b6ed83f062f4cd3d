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
        ["C[C@H]1CC[C@@H](C)CC1", "C[C@H]1CC[C@H](C)CC1", "CC1CCC(C)CC1"],
        ["C[S@](=O)c1ccccc1", "C[S@@](=O)c1ccccc1", "CS(=O)c1ccccc1"],
        [
            f"OCCCC[C{a}H](C)CCCCC[C{b}H](C)CCCCS"
            for a, b in [("@", "@"), ("@@", "@@"), ("@", "@@")]
        ],
        ["[H]/N=C(/C)CC", r"[H]/N=C(\C)CC", "N=C(C)CC"],
    ],
)
def test_stereoisomers_differ_however_they_are_written(isomers):
    assert_array_equal(kernels.Molecule(stereo=False)(isomers), np.ones((3, 3)))
    molecules = list(map(Chem.MolFromSmiles, isomers))
    for seed in range(3):
        spelled = [Chem.MolToRandomSmilesVect(each, 1, seed + 1)[0] for each in molecules]
        assert_array_equal(kernels.Molecule().fit(molecules)(spelled, molecules) == 1, np.eye(3))


def test_marks_cost_nothing_where_training_has_none():
    asked, flat = ["C[C@H](N)C(=O)O", *SMILES], kernels.Molecule(stereo=False)
    assert_array_equal(kernels.Molecule().fit(SMILES)(asked, SMILES), flat(asked, SMILES))
    assert_array_equal(kernels.Molecule().fit(asked)(SMILES), flat(SMILES))


@pytest.mark.parametrize(
    "core", [("N[C@H](C)", "N[C@@H](C)"), ("N[C@H]1CC[C@H](CC1)", "N[C@H]1CC[C@@H](CC1)")]
)
def test_isomers_that_are_measured_apart_are_predicted_apart(core):
    tails = [f"C{'C' * n}{end}" for n in range(8) for end in ("O", "F", "Cl", "S")]
    X, y = {"smiles": [half + tail for tail in tails for half in core]}, np.tile([5.0, 8.0], 32)
    graph = nx.Graph([("smiles", "y")])
    graph.add_nodes_from([("smiles", {"kernel": kernels.Molecule()}), ("y", {"kind": "number"})])
    network = gl.GaussianNetwork(graph).fit({"smiles": X["smiles"][8:], "y": y[8:]})
    assert_allclose(network.predict({"smiles": X["smiles"][6:10]}, "y"), y[6:10], atol=0.75)


def test_files_keep_stereo(tmp_path):
    graph = nx.Graph([("m", "hand")])
    graph.add_node("m", kernel=kernels.Molecule())
    gl.write_graph(graph, tmp_path / "graph.json")
    rows = {"m": ["C[C@H](N)O", "C[C@@H](N)O"] * 10, "hand": ["left", "right"] * 10}
    gl.save(gl.GaussianNetwork(gl.read_graph(tmp_path / "graph.json")).fit(rows), tmp_path / "m")
    assert gl.load(tmp_path / "m").predict(rows, "hand").tolist() == rows["hand"]


def test_every_unreadable_smiles_is_counted():
    with pytest.raises(ValueError, match=r"object 1 .*\(and 1 more like it\)"):
        kernels.Molecule()(["CCO", "C1CC", "C", "NO DATA"])


def test_passes_the_check():
    kernels.check_kernel(kernels.Molecule(), SMILES)
