"""The conditional distribution of a number as a regression plus a residual.

    y, or log y = terms · β + σ · Q(z),    z standard normal
    or for a count, √y = exp(terms · β) + σ · Q(z)

β and σ are drawn from their posterior. Q follows the quantiles of the rows' own residuals, and is
nearly straight when these are few. Unlike a donor's value, such a draw goes wherever the regression
does, and it costs few parameters. So it serves unless the donors predict clearly better.

A value at an end of the line, or one that is coarsely rounded, stands for a latent one in an
interval, as in a Tobit model. Those are drawn in turn with β and σ.

Where outcomes vote, each gap chooses among some such draws and its last value by the outcomes'
likelihood, which is a Gibbs step for the product of the two.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from graphlearn.core import Array, blocks, subsample
from graphlearn.imputation.chain._line import Form, Line, Scale
from graphlearn.imputation.chain._regression import Outcome, design
from graphlearn.imputation.chain._variables import Variable
from graphlearn.numerics import TruncatedNormal

# The ridge, in rows. It is there for collinear terms, and must not bias the analyst's slopes.
_RIDGE = 0.1
# A level that under one row in so many holds is shrunk, as by this share of one more row. A gap
# may have a level, or a pair of them, that no donor has.
_COMMON, _ON_RARE = 16, 0.5
# The normal law counts in Q as much as so many residuals.
_NORMAL_ROWS = 30
# Beyond the residuals, Q goes on with a slope of 1 for so many deviations.
_TAIL = 1e3
# Q is judged by so many straight pieces, which keeps it from fitting the noise.
PIECES = 6
# The values among which outcomes choose. With fewer, more gaps keep their last.
_PROPOSALS = 24
# An outcome may call for a value far out in a skewed number's upper tail. So that half of the
# proposals is stretched so many times, and weighted to make up for it.
_STRETCH = 2.0
# The steps that find the latent values, were all of them beyond the ends.
_LATENT_STEPS = 25
# The steps of Gauss and Newton that fit a count.
_LINK_STEPS = 4
_TRAINING_ROWS, _BLOCK_ROWS = 20_000, 4096


@dataclass
class ResidualModel:
    """A regression of a `Variable` that has a line.

    Attributes
    ----------
    variable : Variable
    line : Line
    scale : Scale
    terms : (t, factors) of int
    outcomes : list of Outcome
    coefficients : (t,)
    deviation : float
    knots : (2, k)
        z and Q(z).
    latent : (n,) or None
        The last latent values, from which the next fit may start. NaN for a row that has none.
    """

    variable: Variable
    line: Line
    scale: Scale
    terms: Array
    outcomes: Sequence[Outcome]
    coefficients: Array
    deviation: float
    knots: Array
    latent: Array | None

    @classmethod
    def fit(
        cls,
        variable: Variable,
        form: Form,
        table: Array,
        values: Array,
        terms: Array,
        rarity: Array,
        outcomes: Sequence[Outcome],
        rng: np.random.Generator,
        *,
        drawn: bool = True,
        latent: Array | None = None,
    ) -> "ResidualModel":
        """A draw from the posterior, or else its centre.

        A column's ``rarity`` is the rows for each one that has its level, and 1 for a number.
        Which rows hold the number may depend on an outcome. Since that is not among the terms, the
        rows with drawn ``values`` are then fitted on too.
        """
        every = np.flatnonzero(variable.counted) if outcomes else variable.donors
        rows = every[subsample(len(every), _TRAINING_ROWS, rng)]
        line, n = variable.line, len(rows)
        assert line is not None
        y = (scale := line.scales[form])(values[rows])
        X = design(table, rows, terms).astype(float)
        ridges = _RIDGE * terms.any(axis=1) + _ON_RARE * (rarity[terms].prod(1) - _COMMON).clip(0)
        freedom, intervals = max(n - len(terms), 1), line.intervals(values[rows])
        vague = np.flatnonzero(intervals[0] < intervals[1])
        low, high = scale(intervals[:, vague], clipped=False)
        if latent is not None:
            last = latent[rows[vague]]
            y[vague] = np.where((low < last) & (last < high), last, y[vague])
        X, offset = _linearised(scale, X, y, ridges)
        root = np.linalg.inv(np.linalg.cholesky(X.T @ X + np.diag(ridges)))
        y, low, high = y - offset, low - offset[vague], high - offset[vague]
        steps = bool(len(vague)) + int(_LATENT_STEPS * np.sqrt(np.isinf(intervals).sum() / n))
        for step in range(steps, -1, -1):
            coefficients = root.T @ (root @ (y @ X))
            residuals = y - X @ coefficients
            squares = residuals @ residuals + 1e-12
            deviation = np.sqrt(squares / (rng.chisquare(freedom) if drawn else freedom))
            # A fit to a random part of the rows varies more than enough by itself.
            spread = drawn * deviation * np.sqrt(n / len(every))
            coefficients += spread * rng.standard_normal(len(terms)) @ root
            if step:
                y[vague] = _truncated(X[vague] @ coefficients, deviation, low, high, rng)
        if steps:
            latent = np.full(len(table), np.nan, np.float32)
            latent[rows[vague]] = (y + offset)[vague]
        z = ndtri((np.arange(n) + 0.5) / n)
        quantiles = np.sqrt(n / squares) * np.sort(residuals) + _NORMAL_ROWS / n * z
        knots = np.array([z, quantiles / quantiles.std()])
        knots = np.hstack([knots[:, :1] - _TAIL, knots, knots[:, -1:] + _TAIL])
        return cls(variable, line, scale, terms, outcomes, coefficients, deviation, knots, latent)

    def _mean(self, table: Array, rows: Array) -> Array:
        return self.scale.link(design(table, rows, self.terms) @ self.coefficients)[0]

    def _normal_scores(self, values: Array, mean: Array, knots: Array) -> Array:
        residuals = (self.scale(values, clipped=False) - mean) / self.deviation
        return np.asarray(np.interp(residuals, knots[1], knots[0]))

    def draw(self, table: Array, values: Array, rng: np.random.Generator) -> Array:
        """A value for each gap. ``values`` are the last ones, of all the rows."""
        gaps = self.variable.gaps
        parts = (gaps[block] for block in blocks(len(gaps), _BLOCK_ROWS))
        return np.concatenate([self._draw(table, rows, values[rows], rng) for rows in parts])

    def _draw(self, table: Array, rows: Array, last: Array, rng: np.random.Generator) -> Array:
        variable, line = self.variable, self.line
        mean = self._mean(table, rows)[:, None]
        bounds = variable.limits(rows)[:, :, None]
        shape = len(rows), _PROPOSALS if self.outcomes else 1
        is_skewed = self.outcomes and self.scale.form != "plain" and np.isinf(line.most)
        stretch = _STRETCH if is_skewed else 1.0
        z = rng.standard_normal(shape)
        ends = self._normal_scores(bounds, mean, self.knots)
        low, high = np.fmin(ends, ends / stretch)
        if (outside := ((z < low) | (z > high))).any():
            low, high = (np.broadcast_to(end, shape)[outside] for end in (low, high))
            z[outside] = _truncated(np.zeros(1), 1.0, low, high, rng)
        scaled = mean + self.deviation * np.interp(np.fmax(z, stretch * z), *self.knots)
        proposed = line.valid(self.scale.values(scaled), bounds)
        if not self.outcomes:
            return proposed[:, 0]
        proposed[:, 0] = last
        features = variable.features_of(proposed.ravel()).astype(np.float32).reshape(*shape, -1)
        votes = sum(outcome(table, rows, features) for outcome in self.outcomes)
        if is_skewed:
            z = self._normal_scores(proposed, mean, self.knots)
            votes = votes + (z > 0) * (np.log(stretch) - np.square(z) * (1 - stretch**-2) / 2)
        chosen = np.argmax(votes + rng.gumbel(size=shape), axis=1)
        return np.asarray(proposed[np.arange(len(rows)), chosen])

    def log_chances(self, table: Array, rows: Array) -> Array:
        """``(rows, candidates)``: the log of each bin's chance, but for a constant in each row."""
        variable, line = self.variable, self.line
        edges = np.concatenate([[line.floor], variable.edges, [np.inf]])
        reach = self.knots[0, -2]
        z = np.concatenate([[-_TAIL], np.linspace(-reach, reach, PIECES + 1), [_TAIL]])
        mean = self._mean(table, rows)[:, None]
        below = ndtr(self._normal_scores(edges, mean, np.array([z, np.interp(z, *self.knots)])))
        votes = sum(outcome(table, rows, variable.centres) for outcome in self.outcomes)
        return np.asarray(np.log(np.diff(below) + 1e-6) + votes)

    def beyond_donors(self, table: Array) -> int:
        """How many gaps are predicted beyond all but the outermost hundredth of the donors."""
        low, high = np.quantile(self._mean(table, self.variable.donors), [0.01, 0.99])
        means = self._mean(table, self.variable.gaps)
        return int(np.sum((means < low) | (means > high)))

    def moved(self, table: Array, rows: Array, donors: Array) -> Array:
        """The values of ``donors`` in the first or the last bin, moved to suit some ``rows``.

        They move by the difference between the two rows' means within that bin, which is open.
        """
        variable, values = self.variable, self.variable.values[donors]
        first, last = variable.edges[[0, -1]]
        bounds = variable.limits(rows)
        ends = np.where(values > last, [[last], [np.inf]], [[-np.inf], [first]])
        means = np.array([self._mean(table, rows), self._mean(table, donors)])
        low, high = self.scale(ends, clipped=False)
        law = TruncatedNormal(means, np.array(self.deviation), low, high, np.array(False))
        ours, theirs = law.mean()
        moved = self.scale.values(self.scale(values) + ours - theirs).clip(*ends)
        is_within = (bounds[0] < moved) & (moved < bounds[1])
        return np.where(is_within, self.line.valid(moved, bounds), values)


def _linearised(scale: Scale, X: Array, y: Array, ridges: Array) -> tuple[Array, Array]:
    """The design and the offset of a linear model that touches the best fit of a scale's link."""
    tangent, offset = X, np.zeros(len(y))
    for _ in range(_LINK_STEPS * (scale.form == "roots")):
        gram = tangent.T @ tangent + np.diag(ridges)
        mean, slope = scale.link(scores := X @ np.linalg.solve(gram, (y - offset) @ tangent))
        tangent, offset = X * slope[:, None], mean - slope * scores
    return tangent, offset


def _truncated(
    mean: Array, deviation: float, low: Array, high: Array, rng: np.random.Generator
) -> Array:
    law = TruncatedNormal(mean, np.array(deviation), low, high, np.array(False))
    return law.quantile(rng.uniform(1e-12, 1, len(low)))
