"""The kernel for molecules. RDKit is imported on first use."""

import functools
import re
import shlex
from contextlib import suppress
from typing import Any, Self

import numpy as np

from graphlearn.core import Array, check_choice, check_number
from graphlearn.kernels._counting import UnsuitableObjects, require
from graphlearn.kernels._keys import chain, owners_of
from graphlearn.kernels._sets import OverlapKernel

# RDKit stops at a space or a foreign letter, and so reads "NO DATA" as the molecule NO.
# An extension between bars is CXSMILES.
_SMILES = re.compile(r"[!-~]+( \|[ -~]*\|)?")
_CACHED = 2**16
# More flags than these would not be read.
_FLAGS_ADVISED = 8
_IN_PYTHON = "(unreadable='missing' for kernels.Molecule in Python)"


class UnreadableMolecules(UnsuitableObjects):
    """Cells that RDKit cannot read."""

    def remedy_in(self, column: Any, objects: Array) -> str:
        """With the flags that a command takes."""
        cells = [cell for cell in objects[self.positions] if isinstance(cell, str)]
        flags = [f"--missing {shlex.quote(f'{column}={cell}')}" for cell in cells[:_FLAGS_ADVISED]]
        rest = " and so on" if len(cells) > len(flags) else ""
        advice = f"Correct such cells, or treat them as missing with {' '.join(flags)}{rest}"
        return f"{advice} {_IN_PYTHON}." if flags else self.remedy


@functools.cache
def import_rdkit() -> Any:
    try:
        import rdkit.Chem.rdFingerprintGenerator
    except ImportError as error:
        raise ImportError(
            'kernels.Molecule needs RDKit. In the clone of graphlearn, run: pip install ".[chem]"'
        ) from error
    return rdkit


def _morgan(molecule: Any, radius: int, stereo: bool) -> Array | None:
    """A key for the first, second, ... copy of each fragment; min-max is then Jaccard's ratio."""
    if molecule is None or not molecule.GetNumAtoms():
        return None
    generators = import_rdkit().Chem.rdFingerprintGenerator
    generator = generators.GetMorganGenerator(radius=radius, includeChirality=stereo)
    found = generator.GetSparseCountFingerprint(molecule).GetNonzeroElements()
    counts = np.array(list(found.values()))
    fragments = owners_of(counts)
    copies = np.arange(len(fragments)) - (np.cumsum(counts) - counts)[fragments]
    return chain(np.array(list(found), dtype=np.uint64)[fragments], copies)


@functools.lru_cache(maxsize=_CACHED)
def _of_smiles(smiles: str, radius: int, stereo: bool) -> Array | None:
    chem = import_rdkit().Chem
    molecule = chem.MolFromSmiles(smiles) if _SMILES.fullmatch(smiles := smiles.strip()) else None
    if molecule is not None and not stereo and molecule.GetNumAtoms() > molecule.GetNumHeavyAtoms():
        # The parser keeps a hydrogen that fixes the geometry of a double bond.
        chem.RemoveStereochemistry(molecule)
        molecule = chem.RemoveHs(molecule)
    return _morgan(molecule, radius, stereo)


def _of_molecule(molecule: Any, radius: int, stereo: bool, as_given: bool) -> Array | None:
    """Through its SMILES, which settles its hydrogens and aromatic rings in one way."""
    chem = import_rdkit().Chem
    if as_given:
        with suppress(RuntimeError):
            return _morgan(molecule, radius, stereo)
    try:
        keys = _of_smiles(chem.MolToSmiles(chem.Mol(molecule)), radius, stereo)
        # One that breaks RDKit's rules of valence is taken as its maker prepared it.
        return _morgan(molecule, radius, stereo) if keys is None else keys
    except RuntimeError:  # It lacks its rings and valences.
        return None


class Molecule(OverlapKernel):
    """The min-max (Tanimoto) similarity of Morgan counts, for SMILES or RDKit molecules.

    It is Σ min(a, b) / Σ max(a, b) over the counts of all circular fragments, which are not
    folded into a fixed number of bits. Explicit hydrogens and Kekulé forms make no difference.
    It needs the ``chem`` extra.

    Parameters
    ----------
    radius : int
        How many bonds a fragment reaches from its central atom.
    unreadable : {"error", "missing"}
        Whether a cell that is not a valid molecule is refused, or taken as missing.
    stereo : bool
        Tell stereoisomers apart, by R/S centres and E/Z bonds. By default they are equal.

    Examples
    --------
    >>> import networkx as nx
    >>> from graphlearn import kernels
    >>> graph = nx.Graph([("smiles", "solubility")])
    >>> graph.add_node("smiles", kernel=kernels.Molecule(unreadable="missing"))
    """

    # A model from a version-1 file learned RDKit molecules with the hydrogens that they came with.
    _as_given = False

    def __init__(self, radius: int = 2, unreadable: str = "error", *, stereo: bool = False) -> None:
        self.radius = radius
        self.unreadable = unreadable
        self.stereo = stereo

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Learn nothing from the molecules."""
        self._as_given = False
        return self

    def _fragments(self, objects: Any) -> list[Array | None]:
        check_number("radius", self.radius, least=0, whole=True)
        check_choice("unreadable", self.unreadable, ["error", "missing"])
        check_choice("stereo", self.stereo, [True, False, np.True_, np.False_])
        rdkit, options = import_rdkit(), (int(self.radius), bool(self.stereo))
        remedy = "Pass SMILES strings or RDKit molecules."
        require(objects, str | rdkit.Chem.Mol, "a molecule", remedy)
        with rdkit.rdBase.BlockLogs():
            found = [
                _of_smiles(molecule, *options)
                if isinstance(molecule, str)
                else _of_molecule(molecule, *options, self._as_given)
                for molecule in objects
            ]
        faulty = [place for place, keys in enumerate(found) if keys is None]
        if faulty and self.unreadable == "error":
            remedy = f"Correct such cells, or treat them as missing {_IN_PYTHON}."
            raise UnreadableMolecules(faulty, "a valid SMILES or molecule", remedy)
        return found

    def _screen(self, objects: Any) -> Array | None:
        unreadable = np.array([keys is None for keys in self._fragments(objects)], dtype=bool)
        return unreadable if unreadable.any() else None

    def _members(self, objects: list[Any]) -> tuple[list[int], Array]:
        none = np.zeros(0, dtype=np.uint64)
        found = [none if keys is None else keys for keys in self._fragments(objects)]
        return list(map(len, found)), np.concatenate([none, *found])
