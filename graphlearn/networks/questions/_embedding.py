"""One space for all records: regularised canonical correlation of any number of classes.

With Σ the covariance of all the classes' features, and B its blocks within classes, an axis v is a
solution of

    (Σ − B + εB) v = λ (B + κI) v

So axes come in order of the covariance between classes along them, and what a class has to itself
follows in order of its variance. A missing class stands at its expectation given the others.
The part that related records share counts as one more class.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg

from graphlearn.core import Array, cached, generator, parallel_map
from graphlearn.features import Encoder, FeatureMap, blaming, fit_feature_map
from graphlearn.networks.beliefs import SampledModel, each_block
from graphlearn.networks.encoding import FeatureBatch, Schema
from graphlearn.networks.related import RelatedModel
from graphlearn.numerics.gaussian import BlockGaussian, Structure
from graphlearn.records import Column, Table

MAX_DIMENSIONS = 256
# Each class has a feature at least, and their covariance then takes half a gigabyte.
_MOST_CLASSES = 8000
# The most features of one class, and of all together: that many are decomposed in a second.
_RANK, _FEATURES = 128, 1024
# κ and ε, for classes of unit variance.
_RIDGE, _OWN_SHARE = 0.1, 0.1


def _plain_map(encoder: Encoder, column: Column, rank: int, seed: int) -> FeatureMap:
    """A class's principal components, with a total variance of 1.

    A network's own features may be whitened, which makes the faintest as loud as the strongest.
    """
    objects, codes = encoder.distinct(column)
    counts = np.bincount(codes[codes >= 0], minlength=len(objects)).astype(float)
    if not encoder.width or not counts.any():
        return encoder.map.scaled(0.0)
    with blaming(encoder.source):
        mapped = fit_feature_map(
            encoder.map.kernel,
            objects[counts > 0],
            counts[counts > 0],
            max_rank=min(rank, encoder.width),
            centre=True,
            rng=generator(seed, "features"),
        )
    return mapped.scaled(1 / np.sqrt(float(mapped.variances.sum()) or 1.0))


def _with_maps(schema: Schema, maps: list[FeatureMap]) -> Schema:
    pairs = zip(schema.encoders, maps, strict=True)
    return replace(schema, encoders=[replace(encoder, map=mapped) for encoder, mapped in pairs])


def _with_shared(batch: FeatureBatch, unit: float) -> tuple[Array, Array, Array]:
    """The features, the mask and the bounds, with any shared part as a last class."""
    if batch.related is None:
        return batch.features, batch.observed, batch.bounds
    features = np.hstack([batch.features, batch.related.shared / unit])
    observed = np.column_stack([batch.observed, batch.related.shared.any(axis=1)])
    return features, observed, np.append(batch.bounds, features.shape[1])


def _shared_axes(gaussian: BlockGaussian) -> Array:
    size, covariance = len(gaussian.mean), gaussian.covariance
    owner = np.repeat(np.arange(len(gaussian.bounds) - 1), np.diff(gaussian.bounds))
    within = covariance * (owner[:, None] == owner)
    axes = scipy.linalg.eigh(
        covariance - (1 - _OWN_SHARE) * within,
        within + _RIDGE * np.eye(size),
        subset_by_index=[max(size - MAX_DIMENSIONS, 0), size - 1],
    )[1][:, ::-1]
    # An eigenvector's sign is arbitrary, and rounding error must not choose it.
    return np.ascontiguousarray(axes * np.sign(np.sqrt(np.arange(1, size + 1)) @ axes**3))


@cached
@dataclass
class RecordEmbedding:
    """Records to points. It is fitted on the network's sample, whatever the network.

    Attributes
    ----------
    maps : list of FeatureMap
        One for each class.
    gaussian : BlockGaussian or None
        Of their features; None if no class varies.
    axes : (features, dimensions)
    unit : float
        The root of the total variance of any shared part.
    """

    maps: list[FeatureMap]
    gaussian: BlockGaussian | None
    axes: Array
    unit: float = 1.0

    @classmethod
    def fit(cls, network: SampledModel) -> "RecordEmbedding":
        classes = list(zip(network.schema.encoders, network.sample, strict=True))
        if len(classes) > _MOST_CLASSES:
            raise ValueError(
                f"embed takes at most {_MOST_CLASSES:,} classes, and this network has "
                f"{len(classes):,}. Gather columns into vector classes in a graph."
            )
        seed, rank = network.seed, int(np.clip(_FEATURES // len(classes), 1, _RANK))
        maps = list(parallel_map(lambda each: _plain_map(*each, rank, seed), classes))
        batch = _with_maps(network.schema, maps).encode_columns(network.sample)
        if not batch.features.any():
            return cls(maps, None, np.zeros((0, 0)))
        unit = 1.0
        if isinstance(network.model, RelatedModel):
            relator, none = network.model.relator, np.zeros(len(maps), dtype=bool)
            batch.related = relator.evidence(network.sample, relator.related.layout, none)
            unit = float(np.sqrt(batch.related.shared.var(axis=0).sum())) or 1.0
        features, observed, bounds = _with_shared(batch, unit)
        structure = Structure(bounds, np.ones((observed.shape[1],) * 2, dtype=bool))
        ridge, start = structure.tune(features, observed, len(maps), generator(seed, "ridge"))
        steps = structure.affordable_steps(observed)
        gaussian = structure.fit(features, observed, ridge, steps, start)
        return cls(maps, gaussian, _shared_axes(gaussian), unit)

    def __call__(self, schema: Schema, table: Table, dimensions: int) -> Array:
        schema, axes = _with_maps(schema, self.maps), self.axes[:, :dimensions]

        def place(block: Table) -> Array:
            batch, points = schema.encode(block), np.zeros((len(block), dimensions))
            if self.gaussian is not None:
                expected = self.gaussian.condition(*_with_shared(batch, self.unit)[:2]).filled
                points[:, : axes.shape[1]] = (expected - self.gaussian.mean) @ axes
            return points

        return np.asarray(each_block(schema.blocks(table), place))
