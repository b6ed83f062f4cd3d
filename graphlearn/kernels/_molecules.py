"""The kernel for molecules. RDKit is imported on first use."""

import functools
import re
from typing import Any

import numpy as np

from graphlearn.core import Array, check_choice, check_number
from graphlearn.kernels._base import UnsuitableObject
from graphlearn.kernels._keys import chain, owners_of
from graphlearn.kernels._sets import OverlapKernel

# RDKit stops at a space or a foreign letter, and so reads "NO DATA" as the molecule NO.
# An extension between bars is CXSMILES.
_SMILES = re.compile(r"[!-~]+( \|[ -~]*\|)?")
_CACHED = 2**16


@functools.cache
def _rdkit() -> Any:
    try:
        import rdkit.Chem.rdFingerprintGenerator
    except ImportError as error:
        raise ImportError(
            'kernels.Molecule needs RDKit. In the clone of graphlearn, run: pip install ".[chem]"'
        ) from error
    return rdkit


def _morgan(molecule: Any, radius: int) -> Array | None:
    """A key for the first, second, ... copy of each fragment; min-max is then Jaccard's ratio."""
    if molecule is None or not molecule.GetNumAtoms():
        return None
    generator = _rdkit().Chem.rdFingerprintGenerator.GetMorganGenerator(radius=radius)
    found = generator.GetSparseCountFingerprint(molecule).GetNonzeroElements()
    counts = np.array(list(found.values()))
    fragments = owners_of(counts)
    copies = np.arange(len(fragments)) - (np.cumsum(counts) - counts)[fragments]
    return chain(np.array(list(found), dtype=np.uint64)[fragments], copies)


@functools.lru_cache(maxsize=_CACHED)
def _of_smiles(smiles: str, radius: int) -> Array | None:
    readable = _SMILES.fullmatch(smiles := smiles.strip())
    return _morgan(_rdkit().Chem.MolFromSmiles(smiles), radius) if readable else None


def _of_molecule(molecule: Any, radius: int) -> Array | None:
    try:
        return _morgan(molecule, radius)
    except RuntimeError:  # It was built without sanitising, and lacks its rings and valences.
        chem = _rdkit().Chem
        failed = chem.SanitizeMol(molecule := chem.Mol(molecule), catchErrors=True)
        return None if failed else _morgan(molecule, radius)


class Molecule(OverlapKernel):
    """The min-max (Tanimoto) similarity of Morgan counts, for SMILES or RDKit molecules.

    It is Σ min(a, b) / Σ max(a, b) over the counts of all circular fragments, which are not
    folded into a fixed number of bits. It needs the ``chem`` extra.

    Parameters
    ----------
    radius : int
        How many bonds a fragment reaches from its central atom.
    unreadable : {"error", "missing"}
        Whether a cell that is not a valid molecule is refused, or taken as missing.

    Examples
    --------
    >>> import networkx as nx
    >>> from graphlearn import kernels
    >>> graph = nx.Graph([("smiles", "solubility")])
    >>> graph.add_node("smiles", kernel=kernels.Molecule(unreadable="missing"))
    """

    def __init__(self, radius: int = 2, unreadable: str = "error") -> None:
        self.radius = radius
        self.unreadable = unreadable

    def _fragments(self, objects: Any) -> list[Array | None]:
        check_number("radius", self.radius, least=0, whole=True)
        check_choice("unreadable", self.unreadable, ["error", "missing"])
        rdkit, found = _rdkit(), []
        with rdkit.rdBase.BlockLogs():
            for position, molecule in enumerate(objects):
                if not isinstance(molecule, str | rdkit.Chem.Mol):
                    remedy = "Pass SMILES strings or RDKit molecules."
                    raise UnsuitableObject(position, "a molecule", remedy)
                read = _of_smiles if isinstance(molecule, str) else _of_molecule
                found.append(read(molecule, int(self.radius)))
                if found[-1] is None and self.unreadable == "error":
                    remedy = "Correct such cells, or use kernels.Molecule(unreadable='missing')."
                    raise UnsuitableObject(position, "a valid SMILES or molecule", remedy)
        return found

    def _screen(self, objects: Any) -> Array | None:
        unreadable = np.array([keys is None for keys in self._fragments(objects)], dtype=bool)
        return unreadable if unreadable.any() else None

    def _members(self, objects: list[Any]) -> tuple[list[int], Array]:
        none = np.zeros(0, dtype=np.uint64)
        found = [none if keys is None else keys for keys in self._fragments(objects)]
        return list(map(len, found)), np.concatenate([none, *found])
