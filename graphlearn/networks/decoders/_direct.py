"""The direct score: a kernel between a record's object of one class and a candidate of another.

A model must learn from scratch that a word in a title goes with the same word in a description.
A kernel that takes the objects of both classes knows that already.

Some candidates, the *hubs*, resemble many records, and would win them all. So each loses a share of
its mean kernel with the training records that are nearest to it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, cached
from graphlearn.features import Encoder, blaming
from graphlearn.kernels import Spectrum, Text
from graphlearn.kernels.protocol import acts_as
from graphlearn.networks.beliefs import Target
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.relations import ObjectClass

# A kernel is tried on so many objects of each class.
_TRIED = 8
# Hubness is measured on the nearest few of so many records, and this share of it is taken away.
_NEAREST, _REFERENCES, _HUB_SHARE = 10, 1500, 0.6


def completed(encoder: Encoder, objects: Array) -> Array:
    """Objects as a class's kernel takes them: with any gaps inside vectors filled."""
    return objects if encoder.completion is None else encoder.completion(objects)


def _sampled(target: Target, index: int, most: int) -> Array:
    """A class's objects in records from all over the sample."""
    encoder, column = target.schema.encoders[index], target.network.sample[index]
    rows = np.flatnonzero(
        column.observed if column.codes is None else encoder.distinct(column)[1] >= 0
    )
    return completed(encoder, column.take(rows[:: -(-len(rows) // most)]).objects())


def _may_take(own: ObjectClass, other: ObjectClass) -> bool:
    """Whether a class's kernel is the other's too, or reads any text."""
    if "number" in (own.kind, other.kind):
        return False
    if own.dtypes[0] == other.dtypes[0] == "text" and acts_as(own.kernel, Spectrum, Text):
        return True
    return own.width == other.width and repr(own.kernel) == repr(other.kernel)


@cached
@dataclass
class DirectKernel:
    """The kernel of the class ``owner``, between the class ``neighbour`` and the target."""

    neighbour: int
    owner: int

    @classmethod
    def all_of(cls, target: Target, neighbours: list[int]) -> list["DirectKernel"]:
        """Each class has fitted its kernel to its own objects, so either may be the better."""
        encoders, found = target.schema.encoders, []
        for neighbour in neighbours:
            for owner, other in ((neighbour, target.index), (target.index, neighbour)):
                if _may_take(source := encoders[owner].source, encoders[other].source):
                    try:
                        source.kernel(
                            *(_sampled(target, q, _TRIED) for q in (neighbour, target.index))
                        )
                    except ValueError:  # Its fit has tied it to objects of another form.
                        continue
                    found.append(cls(neighbour, owner))
        return found

    def handicaps(self, target: Target, candidates: Array) -> Array:
        """What each of some `completed` candidates loses for being a hub."""
        source = target.schema.encoders[self.owner].source
        with blaming(source):
            values = source.kernel(_sampled(target, self.neighbour, _REFERENCES), candidates)
        count = min(_NEAREST, len(values))
        return np.asarray(_HUB_SHARE * np.partition(values, -count, axis=0)[-count:].mean(axis=0))

    def scorer(self, target: Target, batch: FeatureBatch) -> Callable[[Array, Array], Array]:
        """A function from candidates and their handicaps to scores; 0 without the neighbour."""
        encoders, held = target.schema.encoders, batch.observed[:, self.neighbour]
        source, column = encoders[self.owner].source, batch.columns[self.neighbour].take(held)
        own = completed(encoders[self.neighbour], column.objects()) if held.any() else None

        def score(candidates: Array, handicaps: Array) -> Array:
            scores = np.zeros((len(batch), len(candidates)))
            if own is not None:
                with blaming(source):
                    scores[held] = source.kernel(own, candidates) - handicaps
            return scores

        return score
