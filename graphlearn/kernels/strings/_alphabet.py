"""The letters, tokens or members that a kernel was fitted on.

A string in other letters shares no gram with training. That puts it far from all the training
strings, where a model extrapolates with confidence. So it is read in their case if that is all
that differs, and is otherwise *foreign*, like a level that training did not show.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from graphlearn.core import Array, stored
from graphlearn.kernels._keys import distinct_keys, keys_of, look_up

# Strings wholly in another case are taken as typing errors if their share is under this.
_TYPO_SHARE = 0.05
# A string is foreign past this share of unknown tokens, plus so many times the expected one.
_STRAY_SHARE, _TIMES_EXPECTED = 0.1, 10
# This many unknown tokens never make a string foreign, unless it has no others.
_STRAYS = 2


@stored("known-tokens")
@dataclass
class KnownTokens:
    """What the tokens of training were like.

    Attributes
    ----------
    keys : (tokens,)
        Their sorted hashes.
    is_cased : bool
        Whether case told any of them apart.
    novelty : float
        The chance that a token of a like string is new, by the Good-Turing estimate.
    shortest : int
        The fewest tokens in a string.
    """

    keys: Array
    is_cased: bool
    novelty: float
    shortest: int

    @classmethod
    def of(cls, strings: Sequence[Sequence[Any]], gap: Hashable = None) -> "KnownTokens":
        held = list(map(set, strings))
        holders = Counter(chain.from_iterable(held))
        novelty = sum(count == 1 for count in holders.values()) / max(sum(map(len, strings)), 1)
        cases = defaultdict(list)
        for token, _ in holders.most_common():
            cases[token.casefold() if isinstance(token, str) else token].append(token)
        usual = {other: first for first, *others in cases.values() for other in others}
        is_cased = any(
            holders[t] >= _TYPO_SHARE * holders[first] for t, first in usual.items()
        ) or any(usual[token] in tokens for tokens in held for token in usual.keys() & tokens)
        known = [gap, None, *(token for token in holders if is_cased or token not in usual)]
        keys = distinct_keys(keys_of(known))
        return cls(keys, is_cased, novelty, min(map(len, strings), default=0))

    def _unknown(self, tokens: Any) -> set[Any]:
        tokens = list(tokens)
        return {tokens[at] for at in np.flatnonzero(~look_up(keys_of(tokens), self.keys)[1])}

    def spellings(self, strings: Sequence[Sequence[Any]]) -> dict[str, str]:
        """Map each unknown token to the known token that differs from it only in case, if any."""
        if self.is_cased:
            return {}
        unknown = (
            token for token in self._unknown(set().union(*strings)) if isinstance(token, str)
        )
        tried = [(t, case) for t in unknown for case in (t.upper(), t.lower(), t.capitalize())]
        absent = self._unknown(case for _, case in tried)
        return {token: case for token, case in tried if case not in absent}

    def foreign(
        self, strings: Sequence[Sequence[Any]], gram: int, *, wholly: bool = False
    ) -> Array:
        """A mask of the strings that have too many unknown tokens to be compared with training.

        A string shorter than a ``gram`` is foreign too, if training had none so short. With
        ``wholly``, a string is foreign only if all its tokens are unknown.
        """
        lengths = np.array(list(map(len, strings)), dtype=int)
        strays = np.zeros(len(strings), dtype=int)
        if unknown := self._unknown(set().union(*strings)):
            strays[:] = [sum(map(unknown.__contains__, string)) for string in strings]
        allowed = (_STRAY_SHARE + _TIMES_EXPECTED * self.novelty) * lengths
        is_strange = (strays > allowed) & (
            (strays == lengths) | ((strays > _STRAYS) & (not wholly))
        )
        return np.asarray(is_strange | ((lengths < gram) & (gram <= self.shortest)))
