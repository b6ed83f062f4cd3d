"""The Gibbs sampler, and the bootstrap that gives its draws the uncertainty of the models.

The chain is burnt in once, and from there each draw is independent:

1. Every row gets a random Gamma weight, as in the Bayesian bootstrap.
2. The models are fitted under those weights. All gaps are redrawn at once from a Gaussian, since
   Gibbs sweeps move strongly correlated ones only slowly. Then the sweeps follow.
3. The models are fitted again, and more sweeps follow.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from graphlearn.core import Array, parallel_map
from graphlearn.imputation.chain._censored import CensoredGaps, censored_rows
from graphlearn.imputation.chain._donors import DonorModel, Neighbours, Outcome
from graphlearn.imputation.chain._gaussian import redraw_jointly
from graphlearn.imputation.chain._regression import TermRegression
from graphlearn.imputation.chain._terms import Hyperedge, find_equations
from graphlearn.imputation.chain._variables import Variable

_GAUSSIAN_STEPS, _BURN_IN, _SWEEPS = 8, 3, 3
# The Bayesian bootstrap has weights of variance 1. Two fits carry only part of that through to the
# gaps, so the variance is raised.
_WEIGHT_VARIANCE = 1 / 0.7


class _Models(NamedTuple):
    """One variable's models: for the gaps whose bounds hold too few donors, and for the others."""

    censored: CensoredGaps | None
    donors: DonorModel | None


class Chain:
    """A completed table, from which independent draws start once it is burnt in.

    Parameters
    ----------
    variables : list of Variable
        Each has a donor.
    hyperedges : list
        Interactions that are kept however weak they seem. Each member is a list of variables.
    rng : Generator
    """

    def __init__(
        self,
        variables: Sequence[Variable],
        hyperedges: Sequence[Hyperedge],
        rng: np.random.Generator,
    ) -> None:
        self._variables, self._counted = variables, variables[0].counted
        self._starts = starts = np.cumsum([1] + [v.centres.shape[1] for v in variables])
        self._own = list(map(slice, starts, starts[1:]))
        self._linear = [
            slice(s, s + v.linear_width) for s, v in zip(starts, variables, strict=False)
        ]
        self._censored = list(map(censored_rows, variables))
        self._values = [variable.values.copy() for variable in variables]
        self._models: list[_Models] = []
        self._table = np.ones((len(self._counted), starts[-1]), np.float32)
        for j, variable in enumerate(variables):
            self._values[j][variable.gaps] = variable.values[
                rng.choice(variable.donors, len(variable.gaps))
            ]
            self._table[:, self._own[j]] = variable.features_of(self._values[j])
        weight = np.ones(len(self._counted))
        self._redraw(weight, _GAUSSIAN_STEPS, rng)
        for step in range(_BURN_IN):
            if step in (0, _BURN_IN - 1):
                self._equations = find_equations(self._table, variables, starts, hyperedges, rng)
            self._fit(weight, rng)
            self._sweep(rng)
        self._fit(weight, rng)

    def draw(self, rng: np.random.Generator) -> list[Array]:
        """Each variable's values with its gaps drawn. The chain itself stays as it is."""
        chain = copy.copy(self)
        chain._table = self._table.copy()
        chain._values = [values.copy() for values in self._values]
        n = len(self._counted)
        weight = rng.gamma(1 / _WEIGHT_VARIANCE, _WEIGHT_VARIANCE, n) + 1e-6
        for j, variable in enumerate(self._variables):
            if variable.error is not None:
                chain._set(j, np.arange(n), rng.normal(variable.values, variable.error))
        chain._fit(weight, rng, regrow=False)
        chain._redraw(weight, 1, rng)
        chain._sweep(rng)
        chain._fit(weight, rng)
        chain._sweep(rng)
        return chain._values

    def linear_features(self, values: Sequence[Array], but: Sequence[int]) -> Array:
        """The linear features of all the variables ``but`` some, in a draw."""
        pairs = enumerate(zip(self._variables, values, strict=True))
        return np.hstack(
            [v.features_of(x)[:, : v.linear_width * (j not in but)] for j, (v, x) in pairs]
        )

    def _set(self, j: int, rows: Array, values: Array) -> None:
        self._values[j][rows] = values
        self._table[rows, self._own[j]] = self._variables[j].features_of(values)

    def _redraw(self, weight: Array, steps: int, rng: np.random.Generator) -> None:
        """Draw all the gaps at once, since Gibbs sweeps move correlated ones only slowly."""
        widths = [variable.linear_width for variable in self._variables]
        linear = np.hstack([self._table[:, own] for own in self._linear])
        gaps = np.repeat(np.isnan([v.values for v in self._variables]).T, widths, axis=1)
        for _ in range(steps):
            linear = redraw_jointly(linear, gaps, weight * self._counted, rng)
        for j, own in enumerate(np.split(linear, np.cumsum(widths)[:-1], axis=1)):
            variable = self._variables[j]
            self._set(j, variable.gaps, variable.nearest(own[variable.gaps]))

    def _fit(self, weight: Array, rng: np.random.Generator, *, regrow: bool = True) -> None:
        """Fit each variable that has gaps. The trees can stay if the table has not changed."""
        table, equations, weight = self._table, self._equations, weight * self._counted

        def outcome(j: int) -> TermRegression:
            donors = self._variables[j].donors
            linear = table[donors, self._linear[j]]
            return TermRegression.fit(table, donors, equations.terms[j], linear, weight[donors])

        outcomes = {j: outcome(j) for j in equations.outcomes}
        streams = rng.spawn(len(self._variables))

        def fit(j: int) -> _Models:
            variable, own, censored = self._variables[j], self._own[j], None
            if len(rows := self._censored[j]):
                censored = CensoredGaps.fit(variable, rows, table, equations.inputs[j], weight)
                # What was drawn for them makes donors of these rows, for the gaps without bounds.
                variable = replace(variable, values=variable.values.copy())
                variable.values[rows] = self._values[j][rows]
            if not len(variable.gaps):
                return _Models(censored, None)
            earlier = self._models[j].donors if self._models else None
            trees = (
                Neighbours.find(variable, table, own, equations.inputs[j], streams[j])
                if regrow or earlier is None
                else earlier.neighbours
            )
            likelihoods: list[Outcome] = [
                partial(regression.likelihoods, self._linear[at], own)
                for at, regression in outcomes.items()
                if ((regression.terms >= own.start) & (regression.terms < own.stop)).any()
            ]
            terms, start = equations.terms[j], None if earlier is None else earlier.parameters
            return _Models(
                censored, DonorModel.fit(trees, table, terms, likelihoods, weight, start)
            )

        self._models = list(parallel_map(fit, range(len(self._variables))))

    def _sweep(self, rng: np.random.Generator) -> None:
        for j, (censored, model) in list(enumerate(self._models)) * _SWEEPS:
            if censored is not None:
                self._set(j, censored.rows, censored.draw(self._table, rng))
            if model is not None:
                variable, donors = model.neighbours.variable, model.draw(self._table, rng)
                self._values[j][variable.gaps] = variable.values[donors]
                self._table[variable.gaps, self._own[j]] = self._table[donors, self._own[j]]
