"""Whether the chains have settled, judged by a few statistics of each completed table.

The statistics are the moments of each variable's residual under one fixed regression: its mean, its
square, and its products with the prediction and with each nonlinear term. Chains that have settled
wander, each its own way. Chains that have not all drift in one direction.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from graphlearn.core import Array, subsample
from graphlearn.imputation.chain._regression import TermRegression, design
from graphlearn.imputation.chain._sampler import Sampler

# The rows that are traced. A drift counts once it exceeds the standard error that they have.
_ROWS = 5000


@dataclass
class Traces:
    """The statistics of some variables.

    Attributes
    ----------
    rows : (m,) of int
    regressions : list of (slice, TermRegression, array of int)
        Each variable's linear features, their regression, and its nonlinear terms.
    owners : (statistics,) of int
    errors : (statistics,)
        Their standard errors, were the table complete.
    """

    rows: Array
    regressions: list[tuple[slice, TermRegression, Array]]
    owners: Array
    errors: Array

    @classmethod
    def of(cls, sampler: Sampler, rng: np.random.Generator) -> "Traces":
        """Those of the outcomes, and of the variables that have gaps."""
        table, equations = sampler.table, sampler.equations
        rows = np.flatnonzero(sampler.counted)[subsample(sampler.counted.sum(), _ROWS, rng)]
        followed = (j for both in equations.hazards for j in both)
        traced = [*dict.fromkeys([*sampler.open, *equations.outcomes, *followed])]
        regressions = []
        for j in traced:
            own, terms = sampler.linear[j], equations.terms[j]
            regression = TermRegression.fit(
                table, rows, terms, table[rows, own], np.ones(len(rows))
            )
            factors = (terms > 0).sum(axis=1)
            is_linear = (factors == 1) & np.isin(terms[:, 0], equations.inputs[j])
            regressions.append((own, regression, terms[(factors > 0) & ~is_linear]))
        parts = [_products(table, rows, *each) for each in regressions]
        owners = np.repeat(traced, [part.shape[1] for part in parts])
        errors = np.concatenate([part.std(axis=0) for part in parts]) / np.sqrt(len(rows))
        return cls(rows, regressions, owners, errors + 1e-6)

    def __call__(self, table: Array) -> Array:
        parts = (_products(table, self.rows, *each).mean(axis=0) for each in self.regressions)
        return np.concatenate(list(parts)) / self.errors

    def drifting(self, history: Array, false_alarms: float) -> list[int]:
        """The variables that drifted after the first quarter of ``(chains, sweeps, statistics)``.

        Their mean change exceeds one standard error, and what a random walk would give but for a
        share of ``false_alarms``.
        """
        chains, sweeps, count = history.shape
        steps = np.diff(history[:, sweeps // 4 - 1 :], axis=1)
        walk = steps.var(axis=0, ddof=1).sum(axis=0) / chains
        chance = stdtrit(steps.shape[1] * (chains - 1), false_alarms / count / 2)
        beyond = np.square(steps.sum(axis=1).mean(axis=0)) > np.maximum(1, chance**2 * walk)
        return np.unique(self.owners[beyond]).tolist()


def _products(
    table: Array, rows: Array, own: slice, regression: TermRegression, nonlinear: Array
) -> Array:
    predicted = regression.predict(table, rows)[:, :1]
    residual = regression.canonical(table[rows, own])[:, :1] - predicted
    partners = np.ones_like(residual), residual, predicted, design(table, rows, nonlinear)
    return np.asarray(residual * np.hstack(partners))
