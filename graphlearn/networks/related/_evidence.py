"""The evidence of related records: for the records of a call, and for hidden cells of the sample.

How far a fill can be trusted depends on its *support*: the weight, under each kernel, of the other
records that hold its class. The trials teach what error goes with what support.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from graphlearn.core import Array, cached_property, generator, parallel_map, track
from graphlearn.networks.beliefs import Cache, Trials
from graphlearn.networks.encoding import RelatedEvidence, Schema
from graphlearn.networks.related._hiding import (
    PASSES,
    like_absent_columns,
    like_any_gaps,
    like_real_gaps,
)
from graphlearn.networks.related._layout import Layout
from graphlearn.networks.related._model import RelatedRecords
from graphlearn.numerics.calibration import ScaleModel
from graphlearn.numerics.related import RecordKernel
from graphlearn.records import Column

# What a record's validation rows weigh, in each round.
_WEIGHTS = 0.6, 0.45, 0.25
# Cells that a question must not see are hidden in turns: as many as solve so many records in all,
# within a range. With more turns, each leaves out less beside a record's own cell.
_SOLVED_RECORDS, _TURNS = 30_000, (7, 31)
_FEWEST_CELLS = 5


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
        """The sample in every pass of three rounds. It calibrates the spreads on the way."""
        return self.cache.get("trials", self._trials)

    def _trials(self) -> Trials:
        related, rng = self.related, generator(self.seed, "hidden cells")
        values, observed = self.sample
        order, shape = related.layout.order(rng.random(len(values))), observed.shape
        rounds = np.empty((3, *shape), dtype=int)
        rounds[:2, order] = like_real_gaps(observed[order], rng), like_any_gaps(shape, rng)
        rounds[2] = like_absent_columns(shape)
        # A group or a time has no features, and is hidden only to be validated itself.
        rounds[:2, :, np.diff(related.features.bounds) == 0] = -1
        rounds = rounds[:, :, self._leaders]
        passes = [(r, k) for r in range(3) for k in range(PASSES) if (rounds[r] == k).any()]
        shown = np.array([rounds[r] != k for r, k in passes])
        kernels = related.kernels(related.layout)
        solved = parallel_map(
            lambda own: related.condition(kernels, values, observed & own, {}), shown
        )
        expected, shared = np.swapaxes(list(track(solved, "Hiding cells", len(shown))), 0, 1)
        spread, held = np.ones(shown.shape), observed & shown
        spreads: list[ScaleModel | None] = [None] * shape[1]
        for q in np.flatnonzero(observed.sum(axis=0) >= _FEWEST_CELLS).tolist():
            block, asked = related.features.block(q), observed[:, q] & ~shown[:, :, q]
            support = np.array([_support(kernels, own, q) for own in held])
            errors = np.linalg.norm(expected[:, :, block] - values[:, block], axis=2)[asked]
            size = np.linalg.norm(values[observed[:, q], block], axis=1).mean() or 1.0
            spreads[q] = scale = ScaleModel.fit(errors / size, support[asked])
            spread[:, :, q] = scale(support) ** 2
        related.spreads = spreads
        evidence = RelatedEvidence(
            *(part.reshape(-1, part.shape[2]) for part in (expected, shared, spread))
        )
        return Trials(shown, np.array([_WEIGHTS[r] for r, _ in passes]), evidence)


def _support(kernels: Sequence[RecordKernel], held: Array, index: int) -> Array:
    """The covariates of the error in one class, for records that hold a mask of the classes."""
    weights = np.hstack([kernel.times(held[:, [index]].astype(float)) for kernel in kernels])
    rest = held.mean(axis=1, keepdims=True)
    return np.hstack([np.log(weights.clip(0) + 0.05), 4 * weights / (1 + weights), 4 * rest])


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
        self.kernels = related.kernels(layout.take(self.order))
        # An odd number of turns falls in step with no daily cycle.
        self.turns = int(np.clip(_SOLVED_RECORDS // len(layout), *_TURNS)) | 1
        self.turn = np.arange(len(layout)) % self.turns
        self.spreads = relator.spreads
        self.known: dict[bytes, tuple[Array, Array]] = {}

    def given(self, shown: Array) -> RelatedEvidence:
        solved = self.relator.related.condition(self.kernels, self.values, shown, self.known)
        spread = np.ones(shown.shape)
        for q, scale in enumerate(self.spreads):
            if scale is not None and not shown[:, q].all():
                spread[:, q] = scale(_support(self.kernels, shown, q)) ** 2
        return RelatedEvidence(*solved, spread)
