"""Kernels that divide the intersection of two sets by their union."""

from abc import abstractmethod
from collections.abc import Set
from typing import Any, Self

import numpy as np
import scipy.sparse

from graphlearn.core import Array, Remedy, as_flag, blocks, stored, warn
from graphlearn.kernels._base import Kernel, PreparedKernel
from graphlearn.kernels._counting import UnsuitableObjects, as_list, warn_blind
from graphlearn.kernels._keys import Counts, chain, keys_of, owners_of, products
from graphlearn.kernels.strings._alphabet import KnownTokens
from graphlearn.records import is_missing

# A prepared row has a column for every possible key of this many bits, so it needs no
# vocabulary. The width is still a number that JSON holds exactly.
_KEY_BITS = 52
_BLOCK_CELLS = 2**18
_USUAL_SEPARATORS = "|;,"
_NAME_SEPARATOR = "Tell the kernel Jaccard what divides its members, as in separator='|'."


def _as_counts(rows: Any) -> Counts:
    return Counts(rows.shape[0], owners_of(np.diff(rows.indptr)), rows.indices, rows.data)


class OverlapKernel(PreparedKernel):
    """Defined by `_members`. Its prepared rows are very wide, and only for `_compare`."""

    _implies = "object"

    @abstractmethod
    def _members(self, objects: list[Any]) -> tuple[list[int], Array]:
        """How many keys each object has, and all the keys in order."""

    def _counted(self, objects: Any) -> Counts:
        sizes, keys = self._members(as_list(objects))
        return Counts.of(len(sizes), owners_of(sizes), keys >> np.uint64(64 - _KEY_BITS))

    def _prepare(self, objects: Any) -> Any:
        sets = self._counted(objects)
        starts = np.searchsorted(sets.owners, np.arange(sets.n + 1))
        return scipy.sparse.csr_array(
            (np.ones(len(sets.keys)), sets.keys.astype(np.int64), starts), (sets.n, 2**_KEY_BITS)
        )

    def _compare(self, a: Any, b: Any) -> Array:
        left = _as_counts(a)
        # Single precision is exact for these whole numbers.
        block = products(left, left if b is a else _as_counts(b), np.float32)
        sizes_a, sizes_b = (np.maximum(np.diff(rows.indptr), 1.0) for rows in (a, b))
        for rows in blocks(len(block), _BLOCK_CELLS // max(len(sizes_b), 1)):
            union = sizes_b - block[rows]
            union += sizes_a[rows, None]
            block[rows] /= union
        return block

    def _hashed(self, objects: Any, width: int) -> Array:
        """A bit of each of ``width`` MinHashes; the kernel is the chance of an equal minimum."""
        sets = self._prepare(objects)
        features = np.zeros((sets.shape[0], width))
        size = 4 * _BLOCK_CELLS * sets.shape[0] // (width * sets.nnz + 1)
        for rows in blocks(len(features), size):
            part = sets[rows]
            held = np.flatnonzero(np.diff(part.indptr))
            distinct, codes = np.unique(part.indices, return_inverse=True)
            ranks = chain(distinct.astype(np.uint64)[:, None], np.arange(width)).astype(np.uint32)
            least = np.minimum.reduceat(ranks[codes], part.indptr[held], axis=0)
            features[rows.start + held] = (2.0 * (least & 1) - 1.0) / np.sqrt(width)
        return features


class UndividedSets(UnsuitableObjects):
    """Strings, given to a kernel that has no separator."""

    def remedy_in(self, column: Any) -> str:
        flag = as_flag("sets", f"{column}=|")
        return Remedy(
            self.remedy,
            f"Say what divides its members, as in {flag}, "
            'or with "separator": "|" in a graph file.',
        )


class Jaccard(OverlapKernel):
    """The size of the intersection of two sets over that of their union. Empty sets are equal.

    Parameters
    ----------
    separator : str, optional
        Splits a string such as ``"red|xl"`` into its members, without the spaces around them.
        If there is none, strings are refused.

    Examples
    --------
    >>> from graphlearn import kernels
    >>> kernels.Jaccard(separator="|")(["red|xl"], [{"red"}, ["xl", "red"]])
    array([[0.5, 1. ]])
    """

    _alphabet: KnownTokens | None = None

    def __init__(self, separator: str | None = None) -> None:
        self.separator = separator

    def _screen(self, objects: Any) -> None:
        if self.separator is not None and not (isinstance(self.separator, str) and self.separator):
            raise ValueError(f"separator must be None or some text; got {self.separator!r}.")
        remedies = list(map(self._remedy, objects))
        if remedy := next(filter(None, remedies), None):
            faulty = [place for place, found in enumerate(remedies) if found == remedy]
            fault = UndividedSets if remedy is _NAME_SEPARATOR else UnsuitableObjects
            raise fault(faulty, "a set", remedy)

    def _remedy(self, found: Any) -> str | None:
        """What to do about an object that is not a set."""
        if isinstance(found, str):
            if self.separator is None:
                return _NAME_SEPARATOR
        elif isinstance(found, np.ndarray) and found.ndim == 1:
            if found.dtype.kind in "fiub" and len(found) > 2 and np.isin(found, (0, 1)).all():
                return "For a vector of flags, " + Remedy(
                    "pass the set of places: set(np.flatnonzero(flags)).",
                    "declare the kernel Linear.",
                )
        elif not isinstance(found, list | tuple | Set):
            return Remedy(
                "Put the members in a set or a list.",
                'Write the members as a JSON array, such as ["a", "b"].',
            )
        return None

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Learn the members, and give a notice if there are none or the separator seems wrong."""
        self._screen(sets := as_list(objects))
        distinct = {found if isinstance(found, str) else id(found): found for found in sets}
        self._alphabet = KnownTokens.of([members_in(self, found) for found in distinct.values()])
        if sets and not any(map(self._split, sets)):
            warn_blind(self, "every set is empty.")
        elif self.separator is not None:
            text = "\n".join(found for found in sets if isinstance(found, str))
            if self.separator not in text and (seen := [s for s in _USUAL_SEPARATORS if s in text]):
                warn(
                    f"the kernel {self!r} takes each string as one member: none holds "
                    f"{self.separator!r}. If they are lists, set separator to {seen[0]!r}."
                )
        return self

    def _foreign(self, objects: Any) -> Array | None:
        if self._alphabet is None:
            return None
        return self._alphabet.foreign([members_in(self, each) for each in objects], 0, wholly=True)

    def _members(self, objects: list[Any]) -> tuple[list[int], Array]:
        self._screen(objects)
        # An empty set gets a member that no other has, which makes it equal to itself.
        sets = [self._split(found) or [None] for found in objects]
        return list(map(len, sets)), keys_of([member for found in sets for member in found])

    def _split(self, found: Any) -> list[Any]:
        if isinstance(found, str):
            return [member for part in found.split(self.separator) if (member := part.strip())]
        return [member for member in found if not is_missing(member)]


@stored("shared-members")
class SharedMembers(Jaccard):
    """The size of the intersection alone, which is linear in the members."""

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        return self

    def _compare(self, a: Any, b: Any) -> Array:
        return products(_as_counts(a), _as_counts(b), np.float32)


def jaccard_in(kernel: Kernel) -> Jaccard | None:
    """The part of a kernel that says how its objects divide into members."""
    return next((part for part in kernel._parts() if isinstance(part, Jaccard)), None)


def members_in(kernel: Jaccard, found: Any) -> list[Any]:
    """The distinct members of a set that the kernel accepts, as values that can be hashed."""
    return list(dict.fromkeys(map(_plain, kernel._split(found))))


def _plain(member: Any) -> Any:
    if isinstance(member, np.number | np.bool_ | np.str_):
        return member.item()
    if isinstance(member, list | tuple | np.ndarray):
        return tuple(map(_plain, member))
    return frozenset(member) if isinstance(member, set) else member
