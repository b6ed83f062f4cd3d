"""A variable as the sampler sees it: its values, their features, and its donors.

A *donor* is a row that holds the variable. Donors are grouped into *candidates*: the levels of a
label, the bins of a number, or clusters of objects. Unless a regression draws it, a gap takes a
candidate first, and then the value of a donor in it, as in hot-deck imputation.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, cached_property
from graphlearn.imputation.chain._line import Line, Scale

# A number has about this many bins. Up to twice as many objects are each a candidate.
_CANDIDATES = 32
# Bins and cosines follow the ranks by this much, and else the values, which keeps tails apart.
_BY_RANK = 0.7
_COSINES = 3
# A value with this share of the rows, such as a cost of zero, gets a feature of its own.
_SPIKE = 0.1
# No regression draws a number with an inner value that has so many rows, that share of them, and
# so many times the rows of the values on either side.
_SPIKE_ROWS, _SPIKE_RATIO = 10, 3
# A number with fewer distinct values takes no others.
_FEWEST_VALUES = 4
_CLUSTER_STEPS = 5


@dataclass
class Variable:
    """One number or object for each of ``n`` rows.

    Attributes
    ----------
    values : (n,)
        Numbers, or indices of objects; NaN for a gap.
    counted : (n,) of bool
        The rows that models are fitted on, and that may be donors.
    features_of : callable
        From values to features ``(m, q)`` of about unit variance.
    linear_width : int
        How many of the first features are *linear*: a number's standardised value or log, or all
        of an object's. Other variables are regressed on a later one only if a test says so.
    candidate_of : callable
        From values to their bins or clusters.
    bounds : (2, n) or None
        For a number, the interval in which each gap lies.
    line : Line or None
        For a number whose gaps may take values that no donor holds.
    is_given : bool
        Whether each draw brings its own values, which leave no gap.
    informs : bool
        Whether other variables are regressed on it.
    """

    values: Array
    counted: Array
    features_of: Callable[[Array], Array]
    linear_width: int
    candidate_of: Callable[[Array], Array]
    bounds: Array | None = None
    line: Line | None = None
    is_given: bool = False
    informs: bool = True

    @classmethod
    def of_numbers(
        cls, values: Array, counted: Array, bounds: Array | None = None, *, listed: bool = False
    ) -> "Variable":
        """Its features are the number, its square, cosines, and indicators of frequent values.

        A skewed number has its log first. A number is ``listed`` if it can take only the values
        that it holds, as a code does.
        """
        held = values[counted & ~np.isnan(values)]
        distinct, counts = np.unique(held, return_counts=True)
        line = None if listed or len(distinct) < _FEWEST_VALUES else Line.of(held)
        scales = line.inputs if line else [Scale.of(held)]
        share, spread = counts / len(held), scales[0](distinct) - scales[0](distinct[:1])
        places = _BY_RANK * (np.cumsum(share) - share / 2)
        places += (1 - _BY_RANK) * spread / (spread[-1] or 1)

        def raw(x: Array) -> Array:
            waves = np.cos(
                np.pi * np.interp(x, distinct, places)[:, None] * np.arange(1, _COSINES + 1)
            )
            spikes = x[:, None] == distinct[share > _SPIKE]
            standard = np.column_stack([scale(x) for scale in scales])
            return np.column_stack([standard, standard[:, ::-1] ** 2, waves, spikes])

        mean = share @ raw(distinct)
        basis = _orthonormal((raw(distinct) - mean) * np.sqrt(share)[:, None])
        alone = (share > 1 / _CANDIDATES) | (len(distinct) <= _CANDIDATES)
        starts = (np.diff(np.floor(places * _CANDIDATES)) > 0) | alone[1:] | alone[:-1]
        edges = distinct[1:][starts]
        return cls(
            values,
            counted,
            lambda x: (raw(x) - mean) @ basis,
            1,
            lambda x: np.searchsorted(edges, x, side="right"),
            np.broadcast_to([[-np.inf], [np.inf]], (2, len(values))) if bounds is None else bounds,
            line,
        )

    @classmethod
    def of_covariate(cls, values: Array, counted: Array) -> "Variable":
        """A given number, whose one feature is linear."""
        mean, deviation = values[counted].mean(), values[counted].std() or 1.0
        return cls(
            values,
            counted,
            lambda x: ((x - mean) / deviation)[:, None],
            1,
            np.zeros_like,
            is_given=True,
        )

    @classmethod
    def of_objects(cls, codes: Array, counted: Array, features: Array) -> "Variable":
        """A variable whose row ``i`` holds the object with ``features[codes[i]]``; -1 is a gap."""
        counts = np.bincount(codes[counted & (codes >= 0)], minlength=len(features))
        # A feature that no counted row varies in must be exactly 0 there, or it would be blown up.
        centred = features - features[counts.argmax()]
        centred = centred - np.average(centred, axis=0, weights=counts)
        linear = centred @ _orthonormal(centred * np.sqrt(counts / counts.sum())[:, None])
        few = np.count_nonzero(counts) <= 2 * _CANDIDATES
        clusters = np.arange(len(counts)) if few else _clusters(centred, counts)
        return cls(
            np.where(codes < 0, np.nan, codes),
            counted,
            lambda x: linear[x.astype(int)],
            linear.shape[1],
            lambda x: clusters[x.astype(int)],
        )

    @cached_property
    def gaps(self) -> Array:
        return np.flatnonzero(np.isnan(self.values))

    @cached_property
    def donors(self) -> Array:
        """The counted rows that hold a value, in order of candidate and then of value."""
        rows = np.flatnonzero(self.counted & ~np.isnan(self.values))
        return rows[np.lexsort((self.values[rows], self.candidate_of(self.values[rows])))]

    @cached_property
    def starts(self) -> Array:
        """Where each candidate starts among the donors, and where the last one ends."""
        candidates = self.candidate_of(self.values[self.donors])
        return np.append(np.unique(candidates, return_index=True)[1], len(candidates))

    @cached_property
    def centres(self) -> Array:
        """Each candidate's mean features."""
        totals = np.add.reduceat(self.features_of(self.values[self.donors]), self.starts[:-1])
        return np.asarray(totals / np.diff(self.starts)[:, None], dtype=np.float32)

    @cached_property
    def allowed(self) -> Array:
        """For each gap, the first donor within its bounds and the first beyond, ``(2, gaps)``."""
        if self.bounds is None:
            return np.repeat([[0], [len(self.donors)]], len(self.gaps), axis=1)
        ordered, (low, high) = self.values[self.donors], self.bounds[:, self.gaps]
        return np.array([np.searchsorted(ordered, low), np.searchsorted(ordered, high, "right")])

    @property
    def rarity(self) -> Array:
        """For each feature of a label, about how many rows there are for each that it marks."""
        squares = np.square(self.centres).max(axis=0).clip(1)
        return np.asarray(squares if self.bounds is None else np.ones_like(squares))

    @cached_property
    def has_spike(self) -> bool:
        """Whether one value is so frequent that a regression's residuals cannot stand for it."""
        counts = np.unique_counts(self.values[self.donors])[1]
        least = max(_SPIKE_ROWS, _SPIKE * len(self.donors))
        return bool(
            (counts[1:-1] >= np.fmax(least, _SPIKE_RATIO * np.fmax(counts[2:], counts[:-2]))).any()
        )

    @property
    def input_width(self) -> int:
        """The features on which others are regressed untested. Analysts use either scale."""
        return min(self.linear_width + bool(self.line and self.line.in_logs), self.centres.shape[1])

    @property
    def is_skewed(self) -> bool:
        """Whether its first feature is its log, and its second what the number adds to that."""
        return self.input_width > self.linear_width

    @cached_property
    def mixtures(self) -> Array:
        """A number's log if it is skewed, and itself, as unit mixtures of its first features."""
        assert self.line is not None
        held = self.values[self.donors]
        scales = np.array([scale(held) for scale in self.line.inputs])
        return np.asarray(scales @ self.features_of(held)[:, : self.input_width] / len(held))

    def is_in_a_tail(self, values: Array) -> Array:
        """Whether each value is in the first or the last bin, with no end of the line beyond."""
        assert self.line is not None
        below = (values < self.edges[0]) & np.isinf(self.line.least)
        return np.asarray(below | ((values > self.edges[-1]) & np.isinf(self.line.most)))

    @cached_property
    def edges(self) -> Array:
        """The points halfway between a number's bins."""
        ordered, inner = self.values[self.donors], self.starts[1:-1]
        return np.asarray(ordered[inner - 1] / 2 + ordered[inner] / 2)

    def limits(self, rows: Array) -> Array:
        """Some rows' bounds, raised to the floor of the line where that leaves them room."""
        assert self.bounds is not None
        assert self.line is not None
        (low, high), floor = self.bounds[:, rows], self.line.floor
        return np.array([np.where(high > floor, low.clip(floor), low), high])

    def nearest(self, linear: Array) -> Array:
        """For each gap, a value whose linear features are close to those given."""
        if self.line is not None and not self.has_spike:
            least, line = self.values[self.donors[0]], self.line
            values = line.inputs[0].values(linear[:, 0])
            # No start may be wild on the other scale, as it is far out in logs or at the floor.
            if self.is_skewed:
                plain = line.inputs[1].values(linear @ self.mixtures[1])
                middle = line.inputs[1].centre
                values = np.where(plain > middle, plain, values.clip(max=middle))
            elif least > 0:
                values = values.clip(least / 2)
            return line.valid(values, self.limits(self.gaps))
        if self.bounds is not None:
            ordered = self.values[self.donors]
            own = self.features_of(ordered)[:, 0]
            middles = (own[1:] + own[:-1]) / 2
            return np.asarray(
                ordered[np.searchsorted(middles, linear[:, 0])].clip(*self.bounds[:, self.gaps])
            )
        centres = self.centres[:, : self.linear_width]
        closest = np.argmax(linear @ centres.T - np.square(centres).sum(axis=1) / 2, axis=1)
        return np.asarray(self.values[self.donors[self.starts[closest]]])


def _orthonormal(columns: Array) -> Array:
    """The map that makes columns orthonormal in their order, and drops those that add nothing."""
    gram, basis = columns.T @ columns, np.zeros((columns.shape[1], 0))
    for place, unit in enumerate(np.eye(len(gram))):
        new = unit - basis @ (basis.T @ gram[place])
        if (norm := new @ gram @ new) > 1e-6 * gram[place, place] + 1e-24 * gram.trace():
            basis = np.column_stack([basis, new / np.sqrt(norm)])
    # A constant keeps one feature of zeros, and so needs no special treatment.
    return basis if basis.size else np.zeros((len(gram), 1))


def _clusters(points: Array, counts: Array) -> Array:
    """Each point's cluster by k-means, from centres spread evenly along the first feature."""
    if not points.shape[1]:
        return np.zeros(len(points), dtype=int)
    order = np.argsort(points[:, 0], kind="stable")
    marks = (np.arange(_CANDIDATES) + 0.5) * counts.sum() / _CANDIDATES
    centres = points[np.unique(order[np.searchsorted(np.cumsum(counts[order]), marks)])]
    for _ in range(_CLUSTER_STEPS):
        clusters = np.argmax(points @ centres.T - np.square(centres).sum(axis=1) / 2, axis=1)
        members = (clusters == np.unique(clusters[counts > 0])[:, None]) * counts
        centres = members @ points / members.sum(axis=1, keepdims=True)
    return np.asarray(clusters)
