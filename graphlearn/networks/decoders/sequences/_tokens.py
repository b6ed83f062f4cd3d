"""Sequences as rows of codes, the tokens that each place may take, and the way back to cells."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlearn.core import Array, cached, cached_property
from graphlearn.networks.decoders.sequences.solver import END, FIRST, GAP, NOTHING, OTHER, found_in
from graphlearn.records import Column, object_array
from graphlearn.relations import ObjectClass

Tokens = tuple[Any, ...]

# Each pair of a place and a token is an output of a regression.
MAX_OPTIONS = 100_000
# The options that are spent on common tokens, at places where training did not show them.
_SPARE_OPTIONS = 1000


def tokens_in(source: ObjectClass, column: Column) -> Array:
    """Each row's tokens, with None for a gap; None if the row has no sequence."""
    cells, codes = column.distinct()
    return object_array([*map(source.notation.tokens, cells), None])[codes]


@cached
@dataclass
class Alphabet:
    """The ``tokens`` of some sequences, commonest first, and the ``places`` of the longest."""

    tokens: Array
    places: int

    @classmethod
    def of(cls, sequences: Sequence[Tokens] | Array) -> "Alphabet":
        counts = Counter(token for each in sequences for token in each if token is not None)
        tokens = object_array(token for token, _ in counts.most_common())
        return cls(tokens, max(map(len, sequences)) + 1)

    @property
    def size(self) -> int:
        """How many codes there are from END on."""
        return FIRST + len(self.tokens)

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {None: GAP} | {token: code for code, token in enumerate(self.tokens, FIRST)}

    def encode(self, sequences: Sequence[Tokens | None] | Array) -> Array:
        """Codes ``(n, places)``. A sequence that is too long is cut, and so lacks its END."""
        codes = np.full((len(sequences), self.places), NOTHING, dtype=np.int32)
        for row, tokens in zip(codes, sequences, strict=True):
            if tokens is not None:
                found = [*(self._codes.get(token, OTHER) for token in tokens), END][: self.places]
                row[: len(found)] = found
        return codes

    def decode(self, codes: Array, given: Tokens | None) -> Tokens:
        """A built sequence, or the ``given`` one with its gaps filled from that.

        A gap that has no code, as beyond the longest sequence, gets the commonest token.
        """
        if given is None:
            return tuple(self.tokens[codes[codes >= FIRST] - FIRST])
        known = np.zeros(len(given), dtype=int)
        known[: self.places] = (codes[: len(given)] - FIRST).clip(0)
        return tuple(self.tokens[known[at]] if t is None else t for at, t in enumerate(given))


@cached
@dataclass
class TokenOptions:
    """What a built sequence may have at each place. Each pair of place and code is an option.

    Attributes
    ----------
    alphabet : Alphabet
    keys : (options,)
        Sorted: the place times the alphabet's size, plus the code.
    counts : (options,)
        How many training sequences took each.
    """

    alphabet: Alphabet
    keys: Array
    counts: Array

    @classmethod
    def of(cls, name: Any, sequences: Array) -> "TokenOptions":
        alphabet, lengths = Alphabet.of(sequences), list(map(len, sequences))
        size, last = alphabet.size, alphabet.places - 1
        if last and not len(alphabet.tokens):
            raise ValueError(f"the sequences of {name!r} were all gaps in training. Fit with some.")
        codes = alphabet.encode(sequences)
        taken = (np.arange(last + 1) * size + codes)[codes >= END]
        common = np.arange(FIRST, size)[: max(1, _SPARE_OPTIONS // (last + 1))]
        spare = (np.arange(last)[:, None] * size + common).ravel()
        keys = np.unique(np.r_[taken, spare, np.arange(min(lengths), last + 1) * size + END])
        if len(keys) > MAX_OPTIONS:
            raise ValueError(
                f"the sequences of {name!r} have {len(keys):,} different pairs of a place and a "
                f"token, and the limit for sequences that are built is {MAX_OPTIONS:,}. Cut them "
                "into several columns, merge rare tokens, or do not declare them as sequences."
            )
        return cls(alphabet, keys, np.bincount(np.searchsorted(keys, taken), minlength=len(keys)))

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def places(self) -> Array:
        return self.keys // self.alphabet.size

    @cached_property
    def codes(self) -> Array:
        return (self.keys % self.alphabet.size).astype(np.int32)

    @cached_property
    def starts(self) -> Array:
        """Where the options of each place begin, and then their number."""
        return np.searchsorted(self.places, np.arange(self.alphabet.places + 1))

    def shares(self, counts: Array) -> Array:
        """Positive numbers for the options, scaled to add up to 1 at each place."""
        return np.asarray(counts / np.add.reduceat(counts, self.starts[:-1])[self.places])

    def taken(self, codes: Array) -> Array:
        """The option of each code in rows of them, or -1."""
        keys = np.arange(self.alphabet.places) * self.alphabet.size + codes
        return np.where(codes >= END, found_in(self.keys, keys), -1).astype(np.int32)

    def indicators(self, codes: Array) -> Array:
        """1 for each option that a row takes. A gap is shared among the tokens of its place."""
        held = codes[:, self.places]
        typical = self.shares((self.counts + 1e-3) * (self.codes != END) + 1e-12)
        return np.where((held == GAP) | (held == OTHER), typical, held == self.codes)


def _form_of(cell: Any, separator: str | None) -> str:
    if not isinstance(cell, str):
        return "tuple" if isinstance(cell, tuple) else "list"
    return "spaced" if separator and separator.strip() and f"{separator} " in cell else "text"


def usual_form(source: ObjectClass, column: Column) -> str:
    """How most cells of a column are written."""
    forms = Counter(_form_of(cell, source.separator) for cell in column.distinct()[0])
    return forms.most_common(1)[0][0]


def written(source: ObjectClass, sequences: Iterable[Tokens], form: str) -> Array:
    """Sequences as cells. One that a string of letters would misspell stays a list."""

    def write(tokens: Tokens) -> Any:
        if form in ("list", "tuple"):
            return tokens if form == "tuple" else list(tokens)
        text = f"{source.separator or ''}{' ' * (form == 'spaced')}".join(map(str, tokens))
        return text if source.separator or len(text) == len(tokens) else list(tokens)

    return object_array(map(write, sequences))
