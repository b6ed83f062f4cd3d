"""Two labels with very many levels, such as users and films: which levels go together.

``fit`` counts how often each pair of levels meets in all the records. The read-outs are made from
the counts on first use, and the held-out questions are answered without their own records.
"""

from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array, cached, stored
from graphlearn.learners import Predictor
from graphlearn.networks.beliefs._belief import Evidence
from graphlearn.networks.beliefs._held_out import Estimate, TrainingSet
from graphlearn.networks.encoding._schema import Schema
from graphlearn.networks.gaussian._many_levels import (
    FEWEST_LEVELS,
    count_pairs,
    level_codes,
    level_count,
    many_levelled,
)
from graphlearn.records import Chunks, Table
from graphlearn.relations import ObjectClass
from graphlearn.solvers.pairs import Affinities


@cached
@dataclass
class MeetingReadout(Predictor[Evidence]):
    """The log lift of each of a target's levels, given the level of the label at ``index``.

    It comes from the ``affinities`` or, if there are none, from the pair's own ``lifts``.
    """

    index: int
    source: ObjectClass
    affinities: Affinities | None
    lifts: Any = None

    def __call__(self, inputs: Evidence) -> Array:
        codes = level_codes(self.source, inputs.batch, self.index)
        if self.affinities is None:
            logs = np.log1p(self.lifts[codes.clip(min=0)].toarray())
        else:
            logs = self.affinities.log_lifts(codes)
        return np.asarray(logs * (codes >= 0)[:, None])


@stored("meetings")
@dataclass
class Meetings:
    """Sparse ``counts`` of the records that hold each pair of levels of two ``labels``."""

    labels: tuple[int, int]
    counts: Any

    def estimates(self, training: TrainingSet) -> list[Estimate]:
        schema, target, rng = training.schema, training.target, training.rng
        other, counts = self.labels[0], self.counts
        if other == target:
            other, counts = self.labels[1], counts.T
        source, own = schema.encoders[other].source, schema.encoders[target].source
        assert own.known_levels is not None
        ranked = schema.level_column(target).index_in(own.known_levels)
        asked = training.sample.take(np.unique(training.held_out.rows))
        held = count_pairs(
            level_codes(source, asked, other), level_codes(own, asked, target), counts.shape
        )
        counts, kept = (scipy.sparse.csr_array(c)[:, ranked] for c in (counts, counts - held))
        kept.data = kept.data.clip(min=0)
        trial = Affinities.tuned(kept, rng)
        final = Affinities.fit(counts, trial.left.shape[1], trial.floor, rng)
        estimates = []
        for parts in [((trial,), (final,)), ((None, _lifts(kept)), (None, _lifts(counts)))]:
            without, whole = (MeetingReadout(other, source, *part) for part in parts)
            estimates.append(Estimate(whole, training.held_out.answers_of(without), 0.5))
        return estimates


def _lifts(counts: Any) -> Any:
    """Each pair's count over one record's share of its column."""
    totals = counts.sum(axis=0) + 1
    return scipy.sparse.csr_array(counts @ scipy.sparse.diags_array(totals.sum() / totals))


def count_meetings(chunks: Chunks, schema: Schema, linked: Array) -> list[Meetings]:
    """One pass, if a label of many levels is related to another large one."""
    many = many_levelled(schema)
    large = [i for i in range(len(schema.encoders)) if level_count(schema, i) >= FEWEST_LEVELS]
    pairs = [
        (a, b)
        for a, b in combinations(large, 2)
        if (a in many or b in many) and linked[a, b] and schema.apart_from(a)[b]
    ]
    if not pairs:
        return []
    return list(
        map(Meetings, pairs, chunks.total(partial(_count, schema, pairs), "Counting pairs"))
    )


def _count(schema: Schema, pairs: list[tuple[int, int]], table: Table) -> tuple[Any, ...]:
    encoders = {index: schema.encoders[index] for pair in pairs for index in pair}
    codes = {index: e.distinct(e.source.read(table))[1] for index, e in encoders.items()}
    return tuple(
        count_pairs(codes[a], codes[b], (level_count(schema, a), level_count(schema, b)))
        for a, b in pairs
    )
