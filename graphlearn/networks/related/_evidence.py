"""What the records of a call say of each other."""

from dataclasses import dataclass, field

import numpy as np

from graphlearn.core import Array, cached_property, generator, parallel_map, track
from graphlearn.networks.beliefs import Cache, Trials
from graphlearn.networks.encoding import RelatedEvidence, Schema
from graphlearn.networks.related._hiding import PASSES
from graphlearn.networks.related._layout import Layout
from graphlearn.networks.related._model import RelatedRecords
from graphlearn.networks.related._trials import run_trials, support, weights_on
from graphlearn.numerics.calibration import ScaleModel
from graphlearn.records import Column

# Cells that a question must not see are hidden in turns: as many as solve so many records in all,
# within a range. With more turns, each leaves out less beside a record's own cell.
_SOLVED_RECORDS, _TURNS = 30_000, (7, 31)


@dataclass
class Relator:
    """Gives records their evidence, by the ``related`` model of a network."""

    schema: Schema
    related: RelatedRecords
    seed: int
    cache: Cache = field(default_factory=Cache)

    @property
    def sample(self) -> tuple[Array, Array]:
        """The features of the related sample, and its mask."""
        related = self.related
        return self.cache.get("sample", lambda: related.features(self.schema, related.sample))

    @cached_property
    def _leaders(self) -> Array:
        """For each class, the one with which it is hidden: the first that shares a column."""
        classes = range(len(self.schema.encoders))
        first = np.array([np.argmin(self.schema.apart_from(index)) for index in classes])
        return np.asarray(first[first])

    @property
    def most_support(self) -> list[Array]:
        """For each class, the most weight that each probe has on it in a pass of the trials."""

        def find() -> list[Array]:
            probes = self.related.probes(self.related.layout)
            most = (weights_on(probes, held).max(axis=0) for held in self.sample[1].T)
            return [each * (1 - 1 / PASSES) for each in most]

        return self.cache.get("most support", find)

    def evidence(self, columns: list[Column], layout: Layout, hidden: Array) -> RelatedEvidence:
        """For each record, given all but its own cells of the classes in a mask."""
        call = _Call(self, columns, layout, hidden)
        hiding = (call.observed & hidden).any(axis=1)
        turns = np.unique(call.turn[hiding]).tolist()

        def without(turn: int) -> RelatedEvidence:
            return call.given(call.observed & ~((call.turn == turn)[:, None] & hidden))

        evidence = without(turns.pop() if hiding.all() else -1)
        found = track(parallel_map(without, turns), "Relating records", len(turns))
        for turn, other in zip(turns, found, strict=True):
            evidence.put(hiding & (call.turn == turn), other)
        return evidence.take(np.argsort(call.order))

    def left_out(
        self, columns: list[Column], layout: Layout, ignored: Array | bool = False
    ) -> RelatedEvidence:
        """For every cell at once: its expectation and spread, given the other cells.

        A mask ``(n, classes)`` of ``ignored`` cells are no evidence for any.
        """
        call, features = _Call(self, columns, layout, None), self.related.features
        dealt = (call.turn[:, None] + 2 * self._leaders) % call.turns
        trusted = call.observed & ~np.broadcast_to(ignored, dealt.shape)[call.order]
        evidence = RelatedEvidence(0 * call.values, 0 * call.values, np.ones(dealt.shape))
        found = parallel_map(lambda turn: call.given(trusted & (dealt != turn)), range(call.turns))
        for turn, other in enumerate(track(found, "Relating records", call.turns)):
            own = features.spread_out(dealt == turn)
            evidence.expected[own], evidence.shared[own] = other.expected[own], other.shared[own]
            evidence.spread[dealt == turn] = other.spread[dealt == turn]
        return evidence.take(np.argsort(call.order))

    @property
    def spreads(self) -> list[ScaleModel | None]:
        if self.related.spreads is None:
            self.trials  # noqa: B018
        assert self.related.spreads is not None
        return self.related.spreads

    @property
    def trials(self) -> Trials:
        """They calibrate the spreads on the way."""
        return self.cache.get("trials", self._trials)

    def _trials(self) -> Trials:
        trials, self.related.spreads = run_trials(
            self.related, *self.sample, self._leaders, self.seed
        )
        return trials


class _Call:
    """The records of a call, in an order that does not depend on the one in which they came."""

    def __init__(
        self, relator: Relator, columns: list[Column], layout: Layout, hidden: Array | None
    ) -> None:
        self.relator, related = relator, relator.related
        values, observed = related.features(relator.schema, columns)
        mix = np.sqrt(np.arange(2, values.shape[1] + 2))
        mix = mix if hidden is None else mix * ~related.features.spread_out(hidden)
        self.order = layout.order((values @ mix).round(6) * 997 % 1)
        self.values, self.observed = values[self.order], observed[self.order]
        self.probes = related.probes(layout.take(self.order))
        self.kernels = self.probes[: len(related.ways)]
        self.turns = int(np.clip(_SOLVED_RECORDS // len(layout), *_TURNS))
        # Neighbours take different turns, and a random shift keeps those out of step with cycles.
        places, rng = np.arange(len(layout)), generator(relator.seed, "turns")
        shifts = rng.integers(self.turns, size=len(layout) // self.turns + 1)
        self.turn = (places + shifts[places // self.turns]) % self.turns
        self.spreads, self.most = relator.spreads, relator.most_support
        self.known: dict[bytes, tuple[Array, Array]] = {}

    def given(self, shown: Array) -> RelatedEvidence:
        solved = self.relator.related.condition(self.kernels, self.values, shown, self.known)
        spread = np.ones(shown.shape)
        for q, scale in enumerate(self.spreads):
            if scale is not None and not shown[:, q].all():
                spread[:, q] = scale(support(self.probes, shown, q, self.most[q])) ** 2
        return RelatedEvidence(*solved, spread)
