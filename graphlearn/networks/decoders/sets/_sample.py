"""The training sets of a target, as sparse indicators whose last column marks an empty set."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from graphlearn.core import Array, cached_property
from graphlearn.networks.beliefs import Target
from graphlearn.networks.encoding import SetDomain

# Below this a score is mostly noise, and above it the odds follow its logarithm.
FAINT = 0.02
# With no other class to hide, a record gives this many validation rows, with other members hidden.
_REPEATS = 10
# A pseudo-count: it takes about this many sets of a size to show that none is larger.
_DOUBT = 50


def soft_log(scores: Array) -> Array:
    """asinh(score / FAINT): linear near zero, and logarithmic above the noise."""
    return np.arcsinh(scores / FAINT)


def domain_of(target: Target) -> SetDomain:
    """A class that was wholly missing has no members."""
    return target.domain if isinstance(target.domain, SetDomain) else SetDomain()


class SetValidation(NamedTuple):
    """Validation rows for the sample's sets.

    Attributes
    ----------
    rows, weight : (n,)
        As in `HeldOut`.
    truth : (n, members + 1) of bool
    odds : (n, members + 1)
        The log odds of each member, by the other classes.
    """

    rows: Array
    weight: Array
    truth: Array
    odds: Array


@dataclass
class SetSample:
    """The sets of the network's sample, and the members' counts in all of training.

    Attributes
    ----------
    sets : sparse (n, members + 1)
    rows : (m,)
        The records that hold a set.
    counts : (members + 1,)
    held : int
        How many sets were counted.
    """

    sets: Any
    rows: Array
    counts: Array
    held: int

    @classmethod
    def of(cls, target: Target) -> "SetSample":
        def read() -> SetSample:
            domain, rows = domain_of(target), np.flatnonzero(target.sample.observed)
            sets, _ = domain.indicators(target.source, target.sample)
            return cls(sets, rows, np.append(domain.member_counts, domain.empty), domain.held)

        return target.network.cache.get(f"sets of {target.index}", read)

    @property
    def rates(self) -> Array:
        return self.counts / max(self.held, 1)

    def base_odds(self, own: Array | float = 0.0) -> Array:
        """The members' log odds in training. A held-out record must not count its ``own``."""
        return np.asarray(logit((self.counts - own + 0.25) / (self.held + 0.5)))

    def validation_rows(self, most: int, rng: np.random.Generator) -> SetValidation:
        """Validation rows whose odds are the base rates, for a set with no related class."""
        chosen = np.resize(rng.permutation(self.rows), min(most, _REPEATS * len(self.rows)))
        truth = self.sets[chosen].toarray() > 0
        weight = np.full(len(chosen), min(1.0, len(self.rows) / len(chosen)))
        return SetValidation(chosen, weight, truth, self.base_odds(truth))

    @cached_property
    def _sizes(self) -> Array:
        return np.sort(self.sets[self.rows][:, :-1].sum(axis=1))

    @property
    def largest(self) -> float:
        """The most members that one set has."""
        return float(self._sizes.max(initial=0))

    def share_larger(self, sizes: Array) -> Array:
        """Among the sets that have at least so many members, the share that have more."""
        larger, as_large = (
            len(self.rows) - np.searchsorted(self._sizes, sizes, side) for side in ("right", "left")
        )
        return np.asarray((larger + _DOUBT) / (as_large + _DOUBT))

    @cached_property
    def _marks(self) -> tuple[Array, Array]:
        # Sums of random whole numbers, which only equal sets share, and which floats hold exactly.
        marks = np.random.default_rng(0).integers(2**36, size=len(self.counts) - 1).astype(float)
        return marks, np.sort(self.sets[self.rows][:, :-1] @ marks)

    @cached_property
    def share_single(self) -> float:
        """The share of these sets that equal no other."""
        return float(np.sum(np.unique(self._marks[1], return_counts=True)[1] == 1) / len(self.rows))

    def times_seen(self, sets: Any) -> Array:
        """How many of these sets equal each of some rows ``(n, members)``."""
        marks, keys = self._marks
        own = sets @ marks
        return np.asarray(np.searchsorted(keys, own, "right") - np.searchsorted(keys, own))
