"""The Gibbs sampler. Each draw is the end of a chain of its own:

1. A Gaussian is fitted to a bootstrap sample, and all the gaps are drawn from it.
2. A *sweep* takes each variable in turn, draws its model given the rest of the table, and then its
   gaps from that model.

A first, short chain chooses the terms and the models. The first few draws then run side by side,
for twice as many sweeps each time, until their traces stop drifting. All draws take that many.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from graphlearn.core import Array, generator, parallel_map, track
from graphlearn.imputation.chain._gaussian import GaussianStart
from graphlearn.imputation.chain._sampler import Sampler
from graphlearn.imputation.chain._terms import Hyperedge, find_equations
from graphlearn.imputation.chain._traces import Traces
from graphlearn.imputation.chain._variables import Variable

# The draws that decide how long the chains run, and the sweeps of each stage in turn.
_PILOTS, _STAGES = 4, (2, 2, 4, 8, 16)
# How often chains that only wander may be taken to drift. A false alarm costs time, or trust.
_TO_GO_ON, _TO_WARN = 0.2, 0.01


@dataclass
class _State:
    """The chain of one draw between its stages, with the traces of its sweeps so far."""

    number: int
    rng: np.random.Generator
    values: list[Array] = field(default_factory=list)
    history: list[Array] = field(default_factory=list)


class Chain:
    """Independent draws of all the gaps of some variables.

    Parameters
    ----------
    variables : list of Variable
        Each has a donor, and some have gaps.
    seed : int
    hyperedges : list
        Interactions that are kept however weak they seem. Each member is a list of variables.
    follow_ups : list of (int, int)
        The time and the event of each hazard model.
    given : callable, optional
        From the number of a draw to the values that its given variables have in it.

    Attributes
    ----------
    unsettled : list of int
        The variables that were still drifting after the most sweeps.
    apart : list of [int, int]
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
        self._seed, self._given, rng = seed, given, generator(seed, "first chain")
        self._first = first = Sampler(variables)
        observed, widths = ~np.isnan(first.values).T, np.array([v.input_width for v in variables])
        self._start = GaussianStart.fit(_linear(first), observed, widths, first.counted, rng)
        varies = np.array([len(variable.centres) > 1 for variable in variables])
        self.apart = np.argwhere(np.triu(self._start.apart) * varies * varies[:, None]).tolist()
        self._begin(first, rng, resample=False)
        for sweeps in (_STAGES[0], 0):
            found = find_equations(
                first.table, variables, first.starts, hyperedges, follow_ups, rng
            )
            first.choose_models(found, rng)
            for _ in range(sweeps):
                first.sweep(rng)
        self._stages, self._pilots, self.unsettled = [1], list[_State](), list[int]()
        if not first.needs_no_start:
            self._settle(Traces.of(first, rng))

    @property
    def sweeps(self) -> int:
        return sum(self._stages)

    def draw(self, number: int) -> list[Array]:
        """Each variable's values with its gaps drawn. The chain itself stays as it is."""
        if number < len(self._pilots):
            return self._pilots[number].values
        return self._run(self._stages, self._state(number)).values

    def _state(self, number: int) -> _State:
        return _State(number, generator(self._seed, "chain", number))

    def _settle(self, traces: Traces) -> None:
        """Run the first draws until they settle, and keep the stages that they took."""
        self._stages, self._pilots = [], list(map(self._state, range(_PILOTS)))
        for sweeps in _STAGES:
            further = parallel_map(partial(self._run, [sweeps], traces=traces), self._pilots)
            self._pilots = list(track(further, "Settling", _PILOTS))
            self._stages.append(sweeps)
            history = np.array([own.history for own in self._pilots])
            if len(self._stages) > 1 and not traces.drifting(history, _TO_GO_ON):
                return
        self.unsettled = traces.drifting(history, _TO_WARN)

    def _run(self, stages: Sequence[int], state: _State, traces: Traces | None = None) -> _State:
        """Start a chain or take it further. Its first stage borrows the first chain's forests."""
        sampler, rng = self._first.copy(), state.rng
        known = dict(enumerate(state.values)) or self._given(state.number)
        for j, values in known.items():
            changed = values != sampler.values[j]
            sampler.set(j, changed, values[changed])
        is_new = not state.values and not sampler.needs_no_start
        if is_new:
            self._begin(sampler, rng)
        for stage, sweeps in enumerate(stages):
            if stage or not is_new:
                sampler.forget_forests()
            for _ in range(sweeps):
                sampler.sweep(rng)
                if traces is not None:
                    state.history.append(traces(sampler.table))
        return replace(state, values=sampler.values)

    def _begin(self, sampler: Sampler, rng: np.random.Generator, *, resample: bool = True) -> None:
        start, features = self._start, _linear(sampler)
        model = start.resampled(features, rng) if resample else start.model
        features = start.completed(model, features, rng)
        for j in sampler.open:
            variable = sampler.variables[j]
            gaps, drawn = variable.gaps, features[variable.gaps, model.block(j)]
            sampler.set(j, gaps, values := variable.nearest(drawn))
            if variable.is_skewed:
                # Until its first turn a skewed number keeps both scales as drawn, though no value
                # has them. A line in either then starts unflattened.
                low, high = variable.limits(gaps)
                free = (low < values) & (values < high)
                sampler.table[gaps[free], sampler.inputs[j]] = drawn[free]


def _linear(sampler: Sampler) -> Array:
    return np.hstack([sampler.table[:, own] for own in sampler.inputs])
