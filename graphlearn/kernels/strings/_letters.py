"""Kernels for strings letter by letter, and for lists token by token."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import scipy.sparse

from graphlearn.core import Array, check_choice, check_number
from graphlearn.kernels._base import Kernel, PreparedKernel
from graphlearn.kernels._counting import CountingKernel, as_list, warn_blind
from graphlearn.kernels._keys import Counts, chain, keys_of, owners_of
from graphlearn.kernels.strings._alphabet import KnownTokens
from graphlearn.kernels.strings._notation import Notation, is_letter

_LONGEST = 2**31 - 1
# Subsequence adds one to every point, and takes what is still negative as a gap.
_GAP = -2
# A float holds a key of this size exactly.
_KEY_BITS = 52
_TOO_SHORT = "every string is shorter than k. Lower k, or take the strings as labels."


class StringKernel(Kernel):
    """A kernel that takes strings, and lists of tokens in which None is a gap."""

    _implies = "object"
    # A class of sequences gives its own to its copy of the kernel.
    _notation = Notation()
    _alphabet: KnownTokens | None = None

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Learn the alphabet, and any grams that ``transform`` has columns for."""
        self._screen(cells := as_list(objects))
        self._alphabet = KnownTokens.of(list(dict.fromkeys(self._split(cells))), self._notation.gap)
        return super().fit(cells)

    @property
    def _shortest_gram(self) -> int:
        return 1

    def _screen(self, objects: Any) -> None:
        self._notation.screen(objects)

    def _screened(self, objects: Any) -> list[Any]:
        """Each object as a string of letters or a tuple of tokens."""
        self._screen(cells := as_list(objects))
        return self._split(self._respelled(cells) or cells)

    def _respelled(self, objects: Any) -> list[Any] | None:
        spellings = self._alphabet and self._alphabet.spellings(self._split(objects))
        return (
            [self._notation.respelled(cell, spellings) for cell in objects] if spellings else None
        )

    def _foreign(self, objects: Any) -> Array | None:
        if self._alphabet is None:
            return None
        return self._alphabet.foreign(self._screened(objects), self._shortest_gram)

    def _split(self, cells: Any) -> list[Any]:
        lettered = self._notation.separator is None
        return [c if lettered and isinstance(c, str) else self._notation.tokens(c) for c in cells]

    def _letters(self, strings: list[Any]) -> tuple[Array, Array, Array]:
        """A number for each token, its place in its string, and the strings' lengths."""
        if all(isinstance(string, str) for string in strings):
            text = "".join(strings).encode("utf-32-le", "surrogatepass")
            points = np.frombuffer(text, dtype="<u4").astype(np.int64)
        else:
            points = _points([token for string in strings for token in string])
        if is_letter(gap := self._notation.gap):
            points[points == ord(str(gap))] = _GAP
        lengths = np.array(list(map(len, strings)), dtype=np.int64)
        places = np.arange(len(points)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        return points, places, lengths

    def _grams(self, strings: list[Any], shortest: int, longest: int, *, placed: bool) -> Counts:
        """The grams within a range of lengths; if ``placed``, their places tell them apart too."""
        points, places, lengths = self._letters(strings)
        owners = owners_of(lengths)

        def found() -> Iterator[tuple[Array, Array]]:
            room = lengths[owners] - places
            starts, keys = np.arange(len(points)), (places * placed).astype(np.uint64)
            yield owners[:0], keys[:0]
            for size in range(1, min(longest, lengths.max(initial=0)) + 1):
                fits = room[starts] >= size
                fits[fits] = points[starts[fits] + size - 1] != _GAP
                starts = starts[fits]
                keys = chain(keys[fits], points[starts + size - 1])
                if size >= shortest:
                    yield owners[starts], keys

        return Counts.of(len(strings), *map(np.concatenate, zip(*found(), strict=True)))


def _points(tokens: list[Any]) -> Array:
    """A letter's code point, so that a list equals its string, and for other tokens a key."""
    distinct = list(dict.fromkeys(tokens))
    keys = (keys_of(distinct) >> np.uint64(64 - _KEY_BITS)).tolist()
    point = {t: ord(t) if is_letter(t) else key for t, key in zip(distinct, keys, strict=True)}
    point[None] = _GAP
    return np.fromiter(map(point.__getitem__, tokens), dtype=np.int64, count=len(tokens))


class Spectrum(StringKernel, CountingKernel):
    """The dot product of the counts of k-grams, wherever in the strings they stand.

    A list of tokens serves as a string, here and in `Positional` and `Subsequence`. A None in it
    is a gap, which keeps its place and belongs to no gram.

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

    @property
    def _shortest_gram(self) -> int:
        return int(np.min(self.k))

    def _count(self, objects: list[Any]) -> Counts:
        ends = self.k if isinstance(self.k, tuple | list) else (self.k, self.k)
        for end in ends:
            check_number("k", end, least=1, whole=True)
        if len(ends) != 2 or ends[0] > ends[1]:
            raise ValueError(f"k must be a whole number or a range (low, high); got {self.k!r}.")
        return self._grams(objects, ends[0], ends[1], placed=False)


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

    def _count(self, objects: list[Any]) -> Counts:
        check_number("k", self.k, least=1, whole=True)
        return self._grams(objects, 1, self.k, placed=True)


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

    @property
    def _shortest_gram(self) -> int:
        return self.k

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Learn the alphabet, and give a notice if no string has a subsequence."""
        check_number("k", self.k, least=1, whole=True)
        super().fit(cells := as_list(objects))
        strings = self._split(cells)
        if strings and max(map(len, strings)) < self.k:
            warn_blind(self, _TOO_SHORT)
        return self

    def _prepare(self, objects: Any) -> Any:
        """A row of code points for each string, each plus one so that none is a zero."""
        check_number("k", self.k, least=1, whole=True)
        check_number("decay", self.decay, above=0, most=1)
        check_choice("normalize", self.normalize, [True, False, np.True_, np.False_])
        strings = self._screened(objects)
        points, places, lengths = self._letters(strings)
        starts = np.append(0, np.cumsum(lengths))
        return scipy.sparse.csr_array((points + 1.0, places, starts), (len(strings), _LONGEST))

    def _compare(self, a: Any, b: Any) -> Array:
        from graphlearn.kernels.strings._subsequences import gap_weighted

        block, own_a, own_b = gap_weighted(a, b, int(self.k), float(self.decay))
        if not self.normalize:
            return block * float(self.decay) ** (2 * self.k)
        block /= np.sqrt(np.where(own_a > 0, own_a, 1.0))[:, None]
        block /= np.sqrt(np.where(own_b > 0, own_b, 1.0))
        return block
