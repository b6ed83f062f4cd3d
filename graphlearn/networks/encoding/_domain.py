"""The values that a class took in training."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from graphlearn.core import Array, cached_property, stored
from graphlearn.records import Column, level_counts, object_array, sorted_levels
from graphlearn.relations import ObjectClass

# A label keeps this many of its commonest levels, so that an id column costs little.
MAX_LEVELS = 10_000
# NumPy reduces long rows far more quickly than short ones, so they are laid end to end.
_LONG_ROW = 1024


def _none() -> Array:
    return np.zeros(0)


def _extremes(end: np.ufunc, values: Array) -> Array:
    """Each coordinate's ``np.fmin`` or ``np.fmax``."""
    count, width = len(values), values.shape[1]
    if 1 < width < _LONG_ROW < count:
        fold = _LONG_ROW // width
        even, rest = np.split(values, [count - count % fold])
        values = np.vstack([end.reduce(even.reshape(-1, fold, width)), rest])
    return np.asarray(end.reduce(values))


def _are_whole(values: Array) -> Array:
    return np.asarray(~(values > np.floor(values)).any(axis=0))


@stored("domain", levels="values")
@dataclass
class Domain:
    """What training showed of one class. The domains of chunks add up.

    Attributes
    ----------
    held : int
        How many records held the class.
    values, counts : (levels,)
        A label's levels in order of arrival, and how often each came.
    low, high : (d,)
        The range of each coordinate of a number or vector.
    whole : (d,) of bool
        Whether a coordinate's values were all whole numbers.
    """

    _of_kind: ClassVar[dict[str, type["Domain"]]] = {}

    held: int = 0
    values: Array = field(default_factory=_none)
    counts: Array = field(default_factory=_none)
    low: Array = field(default_factory=_none)
    high: Array = field(default_factory=_none)
    whole: Array = field(default_factory=_none)

    def __init_subclass__(cls, kind: str) -> None:
        """A kind that needs more than this has a subclass."""
        cls._of_kind[kind] = cls

    @classmethod
    def of(cls, source: ObjectClass, column: Column) -> "Domain":
        held = int(np.count_nonzero(column.observed))
        if held and source.kind == "label":
            return cls._of_levels(held, level_counts(column))
        if held and source.kind in cls._of_kind:
            return cls._of_kind[source.kind].of(source, column)
        if not held or source.kind not in ("number", "vector"):
            return cls(held)
        values = column.values.reshape(len(column), -1)
        low, high = _extremes(np.fmin, values), _extremes(np.fmax, values)
        # A few rows usually settle that no coordinate is whole.
        whole = _are_whole(values[:256])
        return cls(held, low=low, high=high, whole=_are_whole(values) if whole.any() else whole)

    @classmethod
    def _of_levels(cls, held: int, counts: Counter[object]) -> "Domain":
        values, totals = object_array(counts), np.array(list(counts.values()), dtype=float)
        kept = np.sort(np.argsort(-totals, kind="stable")[:MAX_LEVELS])
        return cls(held, values[kept], totals[kept])

    def _counter(self) -> Counter[object]:
        return Counter(dict(zip(self.values, self.counts, strict=True)))

    def __add__(self, other: "Domain") -> "Domain":
        if not self.held or not other.held:
            return self if self.held else other
        held = self.held + other.held
        if len(self.values):
            return self._of_levels(held, self._counter() + other._counter())
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return Domain(held, low=low, high=high, whole=np.logical_and(self.whole, other.whole))

    def scaled_to(self, held: int) -> "Domain":
        """The domain of a sample, as an estimate of that of ``held`` objects."""
        return replace(
            self, held=held if self.held else 0, counts=self.counts * held / max(self.held, 1)
        )

    @cached_property
    def levels(self) -> Array:
        """A label's values, sorted."""
        return sorted_levels(self.values)

    @cached_property
    def level_counts(self) -> Array:
        counter = self._counter()
        return np.array([counter[level] for level in self.levels], dtype=float)

    @property
    def is_constant(self) -> bool:
        return len(self.values) == 1 or (len(self.low) > 0 and not (self.high > self.low).any())

    def valid(self, values: Array) -> Array:
        """Numbers or vectors moved into the range, and made whole where all were."""
        values = np.where(self.whole, np.round(values), values)
        return np.clip(values, self.low, self.high)
