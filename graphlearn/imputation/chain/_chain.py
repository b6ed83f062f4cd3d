"""The Gibbs sampler. Each draw is the end of a chain of its own:

1. A Gaussian is fitted to a bootstrap sample, and all the gaps are drawn from it.
2. A *sweep* takes each variable in turn, draws its model given the rest of the table, and then its
   gaps from that model.

A first, short chain chooses the terms and the models. The first few draws then run side by side,
for twice as many sweeps each time, until their traces stop drifting. All draws take that many.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import log_softmax

from graphlearn.core import Array, generator, parallel_map
from graphlearn.imputation.chain._censored import CensoredGaps, censored_rows
from graphlearn.imputation.chain._donors import DonorModel, Neighbours
from graphlearn.imputation.chain._gaussian import GaussianStart
from graphlearn.imputation.chain._hazard import Hazard
from graphlearn.imputation.chain._regression import Outcome, TermRegression
from graphlearn.imputation.chain._residuals import PIECES, ResidualModel
from graphlearn.imputation.chain._terms import Hyperedge, find_equations
from graphlearn.imputation.chain._traces import Traces
from graphlearn.imputation.chain._variables import Variable

# The draws that decide how long the chains run, and the sweeps of each stage in turn.
_PILOTS, _STAGES = 4, (2, 2, 4, 8, 16)
# In nats: what logs must gain over the number itself, and donors over both in each row.
_ON_LOGS, _ON_DONORS = 4.0, 0.005

# A regression or a hazard, as an outcome for the variable whose columns it is given.
_Voter = tuple[Array, Callable[[slice, Array, Array, Array], Array]]


@dataclass
class _State:
    """One chain between stages: each variable's values, its generator and its sweeps' traces."""

    number: int
    values: list[Array]
    rng: np.random.Generator
    history: list[Array]


class Chain:
    """Independent draws of all the gaps of some variables.

    Parameters
    ----------
    variables : list of Variable
        Each has a donor.
    seed : int
    hyperedges : list
        Interactions that are kept however weak they seem. Each member is a list of variables.
    follow_ups : list of (int, int)
        The time and the event of each hazard model.
    given : callable, optional
        From the number of a draw to the values that its given variables have in it.

    Attributes
    ----------
    sweeps : int
    unsettled : list of int
        The variables that were still drifting after the most sweeps.
    apart : list of (int, int)
        The pairs that no row holds together.
    """

    def __init__(
        self,
        variables: Sequence[Variable],
        seed: int,
        *,
        hyperedges: Sequence[Hyperedge] = (),
        follow_ups: Sequence[tuple[int, int]] = (),
        given: Callable[[int], Mapping[int, Array]] = lambda _: {},
    ) -> None:
        self._variables, self._seed, self._given = variables, seed, given
        self._counted, self._follow_ups = variables[0].counted, follow_ups
        starts = np.cumsum([1] + [v.centres.shape[1] for v in variables])
        widths = np.array([v.linear_width for v in variables])
        self._own = list(map(slice, starts, starts[1:]))
        self._linear = list(map(slice, starts, starts[:-1] + widths))
        self._open = [j for j, variable in enumerate(variables) if len(variable.gaps)]
        self._censored = list(map(censored_rows, variables))
        self._values = [variable.values.copy() for variable in variables]
        self._table = np.zeros((len(self._counted), starts[-1]), np.float32)
        self._table[:, 0], self._rarity = 1, np.concatenate([[1], *(v.rarity for v in variables)])
        observed = ~np.isnan(self._values).T
        for j, held in enumerate(observed.T):
            self._set(j, np.flatnonzero(held), self._values[j][held])

        rng = generator(seed, "first chain")
        self._start = GaussianStart.fit(self._features(), observed, widths, self._counted, rng)
        varies = np.array([len(variable.centres) > 1 for variable in variables])
        self.apart = np.argwhere(np.triu(self._start.apart) * varies * varies[:, None]).tolist()
        self._begin(rng, resample=False)
        self._neighbours: dict[int, Neighbours] = {}
        self._in_logs: dict[int, bool] = {}
        self._parameters: dict[int, Array] = {}
        for sweeps in (_STAGES[0], 0):
            self._equations = find_equations(
                self._table, variables, starts, hyperedges, follow_ups, rng
            )
            self._choose_models(rng)
            for _ in range(sweeps):
                self._sweep(rng)
        self._settle(rng)

    def draw(self, number: int) -> list[Array]:
        """Each variable's values with its gaps drawn. The chain itself stays as it is."""
        if number < len(self._pilots):
            return self._pilots[number].values
        state = _State(number, [], generator(self._seed, "chain", number), [])
        return self._run(self._stages, state).values

    def _settle(self, rng: np.random.Generator) -> None:
        """Run the first draws until they settle, and keep the stages that they took."""
        equations, self.unsettled = self._equations, list[int]()
        outcomes = [*equations.outcomes, *(j for both in self._follow_ups for j in both)]
        self._pilots: list[_State] = []
        # One variable's model rests on its donors alone, unless something else is drawn with it.
        self._is_direct = len(self._open) < 2 and not outcomes and not any(map(len, self._censored))
        self._stages, self.sweeps = [1], 1
        if self._is_direct:
            return
        traced = {j: (self._linear[j], equations.terms[j]) for j in [*self._open, *outcomes]}
        is_linear = np.isin(np.arange(self._table.shape[1]), np.r_[0, *self._linear])
        traces = Traces.of(self._table, self._counted, traced, is_linear, rng)
        self._pilots = [
            _State(k, [], generator(self._seed, "chain", k), []) for k in range(_PILOTS)
        ]
        self._stages = []
        for sweeps in _STAGES:
            run = partial(self._run, [sweeps], traces=traces)
            self._pilots = list(parallel_map(run, self._pilots))
            self._stages.append(sweeps)
            if len(self._stages) > 1:
                self.unsettled = traces.drifting(np.array([own.history for own in self._pilots]))
                if not self.unsettled:
                    break
        self.sweeps = sum(self._stages)

    def _run(self, stages: Sequence[int], state: _State, traces: Traces | None = None) -> _State:
        """Start a chain or take it further. Each stage but its first grows the forests anew."""
        chain, rng = copy.copy(self), state.rng
        chain._table, chain._values = self._table.copy(), [own.copy() for own in self._values]
        chain._neighbours, chain._parameters = dict(self._neighbours), dict(self._parameters)
        for j, values in (
            enumerate(state.values) if state.values else self._given(state.number).items()
        ):
            rows = np.flatnonzero(values != chain._values[j])
            chain._set(j, rows, values[rows])
        if not state.values and not self._is_direct:
            chain._begin(rng)
        for stage, sweeps in enumerate(stages):
            if stage or state.values or self._is_direct:
                chain._neighbours = {}
            for _ in range(sweeps):
                chain._sweep(rng)
                state.history.extend([] if traces is None else [traces(chain._table)])
        return replace(state, values=chain._values)

    def _set(self, j: int, rows: Array, values: Array) -> None:
        self._values[j][rows] = values
        self._table[rows, self._own[j]] = self._variables[j].features_of(values)

    def _features(self) -> Array:
        return np.hstack([self._table[:, own] for own in self._linear])

    def _begin(self, rng: np.random.Generator, *, resample: bool = True) -> None:
        start, features = self._start, self._features()
        model = start.resampled(features, rng) if resample else start.model
        features = start.completed(model, features, rng)
        for j in self._open:
            variable = self._variables[j]
            self._set(j, variable.gaps, variable.nearest(features[variable.gaps, model.block(j)]))

    def _voters(self, weight: Array) -> list[_Voter]:
        """Each outcome's terms and likelihood, under a ``weight`` for each row."""
        table, equations, voters = self._table, self._equations, list[_Voter]()
        for terms, (time, event) in zip(equations.hazards, self._follow_ups, strict=True):
            hazard = Hazard.fit(table, terms, self._values[time], self._values[event], weight)
            voters.append((terms, hazard.likelihoods))
        for j in equations.outcomes:
            rows, own, terms = self._variables[j].donors, self._linear[j], equations.terms[j]
            regression = TermRegression.fit(table, rows, terms, table[rows, own], weight[rows])
            freedom = regression.freedom(own, table, rows)
            voters.append((terms, partial(regression.likelihoods, own, freedom)))
        return voters

    def _outcomes(self, j: int, voters: Sequence[_Voter]) -> list[Outcome]:
        own = self._own[j]
        return [
            partial(likelihoods, own)
            for terms, likelihoods in voters
            if ((terms >= own.start) & (terms < own.stop)).any()
        ]

    def _uncensored(self, j: int) -> Variable:
        """A variable whose censored gaps are donors, with the values last drawn for them."""
        variable, rows = self._variables[j], self._censored[j]
        if len(rows):
            variable = replace(variable, values=variable.values.copy())
            variable.values[rows] = self._values[j][rows]
        return variable

    def _donor_model(
        self,
        j: int,
        variable: Variable,
        outcomes: Sequence[Outcome],
        weight: Array,
        rng: np.random.Generator,
    ) -> DonorModel:
        table, equations = self._table, self._equations
        if j not in self._neighbours or self._neighbours[j].variable is not variable:
            found = Neighbours.find(variable, table, self._own[j], equations.inputs[j], rng)
            self._neighbours[j] = found
        start, terms = self._parameters.get(j), equations.terms[j]
        model = DonorModel.fit(self._neighbours[j], table, terms, outcomes, weight, start)
        self._parameters[j] = model.parameters
        return model

    def _choose_models(self, rng: np.random.Generator) -> None:
        """Which numbers a regression draws, and on which scale, by Akaike's criterion."""
        table, weight = self._table, self._counted.astype(float)
        voters, streams = self._voters(weight), rng.spawn(len(self._variables))
        self._neighbours, self._parameters = {}, {}

        def choose(j: int) -> bool | None:
            variable, outcomes = self._uncensored(j), self._outcomes(j, voters)
            if not len(variable.gaps):
                return None
            donors = self._donor_model(j, variable, outcomes, weight, streams[j])
            if variable.line is None or variable.has_spike:
                return None
            rows, codes = variable.donors[donors.neighbours.training], donors.neighbours.codes

            def score(chances: Array) -> float:
                return float(log_softmax(chances, axis=1)[np.arange(len(rows)), codes].sum())

            penalty = len(donors.parameters) - PIECES + _ON_DONORS * len(rows)
            scores: dict[bool | None, float] = {None: score(donors.log_chances(table)) - penalty}
            for in_logs in [False, True][: 1 + bool(variable.values[variable.donors[0]] > 0)]:
                given = (
                    table,
                    self._values[j],
                    self._equations.terms[j],
                    self._rarity,
                    outcomes,
                    streams[j],
                )
                model = ResidualModel.fit(variable, in_logs, *given, drawn=False)
                scores[in_logs] = score(model.log_chances(table, rows)) - _ON_LOGS * in_logs
            return max(scores, key=scores.__getitem__)

        chosen = zip(self._open, parallel_map(choose, self._open), strict=True)
        self._in_logs = {j: in_logs for j, in_logs in chosen if in_logs is not None}
        self._neighbours = {j: n for j, n in self._neighbours.items() if j not in self._in_logs}

    def _sweep(self, rng: np.random.Generator) -> None:
        """Models without a posterior of their own are fitted under a Bayesian bootstrap."""
        table, equations = self._table, self._equations
        weight = (rng.exponential(size=len(table)) + 1e-6) * self._counted
        voters = self._voters(weight)
        for j in self._open:
            if len(rows := self._censored[j]):
                gaps = CensoredGaps.fit(
                    self._variables[j], rows, table, equations.inputs[j], weight
                )
                self._set(j, rows, gaps.draw(table, rng))
            variable, outcomes, values = (
                self._uncensored(j),
                self._outcomes(j, voters),
                self._values[j],
            )
            if not len(variable.gaps):
                continue
            if j in self._in_logs:
                given = table, values, equations.terms[j], self._rarity, outcomes, rng
                drawn = ResidualModel.fit(variable, self._in_logs[j], *given).draw(
                    table, values, rng
                )
                self._set(j, variable.gaps, drawn)
            else:
                donors = self._donor_model(j, variable, outcomes, weight, rng).draw(table, rng)
                values[variable.gaps] = values[donors]
                table[variable.gaps, self._own[j]] = table[donors, self._own[j]]
