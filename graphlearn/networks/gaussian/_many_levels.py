"""Labels with more levels than features.

``fit`` tallies, over all the records, what the Gaussian leaves of a number or a small label at each
level. A read-out shrinks those means by their counts, and leaves a held-out record out of its own.
"""

from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array, cached, stored
from graphlearn.learners import Predictor
from graphlearn.networks.beliefs._belief import Evidence
from graphlearn.networks.beliefs._held_out import Estimate, TrainingSet
from graphlearn.networks.beliefs._linear_readouts import LinearMap
from graphlearn.networks.encoding._domain import MAX_LEVELS, Domain
from graphlearn.networks.encoding._schema import FeatureBatch, Schema
from graphlearn.networks.gaussian._hyperedges import ProductBlock, extended
from graphlearn.records import Chunks, Table, add, object_array
from graphlearn.relations import ObjectClass
from graphlearn.solvers.gaussian import BlockGaussian

# A label with more levels than its domain holds gets them from this many records.
_LEVEL_RECORDS = 2_000_000
# A label's effect is tallied for targets with at most this many features, in so many cells in all.
_TARGET_WIDTH, _TALLY_CELLS = 12, 2**24
# A label with fewer levels than these is served by the sample.
FEWEST_LEVELS = 200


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


def level_codes(source: ObjectClass, batch: FeatureBatch, index: int) -> Array:
    """Each record's level, or -1 if the batch does not show one."""
    assert source.known_levels is not None
    return np.where(
        batch.observed[:, index], batch.columns[index].index_in(source.known_levels), -1
    )


@cached
@dataclass
class LevelReadout(Predictor[Evidence]):
    """The ``effects`` ``(levels + 1, outputs)`` of the label at ``index``; the last is for none."""

    index: int
    source: ObjectClass
    effects: Array

    def __call__(self, inputs: Evidence) -> Array:
        return np.asarray(self.effects[level_codes(self.source, inputs.batch, self.index)])


@stored("level-tally")
@dataclass
class LevelTally:
    """What the Gaussian leaves of one target, at each level of one label.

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
        """The variance within levels over that between them, by the analysis of variance."""
        n, levels = self.counts.sum(), np.count_nonzero(self.counts)
        explained = np.sum(self.sums**2 / np.maximum(self.counts, 1)[:, None])
        within = (self.squares - explained) / max(n - levels, 1)
        between = (explained - levels * within) / max(n, 1)
        return float(np.clip(within / max(between, 1e-12), 1e-3, 1e6)) if n > levels else 1e6

    def estimate(self, training: TrainingSet, own: Array, weight: float) -> Estimate:
        """``own`` holds the residuals of the held-out questions' records."""
        source, ridge = training.schema.encoders[self.label].source, self.shrinkage()
        features = training.sample.block(self.target)[training.rows]
        slopes = LinearMap.fit(features @ self.decode, training.outputs).slopes
        effects = np.pad(self.sums / (self.counts + ridge)[:, None] @ slopes, [(0, 1), (0, 0)])
        codes = training.held_out.collect(lambda batch, _: level_codes(source, batch, self.label))
        others = (self.sums[codes] - own) / (np.maximum(self.counts[codes] - 1, 0) + ridge)[:, None]
        answers = others @ slopes * ((codes >= 0) & (self.counts[codes] > 1))[:, None]
        return Estimate(LevelReadout(self.label, source, effects), answers, weight)


def count_pairs(first: Array, second: Array, shape: tuple[int, int]) -> Any:
    both = (first >= 0) & (second >= 0)
    return scipy.sparse.csr_array((np.ones(both.sum()), (first[both], second[both])), shape=shape)


def many_levelled(schema: Schema) -> list[int]:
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
    """One pass, if some small class is related to a label of many levels."""
    # A product with the target in it would give its residual away.
    multiplied = {member for product in products for member in product.members}
    tallies, cells = [], 0
    for label in many_levelled(schema):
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
        labels = {tally.label for tally in tallies}
        codes = {
            label: level_codes(schema.encoders[label].source, batch, label) for label in labels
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
