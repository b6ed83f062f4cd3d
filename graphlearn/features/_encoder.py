"""The encoder of one class: from its column of objects to their features."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlearn.core import (
    Array,
    check_number,
    generator,
    listing,
    message_of,
    stored,
    subsample,
    warn,
)
from graphlearn.features._completion import VectorCompletion
from graphlearn.features._maps import FeatureMap, fit_feature_map
from graphlearn.kernels.protocol import check_fitted_kernel, fit_kernel, foreign, is_users
from graphlearn.records import Column
from graphlearn.relations import ObjectClass

_CHECKED_OBJECTS = 24


@contextmanager
def blaming(source: ObjectClass) -> Iterator[None]:
    """Add the class's name to a ``ValueError`` that its kernel raises."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"class {source.name!r}: " + message_of(error)) from error


@stored("encoder", of="source", features="map")
@dataclass
class Encoder:
    """From a class's cells to its features.

    Attributes
    ----------
    source : ObjectClass
        With its fitted kernel.
    completion : VectorCompletion or None
        Fills the gaps inside its vectors, if it has vectors.
    map : FeatureMap
    """

    source: ObjectClass
    completion: VectorCompletion | None
    map: FeatureMap

    @property
    def width(self) -> int:
        return self.map.width

    def distinct(self, column: Column) -> tuple[Array, Array]:
        """Objects as the kernel takes them, and each row's index among them.

        The index is -1 for a missing object, and for a level or an alphabet that training did not
        show.
        """
        if not self.source.seen:
            return np.zeros(0), np.full(len(column), -1)
        if (levels := self.source.known_levels) is not None:
            return levels, column.index_in(levels)
        if column.codes is not None:
            objects, codes = column.distinct()
            if (strange := foreign(self.map.kernel, objects)) is None or not strange.any():
                return objects, codes
            places = np.where(strange, -1, np.cumsum(~strange) - 1)
            return objects[~strange], np.append(places, -1)[codes]
        objects = column.objects()
        codes = np.where(column.observed, np.cumsum(column.observed) - 1, -1)
        return objects if self.completion is None else self.completion(objects), codes

    def encode(self, column: Column) -> tuple[Array, Array]:
        """Features ``(n, width)``, zero where the object is missing, and the mask of the rest."""
        objects, codes = self.distinct(column)
        if len(objects) > len(codes):
            # A label may have far more levels than a block has rows.
            used = np.unique(codes[codes >= 0])
            objects, codes = objects[used], np.where(codes >= 0, np.searchsorted(used, codes), -1)
        table = np.zeros((len(objects) + 1, self.width))
        with blaming(self.source):
            table[:-1] = self.map(objects)
        return table[codes], codes >= 0


def check_max_rank(max_rank: Any) -> None:
    check_number("max_rank", max_rank, least=1, whole=True, also=["auto", None])


def fit_encoder(
    source: ObjectClass,
    column: Column,
    *,
    max_rank: int | None,
    seed: int,
    weight: Array | None = None,
    centre: bool = True,
) -> Encoder:
    """Fit the class's kernel, in place, to its column, and find at most ``max_rank`` features."""
    kernel = source.kernel
    if weight is not None:
        column, weight = column.take(weight > 0), weight[weight > 0]
    if not column.observed.any():
        source.seen = False
        none = np.zeros(0)
        return Encoder(
            source, None, FeatureMap(kernel, None, np.zeros((0, 0)), none, none, none, 1.0)
        )
    objects, codes = column.distinct()
    completion = None
    if column.is_vectors:
        completion = VectorCompletion.fit(objects)
        objects = completion(objects)
    codes = codes[column.observed]
    weight = None if weight is None else weight[column.observed]
    rng = generator(seed, "features")
    with blaming(source):
        fit_kernel(kernel, objects if column.is_vectors else objects[codes], weight)
        if is_users(kernel):
            check_fitted_kernel(kernel, objects[subsample(len(objects), _CHECKED_OBJECTS, rng)])
        totals = np.bincount(codes, weight).astype(float)
        mapped = fit_feature_map(kernel, objects, totals, max_rank=max_rank, centre=centre, rng=rng)
    return Encoder(source, completion, mapped)


def warn_of_empty(classes: Iterable[ObjectClass]) -> None:
    """One warning for all the classes that training did not show."""
    if empty := [source.name for source in classes if not source.seen]:
        warn(f"{listing(empty, 50)}: wholly missing in training, and so of no use to the model.")
