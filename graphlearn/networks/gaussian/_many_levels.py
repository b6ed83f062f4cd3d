"""Labels with more levels than features, such as users and films.

The sample holds too few records of each level, so ``fit`` takes two kinds of total over all the
records, for the base learners of `graphlearn.learners.levels`: the Gaussian's residuals of a number
or a small label, summed by level; and the co-occurrence counts of two such labels.
"""

from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array, stored
from graphlearn.learners.levels import Cooccurrence, Label, LevelMeans, count_pairs
from graphlearn.networks.beliefs import Estimate, LinearMap, TrainingSet
from graphlearn.networks.encoding import MAX_LEVELS, Domain, FeatureBatch, Schema
from graphlearn.networks.gaussian._hyperedges import ProductBlock, extended
from graphlearn.numerics.gaussian import BlockGaussian
from graphlearn.records import Chunks, Table, add, object_array
from graphlearn.relations import ObjectClass

# A label with more levels than its domain holds gets them from this many records.
_LEVEL_RECORDS = 2_000_000
# A label's effect is tallied for targets with at most this many features, in so many cells in all.
_TARGET_WIDTH, _TALLY_CELLS = 12, 2**24
# A label with fewer levels than these is served by the sample.
FEWEST_LEVELS = 200
# The default weight in the blend of log P(a, b) / P(a) P(b): under 1, as the Gaussian knows a part.
_LIFT_WEIGHT = 0.75


def with_all_levels(chunks: Chunks, source: ObjectClass, domain: Domain, seed: int) -> Domain:
    """A label's domain, with the levels that it left out if levels repeat."""
    if len(domain.values) < MAX_LEVELS or np.median(domain.counts) < 2:
        return domain
    levels, codes = source.read(chunks.sample(source.columns, _LEVEL_RECORDS, seed)[0]).distinct()
    known = set(domain.values)
    rest = np.array([level not in known for level in levels.tolist()])
    counts = np.bincount(codes[codes >= 0])[rest].clip(max=domain.counts.min())
    values = object_array([*domain.values, *levels[rest].tolist()])
    return Domain(domain.held, values, np.append(domain.counts, counts))


def _label(schema: Schema, index: int) -> Label:
    levels = schema.encoders[index].source.known_levels
    assert levels is not None
    return Label(index, levels)


@stored("level-tally")
@dataclass
class LevelTally:
    """The Gaussian's residuals of one target, summed at each level of one label.

    Attributes
    ----------
    label, target : int
    residual : (all features, width)
        From centred, filled features to the target's residuals given all the other classes.
    decode : (target's features, width)
        From the target's features to the same scale.
    counts : (levels,)
    sums : (levels, width)
    squares : float
    """

    label: int
    target: int
    residual: Array
    decode: Array
    counts: Array
    sums: Array
    squares: float

    def shrinkage(self) -> float:
        """The prior precision of a level's effect, in records.

        It is the variance within levels over that between them, by the analysis of variance.
        """
        n, levels = self.counts.sum(), np.count_nonzero(self.counts)
        explained = np.sum(self.sums**2 / np.maximum(self.counts, 1)[:, None])
        within = (self.squares - explained) / max(n - levels, 1)
        between = (explained - levels * within) / max(n, 1)
        return float(np.clip(within / max(between, 1e-12), 1e-3, 1e6)) if n > levels else 1e6

    def estimates(self, training: TrainingSet, centred: Array, weight: float) -> list[Estimate]:
        """``centred`` holds the `centred_fills` of the training rows."""
        features = training.sample.block(self.target)[training.rows]
        slopes = LinearMap.fit(features @ self.decode, training.outputs).slopes
        label = _label(training.schema, self.label)
        learner = LevelMeans(label, self.counts, self.sums @ slopes, self.shrinkage())
        return replace(training, outputs=centred @ self.residual @ slopes).learn(learner, weight)


@stored("meetings")
@dataclass
class CooccurrenceCounts:
    """Sparse ``counts`` of the records that hold each pair of levels of two ``labels``."""

    labels: tuple[int, int]
    counts: Any

    def estimates(self, training: TrainingSet) -> list[Estimate]:
        schema, target = training.schema, training.target
        other, counts = self.labels[0], self.counts
        if other == target:
            other, counts = self.labels[1], counts.T
        outputs = schema.level_column(target).index_in(_label(schema, target).levels)
        label, counts = _label(schema, other), scipy.sparse.csr_array(counts)[:, outputs]
        learners = [Cooccurrence(label, counts, regressed) for regressed in (True, False)]
        return [e for each in learners for e in training.learn(each, _LIFT_WEIGHT, marked=True)]


def high_cardinality_labels(schema: Schema) -> list[int]:
    """The labels that have more repeated levels than features."""
    return [
        index
        for index, (encoder, domain) in enumerate(zip(schema.encoders, schema.domains, strict=True))
        if encoder.source.known_levels is not None
        and encoder.map.kept < 1
        and np.count_nonzero(domain.counts > 1) > max(encoder.width + 1, FEWEST_LEVELS)
    ]


def level_count(schema: Schema, index: int) -> int:
    levels = schema.encoders[index].source.known_levels
    return 0 if levels is None or not schema.encoders[index].width else len(levels)


def tally_levels(
    chunks: Chunks,
    schema: Schema,
    sample: FeatureBatch,
    gaussian: BlockGaussian,
    linked: Array,
    products: list[ProductBlock],
) -> list[LevelTally]:
    """The tallies of each narrow class that is related to a label of many levels, in one pass."""
    # A product with the target in it would give its residual away.
    multiplied = {member for product in products for member in product.members}
    tallies, cells = [], 0
    for label in high_cardinality_labels(schema):
        for target, encoder in enumerate(schema.encoders):
            plain = (
                encoder.source.kind in ("number", "label") and 0 < encoder.width <= _TARGET_WIDTH
            )
            related = linked[label, target] and schema.apart_from(target)[label]
            if not plain or not related or target in multiplied:
                continue
            own, decode = gaussian.block(target), np.eye(encoder.width)
            if encoder.source.kind == "number":
                held = sample.observed[:, target]
                values = sample.columns[target].values[held, None]
                decode = LinearMap.fit(
                    sample.block(target)[held], values / (values.std() or 1.0)
                ).slopes
            if (cells := cells + level_count(schema, label) * decode.shape[1]) <= _TALLY_CELLS:
                residual = np.linalg.solve(gaussian.precision[own, own], gaussian.precision[own]).T
                none = np.zeros(0)
                tallies.append(LevelTally(label, target, residual @ decode, decode, none, none, 0))
    if tallies:
        count = partial(_tally, schema, gaussian, products, tallies)
        for tally, totals in zip(tallies, chunks.total(count, "Tallying levels"), strict=True):
            tally.counts, tally.sums, tally.squares = totals
    return tallies


def centred_fills(
    gaussian: BlockGaussian, products: list[ProductBlock], batch: FeatureBatch
) -> Array:
    """A batch's features less their means, with each gap at its conditional expectation."""
    return np.asarray(gaussian.condition(*extended(batch, products)).filled - gaussian.mean)


def _tally(
    schema: Schema,
    gaussian: BlockGaussian,
    products: list[ProductBlock],
    tallies: list[LevelTally],
    table: Table,
) -> tuple[Any, ...]:
    def of(batch: FeatureBatch) -> tuple[Any, ...]:
        centred, totals = centred_fills(gaussian, products, batch), []
        codes = {
            label: batch.columns[label].index_in(_label(schema, label).levels)
            for label in {tally.label for tally in tallies}
        }
        for tally in tallies:
            rows = np.where(batch.observed[:, tally.target], np.arange(len(batch)), -1)
            held = count_pairs(
                codes[tally.label], rows, (level_count(schema, tally.label), len(batch))
            )
            residuals = centred @ tally.residual
            totals.append((held.sum(axis=1), held @ residuals, float(np.sum(held @ residuals**2))))
        return tuple(totals)

    return tuple(reduce(add, (of(schema.encode(block)) for block in schema.blocks(table))))


def count_cooccurrences(chunks: Chunks, schema: Schema, linked: Array) -> list[CooccurrenceCounts]:
    """The counts for each label of many levels and each related large label, in one pass."""
    many = high_cardinality_labels(schema)
    large = [i for i in range(len(schema.encoders)) if level_count(schema, i) >= FEWEST_LEVELS]
    pairs = [
        (a, b)
        for a, b in combinations(large, 2)
        if (a in many or b in many) and linked[a, b] and schema.apart_from(a)[b]
    ]
    counts = chunks.total(partial(_count, schema, pairs), "Counting pairs") if pairs else ()
    return list(map(CooccurrenceCounts, pairs, counts))


def _count(schema: Schema, pairs: list[tuple[int, int]], table: Table) -> tuple[Any, ...]:
    encoders = {index: schema.encoders[index] for pair in pairs for index in pair}
    codes = {index: e.distinct(e.source.read(table))[1] for index, e in encoders.items()}
    return tuple(
        count_pairs(codes[a], codes[b], (level_count(schema, a), level_count(schema, b)))
        for a, b in pairs
    )
