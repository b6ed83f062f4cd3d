"""The kernel for text, word by word."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from graphlearn.core import Array
from graphlearn.kernels._counting import CountingKernel, warn_blind
from graphlearn.kernels._keys import Counts, keys_of, look_up, owners_of, runs_of
from graphlearn.kernels.strings._letters import StringKernel

# Kana and Chinese characters, which are written without spaces.
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"
# A text with no known word is foreign, unless this share of training texts shared no word either.
_ISOLATED_SHARE = 0.01
# Most texts show a known word within so many letters, which spares reading the rest.
_PREFIX_LETTERS = 24
_ASCII_WORD = re.compile(r"\w+")
_IS_LETTER = np.array([byte > 127 or bool(_ASCII_WORD.match(chr(byte))) for byte in range(256)])
# The base of a word's polynomial hash, which is odd and so has an inverse.
_BASE = 0x9E3779B97F4A7C15
# The letters hashed in one step, and the bits of a key. The other bits number the step's texts.
_STEP_LETTERS, _KEY_BITS = 2**16, 48


@functools.cache
def _any_word() -> re.Pattern[str]:
    # \w leaves out combining marks, and so would cut Hindi or Thai words at their vowels.
    marks = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
    return re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[{marks}])+")


def _words(text: str | Sequence[Any]) -> list[str]:
    if not isinstance(text, str):
        text = " ".join(str(token) for token in text if token is not None)
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return _any_word().findall(unicodedata.normalize("NFKC", text).casefold())


def _powers(count: int) -> Array:
    """``(2, count)``: those of the base, and those of its inverse, modulo 2⁶⁴."""
    bases = np.array([[_BASE], [pow(_BASE, -1, 2**64)]], np.uint64)
    return np.cumprod(np.broadcast_to(bases, (2, count)), axis=1)


def _hashed_words(texts: list[Any]) -> Counts:
    """The counts of `_words`, under keys that are computed for all the texts' bytes at once."""
    plain = (
        t.lower() if isinstance(t, str) and t.isascii() else " ".join(_words(t)) for t in texts
    )
    spelled = [text.encode() for text in plain]
    letters = np.frombuffer(b" ".join([b"", *spelled, b""]), np.uint8)
    starts, ends = np.flatnonzero(np.diff(_IS_LETTER.take(letters))).reshape(-1, 2).T
    up, down = _powers(len(letters))
    totals = np.cumsum(letters * up)
    owners = np.searchsorted(np.cumsum([len(text) + 1 for text in spelled]), starts, "right")
    keys = (totals[ends] - totals[starts]) * down[starts] >> 64 - _KEY_BITS
    # With its owner above each key, one plain sort does the counting.
    cells, counts = np.unique(owners.astype(np.uint64) << _KEY_BITS | keys, return_counts=True)
    return Counts(len(texts), (cells >> _KEY_BITS).astype(int), cells % 2**_KEY_BITS, 1.0 * counts)


class Text(StringKernel, CountingKernel):
    """The cosine between TF-IDF vectors of words.

    A word is a run of letters and digits, in any case, or one Chinese or Japanese character.
    Its count is multiplied by 1 + log((1 + n) / (1 + d)), where d of the n training texts hold
    it. A word that training did not show has d = 0.

    Examples
    --------
    >>> from graphlearn import kernels
    >>> text = kernels.Text().fit(["Oil on canvas", "Ink on paper", "Oil on paper"])
    >>> text(["oil on canvas"], ["Oil on canvas", "Ink on paper", "Bronze"]).round(2)
    array([[1.  , 0.18, 0.  ]])
    """

    _if_blind = "no text holds a word. To compare other signs, declare the kernel Spectrum."
    # Whether training had texts without words, and texts that share none of theirs.
    _ordinary: Array | None = None

    def _count(self, objects: list[Any]) -> Counts:
        words = list(map(_words, objects))
        keys = keys_of([word for text in words for word in text])
        return Counts.of(len(words), owners_of(list(map(len, words))), keys)

    def _counted(self, objects: Any) -> Counts:
        """These keys need not be the vocabulary's, whose digests take most of a stream's time."""
        texts = self._screened(objects)
        runs = runs_of([len(text) + 1 for text in texts], _STEP_LETTERS)
        return Counts.stacked([_hashed_words(texts[rows]) for rows in runs])

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Learn how rare each word is."""
        counts = Counts.stacked(list(self._counts(self._screened(objects))))
        if counts.n and not len(counts.keys):
            warn_blind(self, self._if_blind)
        weight = np.ones(counts.n) if sample_weight is None else np.asarray(sample_weight, float)
        self._vocabulary, words = np.unique(counts.keys, return_inverse=True)
        # The last entry serves every word outside the vocabulary.
        holders = np.bincount(words, weight[counts.owners], len(self._vocabulary) + 1)
        self._idf = 1 + np.log((1 + weight.sum()) / (1 + holders))
        sizes, shared = (
            np.bincount(counts.owners, part, counts.n)
            for part in (None, np.bincount(words)[words] > 1)
        )
        isolated = np.count_nonzero((sizes > 0) & (shared == 0))
        self._ordinary = np.array([not sizes.all(), isolated >= _ISOLATED_SHARE * counts.n])
        return self

    def _foreign(self, objects: Any) -> Array | None:
        if self._ordinary is None:
            return None
        texts, rows = self._screened(objects), np.arange(len(objects))
        for end in (_PREFIX_LETTERS, None):
            counts = self._count([texts[row][:end] for row in rows])
            known = np.bincount(counts.owners, look_up(counts.keys, self._vocabulary)[1], counts.n)
            has_words = np.bincount(counts.owners, minlength=counts.n)[known == 0] > 0
            rows = rows[known == 0]
        return np.isin(np.arange(len(texts)), rows[~self._ordinary[has_words.astype(int)]])

    def _weigh(self, counts: Counts) -> Counts:
        self._check_fitted()
        places, known = look_up(counts.keys, self._vocabulary)
        idf = self._idf[np.where(known, places, -1)]
        return replace(counts, values=counts.values * idf).normalized()
