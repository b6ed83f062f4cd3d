"""A completed table, and the sweep that draws each variable's model and then its gaps anew."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from graphlearn.core import Array, parallel_map, pulse
from graphlearn.imputation.chain._censored import CensoredGaps, censored_rows
from graphlearn.imputation.chain._donors import DonorModel, Neighbours
from graphlearn.imputation.chain._hazard import Hazard
from graphlearn.imputation.chain._line import Form
from graphlearn.imputation.chain._regression import Outcome, TermRegression
from graphlearn.imputation.chain._residuals import PIECES, ResidualModel
from graphlearn.imputation.chain._terms import Equations
from graphlearn.imputation.chain._variables import Variable

# In nats: what a regression must gain to leave its number's own scale, or to do without outcomes'
# votes, which are judged on a table that the start has flattened; and what donors must gain over it
# in each row, beyond the cost of their parameters.
_ON_SCALE, _ON_DIRECT, _ON_DONORS = 4.0, 8.0, 0.005
# Donors must gain this much more for each gap that lies beyond them, where they cannot be judged.
_ON_FAR_GAPS = 0.2


class _Voter(NamedTuple):
    """An outcome's terms, and its log-likelihoods for the covariate whose columns it is given."""

    terms: Array
    likelihoods: Callable[[slice, Array, Array, Array], Array]
    is_declared: bool


class Regressed(NamedTuple):
    """How a number is regressed. If ``directly``, only declared outcomes vote."""

    form: Form
    directly: bool


class Sampler:
    """The values of some variables, with their features side by side after a column of ones.

    Attributes
    ----------
    variables : list of Variable
    values : list of (n,)
    table : (n, features)
    starts : (variables + 1,) of int
        Where each variable's features begin.
    linear, inputs : list of slice
        Each variable's linear features, and those on which the others are regressed untested.
    open : list of int
        The variables that have gaps.
    equations : Equations
    regressed : dict
        From each variable that a regression draws to its `Regressed`. Donors fill the others.
    """

    equations: Equations

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.variables, self.counted = variables, variables[0].counted
        self.starts = starts = np.cumsum([1] + [v.centres.shape[1] for v in variables])
        self._own = list(map(slice, starts, starts[1:]))
        self.linear = list(map(slice, starts, starts[:-1] + [v.linear_width for v in variables]))
        self.inputs = list(map(slice, starts, starts[:-1] + [v.input_width for v in variables]))
        self._rarity = np.concatenate([[1], *(variable.rarity for variable in variables)])
        self.open = [j for j, variable in enumerate(variables) if len(variable.gaps)]
        self._censored = list(map(censored_rows, variables))
        self.values = [variable.values.copy() for variable in variables]
        self.table = np.zeros((len(self.counted), starts[-1]), np.float32)
        self.table[:, 0] = 1
        for j, values in enumerate(self.values):
            self.set(j, ~np.isnan(values), values[~np.isnan(values)])
        self.regressed: dict[int, Regressed] = {}
        self._neighbours: dict[int, Neighbours] = {}
        self._parameters: dict[int, Array] = {}
        self._latent: dict[tuple[int, Regressed], Array | None] = {}

    def copy(self) -> "Sampler":
        twin = copy.copy(self)
        twin.table, twin.values = self.table.copy(), [own.copy() for own in self.values]
        twin._neighbours, twin._parameters = dict(self._neighbours), dict(self._parameters)
        twin._latent = dict(self._latent)
        return twin

    def set(self, j: int, rows: Array, values: Array) -> None:
        pulse()
        self.values[j][rows] = values
        self.table[rows, self._own[j]] = self.variables[j].features_of(values)

    def forget_forests(self) -> None:
        """The next sweep grows them anew."""
        self._neighbours = {}

    @property
    def needs_no_start(self) -> bool:
        """Whether there is one variable to draw, whose model rests on its donors alone."""
        equations, (j, *others) = self.equations, self.open
        directly = j in self.regressed and self.regressed[j].directly
        voters = equations.declared if directly else equations.outcomes
        return not (others or equations.hazards or len(self._censored[j]) or set(voters) - {j})

    def choose_models(self, equations: Equations, rng: np.random.Generator) -> None:
        """Take up some equations, and find which numbers a regression draws, and how."""
        self.equations, self._neighbours, self._parameters = equations, {}, {}
        choose = partial(self._choose, self._voters(self.counted * 1.0))
        chosen = parallel_map(choose, list(zip(self.open, rng.spawn(len(self.open)), strict=True)))
        self.regressed = {j: how for j, how in zip(self.open, chosen, strict=True) if how}
        self._neighbours = {j: n for j, n in self._neighbours.items() if j not in self.regressed}

    def _choose(
        self, voters: Sequence[_Voter], task: tuple[int, np.random.Generator]
    ) -> Regressed | None:
        """By the likelihood of the donors' bins, under Akaike's criterion for small samples."""
        j, rng = task
        if not len((variable := self._uncensored(j)).gaps):
            return None
        donors = self._donor_model(j, variable, voters, self.counted * 1.0, rng)
        if variable.line is None or variable.has_spike:
            return None
        rows, codes = variable.donors[donors.neighbours.training], donors.neighbours.codes

        def score(chances: Array) -> float:
            return float(log_softmax(chances, axis=1)[np.arange(len(rows)), codes].sum())

        n, count = len(rows), max(len(donors.parameters) - PIECES, 0)
        penalty = count * n / max(n - len(donors.parameters) - 1, 1e-9) + _ON_DONORS * n
        of_donors, scores = score(donors.log_chances(self.table)) - penalty, {}
        has_choice = len(self._outcomes(j, voters)) > len(self._outcomes(j, voters, directly=True))
        # A censored gap may have been drawn below zero.
        is_positive = variable.values[variable.donors[0]] > 0
        for form in (form for form in variable.line.scales if form != "logs" or is_positive):
            for directly in [True, False][: 1 + has_choice]:
                how = Regressed(form, directly)
                model = self._regression(j, variable, how, voters, rng, drawn=False)
                penalty = _ON_SCALE * (form != variable.line.usual)
                penalty += _ON_DIRECT * directly * has_choice
                scores[how] = score(model.log_chances(self.table, rows)) - penalty, model
        best = max(scores, key=lambda how: scores[how][0])
        of_best, model = scores[best]
        far = model.beyond_donors(self.table) * n / len(variable.donors)
        return best if of_best + _ON_FAR_GAPS * far > of_donors else None

    def sweep(self, rng: np.random.Generator) -> None:
        """Models without a posterior of their own are fitted under a Bayesian bootstrap."""
        table, weight = self.table, (rng.exponential(size=len(self.table)) + 1e-6) * self.counted
        voters = self._voters(weight)
        for j in self.open:
            if len(rows := self._censored[j]):
                inputs = self.equations.inputs[j]
                censored = CensoredGaps.fit(self.variables[j], rows, table, inputs, weight)
                self.set(j, rows, censored.draw(table, rng))
            if len((variable := self._uncensored(j)).gaps):
                self._draw(j, variable, voters, weight, rng)

    def _draw(
        self,
        j: int,
        variable: Variable,
        voters: Sequence[_Voter],
        weight: Array,
        rng: np.random.Generator,
    ) -> None:
        table, values, gaps = self.table, self.values[j], variable.gaps
        if j in self.regressed:
            model = self._regression(j, variable, self.regressed[j], voters, rng)
            self.set(j, gaps, model.draw(table, values, rng))
            return
        donors = self._donor_model(j, variable, voters, weight, rng).draw(table, rng)
        values[gaps], table[gaps, self._own[j]] = values[donors], table[donors, self._own[j]]
        if variable.line is not None and (outer := variable.is_in_a_tail(values[gaps])).any():
            # A log-linear mean has lost to the donors, so it must not carry their values away.
            how = Regressed("logs" if variable.line.in_logs else "plain", True)
            model = self._regression(j, variable, how, [], rng)
            self.set(j, gaps[outer], model.moved(table, gaps[outer], donors[outer]))

    def _voters(self, weight: Array) -> list[_Voter]:
        """Each outcome's model, under a ``weight`` for each row."""
        table, equations, voters = self.table, self.equations, []
        for (time, event), terms in equations.hazards.items():
            hazard = Hazard.fit(table, terms, self.values[time], self.values[event], weight)
            voters.append(_Voter(terms, hazard.likelihoods, True))
        for j in equations.outcomes:
            rows, own, terms = self.variables[j].donors, self.inputs[j], equations.terms[j]
            regression = self._outcome_regression(j, weight[rows])
            likelihoods = partial(regression.likelihoods, own, regression.freedom(own, table, rows))
            voters.append(_Voter(terms, likelihoods, j in equations.declared))
        return voters

    def _outcome_regression(self, j: int, weight: Array) -> TermRegression:
        """A skewed outcome may owe that to its covariates, so it takes the likelier scale."""
        variable, terms = self.variables[j], self.equations.terms[j]
        features = self.table[variable.donors, self.inputs[j]]
        fit = partial(TermRegression.fit, self.table, variable.donors, terms, weight=weight)
        if variable.line is None or not variable.is_skewed:
            return fit(features)
        mixtures = variable.mixtures[:, None]
        logs, plain = (fit(features @ each.T).of_mixture(each) for each in mixtures)
        gain = variable.line.gain_of_logs + np.log(plain.noise[0] / logs.noise[0]) / 2
        return logs if gain > 0 else plain

    def _outcomes(self, j: int, voters: Sequence[_Voter], directly: bool = False) -> list[Outcome]:
        own = self._own[j]
        return [
            partial(likelihoods, own)
            for terms, likelihoods, is_declared in voters
            if (is_declared or not directly) and ((terms >= own.start) & (terms < own.stop)).any()
        ]

    def _uncensored(self, j: int) -> Variable:
        """A variable whose censored gaps are donors, with the values last drawn for them."""
        variable, rows = self.variables[j], self._censored[j]
        if len(rows):
            variable = replace(variable, values=variable.values.copy())
            variable.values[rows] = self.values[j][rows]
        return variable

    def _regression(
        self,
        j: int,
        variable: Variable,
        how: Regressed,
        voters: Sequence[_Voter],
        rng: np.random.Generator,
        drawn: bool = True,
    ) -> ResidualModel:
        terms = (self.equations.direct if how.directly else self.equations.terms)[j]
        if how.form == "roots":
            # Curves were sought on the plain scale, where the link itself is one.
            terms = terms[np.isin(terms, np.r_[0, *self.inputs]).all(axis=1)]
        given = self.table, self.values[j], terms, self._rarity
        outcomes = self._outcomes(j, voters, how.directly)
        model = ResidualModel.fit(
            variable,
            how.form,
            *given,
            outcomes,
            rng,
            drawn=drawn,
            latent=self._latent.get((j, how)),
        )
        self._latent[j, how] = model.latent
        return model

    def _donor_model(
        self,
        j: int,
        variable: Variable,
        voters: Sequence[_Voter],
        weight: Array,
        rng: np.random.Generator,
    ) -> DonorModel:
        table, inputs, terms = self.table, self.equations.inputs[j], self.equations.terms[j]
        if j not in self._neighbours or self._neighbours[j].variable is not variable:
            self._neighbours[j] = Neighbours.find(variable, table, self._own[j], inputs, rng)
        outcomes, start = self._outcomes(j, voters), self._parameters.get(j)
        model = DonorModel.fit(self._neighbours[j], table, terms, outcomes, weight, start)
        self._parameters[j] = model.parameters
        return model
