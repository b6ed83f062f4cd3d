"""Kernels for strings, letter by letter."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import scipy.sparse

from graphlearn.core import Array, check_choice, check_number
from graphlearn.kernels._base import Kernel, PreparedKernel
from graphlearn.kernels._counting import CountingKernel, as_list, require, warn_blind
from graphlearn.kernels._keys import Counts, chain, owners_of

_LONGEST = 2**31 - 1
_TOO_SHORT = "every string is shorter than k. Lower k, or take the strings as labels."


class StringKernel(Kernel):
    """A kernel that takes only strings."""

    _implies = "object"

    def _screen(self, objects: Any) -> None:
        remedy = "Convert such objects with str, or declare a kernel that suits them."
        require(objects, str, "a string", remedy)


def _letters(strings: list[str]) -> tuple[Array, Array, Array]:
    """All the code points, the place of each in its string, and the strings' lengths."""
    points = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), dtype="<u4")
    lengths = np.array(list(map(len, strings)), dtype=np.int64)
    places = np.arange(len(points)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return points, places, lengths


def _grams(strings: list[str], shortest: int, longest: int, *, placed: bool) -> Counts:
    """The grams within a range of lengths; if ``placed``, their places tell them apart too."""
    points, places, lengths = _letters(strings)
    owners = owners_of(lengths)

    def found() -> Iterator[tuple[Array, Array]]:
        room = lengths[owners] - places
        starts, keys = np.arange(len(points)), (places * placed).astype(np.uint64)
        yield owners[:0], keys[:0]
        for size in range(1, min(longest, lengths.max(initial=0)) + 1):
            fits = room[starts] >= size
            starts = starts[fits]
            keys = chain(keys[fits], points[starts + size - 1])
            if size >= shortest:
                yield owners[starts], keys

    return Counts.of(len(strings), *map(np.concatenate, zip(*found(), strict=True)))


class Spectrum(StringKernel, CountingKernel):
    """The dot product of the counts of k-grams, wherever in the strings they stand.

    Parameters
    ----------
    k : int or (int, int)
        The letters in a gram, or a range with both ends included. A string that is shorter
        has no grams, and is like no other.
    normalize : bool
        Divide by both strings' lengths in feature space.

    Examples
    --------
    >>> from graphlearn import kernels
    >>> kernels.Spectrum(k=2, normalize=False)(["abab"], ["bab", "cd"])
    array([[3., 0.]])
    """

    _if_blind = _TOO_SHORT

    def __init__(self, k: int | tuple[int, int] = 3, normalize: bool = True) -> None:
        self.k = k
        self.normalize = normalize

    def _count(self, objects: list[str]) -> Counts:
        ends = self.k if isinstance(self.k, tuple | list) else (self.k, self.k)
        for end in ends:
            check_number("k", end, least=1, whole=True)
        if len(ends) != 2 or ends[0] > ends[1]:
            raise ValueError(f"k must be a whole number or a range (low, high); got {self.k!r}.")
        return _grams(objects, ends[0], ends[1], placed=False)


class Positional(StringKernel, CountingKernel):
    """The number of equal grams that stand at the same place, for aligned sequences.

    Parameters
    ----------
    k : int
        Grams of 1 to ``k`` letters are counted, all with the same weight.
    normalize : bool
        Divide by both strings' lengths in feature space.

    Examples
    --------
    >>> from graphlearn import kernels
    >>> kernels.Positional(k=2, normalize=False)(["ACGT"], ["ACTT", "TACG"])
    array([[4., 0.]])
    """

    _if_blind = "every string is empty."

    def __init__(self, k: int = 3, normalize: bool = True) -> None:
        self.k = k
        self.normalize = normalize

    def _count(self, objects: list[str]) -> Counts:
        check_number("k", self.k, least=1, whole=True)
        return _grams(objects, 1, self.k, placed=True)


class Subsequence(StringKernel, PreparedKernel):
    """Common subsequences of k letters, gaps allowed, the spread-out ones counting for less.

    Each pair of occurrences counts ``decay`` to the power of the letters that it spans in both
    strings together. A string of over 20,000 letters is refused, unless the alphabet is so small
    that there are at most 65,536 possible subsequences.

    Parameters
    ----------
    k : int
        The letters in a subsequence. A string that is shorter is like no other.
    decay : float
        Above 0 and at most 1. Near 0 the kernel tends to `Spectrum`.
    normalize : bool
        Divide by both strings' lengths in feature space.

    Examples
    --------
    >>> from graphlearn import kernels
    >>> kernels.Subsequence(k=2, decay=0.5, normalize=False)(["cat"], ["cut"])
    array([[0.015625]])
    """

    def __init__(self, k: int = 3, decay: float = 0.5, normalize: bool = True) -> None:
        self.k = k
        self.decay = decay
        self.normalize = normalize

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Learn nothing, but give a notice if no string has a subsequence."""
        check_number("k", self.k, least=1, whole=True)
        self._screen(strings := as_list(objects))
        if strings and max(map(len, strings)) < self.k:
            warn_blind(self, _TOO_SHORT)
        return self

    def _prepare(self, objects: Any) -> Any:
        """A row of code points for each string, each plus one so that none is a zero."""
        check_number("k", self.k, least=1, whole=True)
        check_number("decay", self.decay, above=0, most=1)
        check_choice("normalize", self.normalize, [True, False, np.True_, np.False_])
        strings = as_list(objects)
        self._screen(strings)
        points, places, lengths = _letters(strings)
        starts = np.append(0, np.cumsum(lengths))
        return scipy.sparse.csr_array((points + 1.0, places, starts), (len(strings), _LONGEST))

    def _compare(self, a: Any, b: Any) -> Array:
        from graphlearn.kernels._subsequences import gap_weighted

        block, own_a, own_b = gap_weighted(a, b, int(self.k), float(self.decay))
        if not self.normalize:
            return block * float(self.decay) ** (2 * self.k)
        block /= np.sqrt(np.where(own_a > 0, own_a, 1.0))[:, None]
        block /= np.sqrt(np.where(own_b > 0, own_b, 1.0))
        return block
