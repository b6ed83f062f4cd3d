"""Numbers whose bounds lie where there are no donors, as below a detection limit.

They are drawn from a truncated Gaussian regression of the number or its log, whichever is likelier,
fitted to the observed values and the bounded gaps together. The draws then serve as donors, so a
gap without bounds can fall below the limit too.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.imputation.chain._variables import Variable
from graphlearn.numerics import CensoredRegression

# An interval that holds fewer donors, and less than this share of them, cannot rely on donors.
_FEW_DONORS, _FEW_SHARE = 5, 0.05
# Nor can one whose donors are all equal, unless the column is a scale of so few grades.
_GRADES = 20


def censored_rows(variable: Variable) -> Array:
    """The gaps that a censored regression must draw.

    Once some interval lacks donors, so do all that hold under half of them: with two detection
    limits, the values between the two do not stand for everything below the higher.
    """
    if variable.bounds is None:
        return variable.gaps[:0]
    ordered, (low, high) = variable.values[variable.donors], variable.bounds[:, variable.gaps]
    inside = np.searchsorted(ordered, high) - np.searchsorted(ordered, low, side="right")
    first, end = variable.allowed
    held = end - first
    beyond = (low < ordered[0]) | (high > ordered[-1])
    narrow = held < len(ordered) / 2
    few = inside < max(_FEW_DONORS, _FEW_SHARE * len(ordered))
    if len(np.unique(ordered)) > _GRADES:
        few |= ordered[first.clip(max=len(ordered) - 1)] == ordered[end - 1]
    lacks_donors = (held == 0) | (few & beyond & narrow)
    return variable.gaps[lacks_donors | (narrow & beyond & lacks_donors.any())]


@dataclass
class CensoredGaps:
    """The gaps in some ``rows``, their ``bounds``, and a ``regression`` on columns ``inputs``."""

    rows: Array
    bounds: Array
    inputs: Array
    regression: CensoredRegression

    @classmethod
    def fit(
        cls, variable: Variable, rows: Array, table: Array, inputs: Array, weight: Array
    ) -> "CensoredGaps":
        assert variable.bounds is not None
        donors, bounds = variable.donors, variable.bounds[:, rows]
        fitted = (weight[rows] > 0) & (bounds[0] < bounds[1])
        both = np.append(donors, rows[fitted])
        known = np.hstack([np.tile(variable.values[donors], (2, 1)), bounds[:, fitted]])
        covariates, positive = table[np.ix_(both, inputs)], bool(bounds[1].min() > 0)
        regression = CensoredRegression.fit(covariates, known, weight[both], may_log=positive)
        return cls(rows, bounds, inputs, regression)

    def draw(self, table: Array, rng: np.random.Generator) -> Array:
        law = self.regression.law(table[np.ix_(self.rows, self.inputs)], self.bounds)
        return law.quantile(rng.uniform(1e-12, 1, len(self.rows)))
