"""The kernel for molecules. RDKit is imported on first use."""

import functools
import re
from contextlib import suppress
from typing import Any, Self
from zlib import crc32

import numpy as np

from graphlearn.core import Array, Remedy, as_flag, check_choice, check_number
from graphlearn.kernels._counting import UnsuitableObjects, as_list, require
from graphlearn.kernels._keys import chain, distinct_keys, owners_of
from graphlearn.kernels._sets import OverlapKernel

# RDKit stops at a space or a foreign letter, and so reads "NO DATA" as the molecule NO.
# An extension between bars is CXSMILES.
_SMILES = re.compile(r"[!-~]+( \|[ -~]*\|)?")
_MARK = re.compile(r"[@/\\]")
# About a second of ranking a centre's branches, which in a large cage might never end.
_CIP_STEPS = 1_250_000
# Fragments of this radius tell isomers apart whose centres have the same close surroundings.
_WHOLE_RADIUS = 16
_CACHED = 2**16
_AS_MISSING = "Correct such cells, or treat them as missing with "


class UnreadableMolecules(UnsuitableObjects):
    """Cells that RDKit cannot read."""

    def remedy_in(self, column: Any) -> str:
        return Remedy(self.remedy, f"{_AS_MISSING}{as_flag('unreadable', column)}.")


@functools.cache
def import_rdkit() -> Any:
    try:
        import rdkit.Chem.rdCIPLabeler
        import rdkit.Chem.rdFingerprintGenerator
        import rdkit.Chem.rdMolDescriptors
    except ImportError as error:
        raise ImportError(
            'Molecule needs RDKit. In the clone of graphlearn, run: pip install ".[chem]"'
        ) from error
    return rdkit


def _morgan(molecule: Any, radius: int, chiral: bool = False, **atoms: Any) -> Array:
    """A key for the first, second, ... copy of each fragment; min-max is then Jaccard's ratio."""
    generators = import_rdkit().Chem.rdFingerprintGenerator
    generator = generators.GetMorganGenerator(radius=radius, includeChirality=chiral)
    found = generator.GetSparseCountFingerprint(molecule, **atoms).GetNonzeroElements()
    counts = np.array(list(found.values()), dtype=int)
    fragments = owners_of(counts)
    copies = np.arange(len(fragments)) - (np.cumsum(counts) - counts)[fragments]
    return chain(np.array(list(found), dtype=np.uint64)[fragments], copies)


def _flat(molecule: Any) -> Any:
    """Without the stereo marks, and the hydrogens that the parser keeps to fix a double bond."""
    chem = import_rdkit().Chem
    chem.RemoveStereochemistry(molecule)
    has_hydrogens = molecule.GetNumAtoms() > molecule.GetNumHeavyAtoms()
    return chem.RemoveHs(molecule) if has_hydrogens else molecule


def _with_marks(molecule: Any, radius: int) -> Array:
    """The flat fragments, those around a stereo mark once more with it, and the whole isomer.

    Morgan's own chirality misses cis and trans rings and sulfoxides, which CIP labels do not.
    """
    chem = import_rdkit().Chem
    with suppress(RuntimeError):
        chem.rdCIPLabeler.AssignCIPLabels(molecule, maxRecursiveIterations=_CIP_STEPS)
    for atom in molecule.GetAtoms():
        marked = (each for each in (atom, *atom.GetBonds()) if each.HasProp("_CIPCode"))
        atom.SetProp("marks", "".join(sorted(each.GetProp("_CIPCode") for each in marked)))
    flat = _flat(molecule)
    plain = list(chem.rdMolDescriptors.GetConnectivityInvariants(flat))
    atoms = [crc32(a.GetProp("marks").encode(), plain[a.GetIdx()]) for a in flat.GetAtoms()]
    keys = [_morgan(flat, radius), _morgan(flat, radius, customAtomInvariants=atoms)]
    if atoms != plain:
        keys.append(_morgan(flat, _WHOLE_RADIUS, customAtomInvariants=atoms).sum(keepdims=True))
    return distinct_keys(np.concatenate(keys))


@functools.lru_cache(maxsize=_CACHED)
def _of_smiles(smiles: str, radius: int, marks: str) -> Array | None:
    chem = import_rdkit().Chem
    molecule = chem.MolFromSmiles(smiles) if _SMILES.fullmatch(smiles := smiles.strip()) else None
    if molecule is None or not molecule.GetNumAtoms():
        return None
    if marks == "cip" and _MARK.search(smiles):
        return _with_marks(molecule, radius)
    return (
        _morgan(molecule, radius, True) if marks == "morgan" else _morgan(_flat(molecule), radius)
    )


def _of_molecule(molecule: Any, radius: int, marks: str, as_given: bool) -> Array | None:
    """Through its SMILES, which settles its hydrogens and aromatic rings in one way."""
    if not molecule.GetNumAtoms():
        return None
    if as_given:
        with suppress(RuntimeError):
            return _morgan(molecule, radius)
    try:
        keys = _of_smiles(_smiles_of(molecule), radius, marks)
        # One that breaks RDKit's rules of valence is taken as its maker prepared it.
        return _morgan(molecule, radius, marks != "none") if keys is None else keys
    except RuntimeError:  # It lacks its rings and valences.
        return None


def _smiles_of(molecule: Any) -> str:
    chem = import_rdkit().Chem
    return molecule if isinstance(molecule, str) else str(chem.MolToSmiles(chem.Mol(molecule)))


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
        Tell stereoisomers apart: a fragment that holds a marked centre or double bond counts a
        second time, with its marks. If no training molecule has a mark, marks are ignored.

    Examples
    --------
    >>> import networkx as nx
    >>> from graphlearn import kernels
    >>> graph = nx.Graph([("smiles", "solubility")])
    >>> graph.add_node("smiles", kernel=kernels.Molecule(unreadable="missing"))
    """

    # Old models hold their fragments as hashes, which no migration can redo. Those of version 1
    # read RDKit molecules with their hydrogens, and those of version 2 read marks as "morgan".
    _as_given, _marks = False, "cip"

    def __init__(self, radius: int = 2, unreadable: str = "error", *, stereo: bool = True) -> None:
        self.radius = radius
        self.unreadable = unreadable
        self.stereo = stereo

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Learn whether any molecule has a stereo mark."""
        self._as_given, self._marks = False, "cip"
        pairs = zip(molecules := as_list(objects), self._fragments(molecules), strict=True)
        if not any(keys is not None and _MARK.search(_smiles_of(each)) for each, keys in pairs):
            self._marks = "none"
        return self

    def _fragments(self, objects: Any) -> list[Array | None]:
        check_number("radius", self.radius, least=0, whole=True)
        check_choice("unreadable", self.unreadable, ["error", "missing"])
        check_choice("stereo", self.stereo, [True, False, np.True_, np.False_])
        rdkit, options = import_rdkit(), (int(self.radius), self._marks if self.stereo else "none")
        remedy = Remedy("Pass SMILES strings or RDKit molecules.", "Its cells must be SMILES.")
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
            hide = f"{_AS_MISSING}kernels.Molecule(unreadable='missing')."
            raise UnreadableMolecules(faulty, "a valid SMILES or molecule", hide)
        return found

    def _screen(self, objects: Any) -> Array | None:
        unreadable = np.array([keys is None for keys in self._fragments(objects)], dtype=bool)
        return unreadable if unreadable.any() else None

    def _members(self, objects: list[Any]) -> tuple[list[int], Array]:
        none = np.zeros(0, dtype=np.uint64)
        found = [none if keys is None else keys for keys in self._fragments(objects)]
        return list(map(len, found)), np.concatenate([none, *found])
