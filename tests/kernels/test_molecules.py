import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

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


def test_passes_the_check():
    kernels.check_kernel(kernels.Molecule(), SMILES)
