"""A class in a stream: raw features with running moments, which follow the stream as it changes.

The perceptron's sums are kept over [1, φ], with φ the raw features. Centring and whitening are
then a linear map that can be redone at any time, and so is a change to better raw features.

When a class gains a level, is still young or has drifted, its features are refitted on the
reservoir, and the sums are carried over by regressing the new features on the old. Hashed
features need no fit, and so stay as they are.
"""

import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.linalg

from graphlearn.core import Array, generator, stored
from graphlearn.features import (
    Encoder,
    Hashed,
    fit_feature_map,
    has_sparse_features,
    hashing_encoder,
    is_hashed,
)
from graphlearn.features.vector_bins import LONGEST_BINNED
from graphlearn.networks.encoding import Domain, Ranks, column_of_levels, fit_class
from graphlearn.networks.margin._base import WHITENING_RIDGE
from graphlearn.records import Column, Table
from graphlearn.relations import Node, ObjectClass, resolve_class

# Features fitted on fewer objects than this are refitted as more arrive.
_SETTLED = 2000
_GROWTH = 1.25
# So many numbers, or vectors of at most so many coordinates, are fitted on a thinner sample.
_MANY, _SHORT = 50_000, 16
# A squared shift of the mean, in units of the variance, that calls for new features.
_DRIFT = 0.01
# A text's own words vote on labels and numbers. Its hash serves the rest, at a cost in width².
_HASHED_WIDTH = 128
# The objects from which a hashed class learns its alphabet, and those that give its moments.
_SPELLED, _MEASURED = 128, 2000


@dataclass(frozen=True)
class FeatureSettings:
    """How raw features are made."""

    max_rank: int | str | None
    scaled: bool
    seed: int

    def fit(self, source: ObjectClass, column: Column, domain: Domain, rank: int | None) -> Encoder:
        if rank is not None and is_hashed(source):
            objects = column.distinct()[0]
            some = objects[:: len(objects) // _SPELLED + 1]
            return hashing_encoder(source, some, _HASHED_WIDTH if self.max_rank == "auto" else rank)
        fit = partial(
            fit_class, source, domain=domain, rank=rank, centre=self.scaled, seed=self.seed
        )
        is_short = source.kind == "number" or 0 < source.width <= _SHORT
        if not is_short or rank is None or domain.held <= _MANY:
            return fit(column)
        # In so few dimensions, a thinner sample is as good.
        column = column.take(np.flatnonzero(column.observed))
        encoder = fit(column := column.take(slice(None, None, max(1, len(column) // 1000))))
        if self.max_rank != "auto" or source.width <= LONGEST_BINNED or not encoder.width:
            return encoder
        # Without bins, every record pays for every landmark.
        vectors, rng = encoder.distinct(column)[0], generator(self.seed, "features")
        mapped = fit_feature_map(
            source.kernel,
            vectors,
            np.ones(len(vectors)),
            max_rank=rank,
            centre=self.scaled,
            rng=rng,
            landmarks=rank,
        )
        return replace(encoder, map=mapped)


def with_constant(features: Array) -> Array:
    return np.column_stack([np.ones(len(features)), features])


def _raw(encoder: Encoder, column: Column) -> Array:
    """[1, φ] for every row; an object that the encoder does not know has φ = 0."""
    return with_constant(encoder.encode(column)[0])


@stored("stream-class")
@dataclass
class RunningFeatures:
    """One class of a stream.

    Attributes
    ----------
    encoder : Encoder
        Gives the raw features φ.
    domain : Domain
    moments : (1 + width, 1 + width)
        Σ [1, φ][1, φ]ᵀ over the objects so far.
    reviewed : int
        The number of objects at which it was last asked whether the features need refitting.
    """

    encoder: Encoder
    domain: Domain
    moments: Array
    reviewed: int

    @classmethod
    def from_sample(cls, encoder: Encoder, domain: Domain, column: Column) -> "RunningFeatures":
        """A class whose moments are estimated from a sample of its objects."""
        if has_sparse_features(encoder):
            held = np.flatnonzero(column.observed)
            some = column.take(held[:: len(held) // _MEASURED + 1])
            column, weight = _examples(encoder.source, domain, some)
            raw = _raw(encoder, column)
            return cls(encoder, domain, raw.T * weight @ raw, domain.held)
        moments = np.diag(np.append(1.0, encoder.map.variances))
        moments[0, 1:] = moments[1:, 0] = encoder.map.mean
        return cls(encoder, domain, domain.held * moments, domain.held)

    def whitening(self, scaled: bool) -> Array:
        """T such that [1, φ] @ T are the features that `MarginNetwork` would use, up to rotation.

        It is triangular, so its leading outputs need only the leading raw features.
        """
        count, width = self.moments[0, 0], len(self.moments) - 1
        if not scaled:
            return np.eye(width + 1)[:, 1:]
        mean = self.moments[0, 1:] / max(count, 1)
        covariance = self.moments[1:, 1:] / max(count, 1) - np.outer(mean, mean)
        if (total := np.trace(covariance)) <= 1e-12 * (mean @ mean):
            return np.zeros((width + 1, 0))
        factor = np.linalg.cholesky(covariance + WHITENING_RIDGE * total * np.eye(width))
        white = scipy.linalg.lapack.dtrtri(factor, lower=True)[0].T
        white /= np.sqrt(np.sum(white * (covariance @ white)))
        return np.vstack([-mean @ white, white])

    def whitened(self, whitening: Array, sample: Table) -> Encoder:
        """The encoder of a frozen network. A hashed class's kernel learns from the ``sample``."""
        encoder, width = self.encoder, whitening.shape[1]
        if has_sparse_features(encoder) and (column := encoder.source.read(sample)).observed.any():
            source = replace(encoder.source, kernel=copy.deepcopy(encoder.source.kernel))
            encoder = hashing_encoder(source, column.objects(), encoder.width)
        raw = encoder.map
        mapped = replace(
            raw,
            projection=raw.projection @ whitening[1:],
            offset=raw.offset @ whitening[1:] - whitening[0],
            variances=np.full(width, 1 / max(width, 1)),
            mean=np.zeros(width),
        )
        return replace(encoder, map=mapped)

    def after(
        self,
        node: Node,
        domain: Domain,
        *,
        batch: Table,
        before: Table,
        sample: Table,
        settings: FeatureSettings,
        ranks: Ranks,
    ) -> tuple["RunningFeatures", Array | None]:
        """The class ready for a batch, and the map from its old [1, φ] to the new if they differ.

        ``domain`` counts the batch. ``before`` is the reservoir without it, ``sample`` with it.
        """
        old = self.encoder.source
        source = self._successor(node, domain, batch, sample)
        if source is None:
            reviewed = domain.held if domain.held >= _GROWTH * self.reviewed else self.reviewed
            return replace(self, domain=domain, reviewed=reviewed), None
        if (source.kind, source.seen) != (old.kind, old.seen):
            domain = Domain.of(source, source.read(before)).scaled_to(self.domain.held)
            domain += Domain.of(source, source.read(batch))
        encoder = settings.fit(source, source.read(sample), domain, ranks([source])[0])
        if _hash_alike(self.encoder, encoder):
            return RunningFeatures(encoder, domain, self.moments, domain.held), None
        # Regress the new features on the old, over the objects that the sums were made from.
        past, weight = _examples(old, self.domain, old.read(before))
        was, now = _raw(self.encoder, past), _raw(encoder, source.accept(past))
        root = np.sqrt(weight)[:, None]
        change = np.linalg.lstsq(was * root, now * root, rcond=1e-7)[0]
        left = (now - was @ change) * root
        moments = change.T @ self.moments @ change + left.T @ left
        return RunningFeatures(encoder, domain, moments, domain.held), change

    def _successor(
        self, node: Node, domain: Domain, batch: Table, sample: Table
    ) -> ObjectClass | None:
        """The class resolved anew if its features should be refitted, and otherwise None."""
        old = self.encoder.source
        if not old.seen:
            source = replace(old, seen=True)
            return source if source.read(batch).observed.any() else None
        grown = domain.held >= _GROWTH * self.reviewed
        new_levels = len(domain.values) > len(self.domain.values)
        # A constant or two-valued number may turn out to be something else at any time.
        numeric = old.dtypes[0] in ("int", "float") and (new_levels or self.encoder.width < 2)
        changed = new_levels or (self.domain.is_constant and not domain.is_constant)
        changed = changed or (self._meets_foreign(batch) and self._meets_foreign(sample))
        # A hash that rests on a fit, from an older file, gives way to one that has sparse features.
        changed = changed or (isinstance(own := self.encoder.map.kernel, Hashed) and own.weighted)
        if (grown and self.reviewed < _SETTLED) or (numeric and (changed or grown)):
            return resolve_class(node, sample)
        if changed or (grown and self._has_drifted(sample)):
            return resolve_class(replace(node, kernel=old.kernel, kind=old.kind), sample)
        return None

    def _meets_foreign(self, table: Table) -> bool:
        """Whether some objects are in letters or words that the kernel takes as missing."""
        kind = self.encoder.source.kind
        if kind in ("number", "label", "vector") or has_sparse_features(self.encoder):
            return False
        column = self.encoder.source.read(table)
        return bool(np.any(column.observed & (self.encoder.distinct(column)[1] < 0)))

    def _has_drifted(self, sample: Table) -> bool:
        encoder = self.encoder
        if is_hashed(encoder.source):
            return False
        features, held = encoder.encode(encoder.source.read(sample))
        shift = features[held].mean(axis=0) - encoder.map.mean if held.any() else np.zeros(0)
        return bool(shift @ shift > _DRIFT * encoder.map.variances.sum())


def _hash_alike(old: Encoder, new: Encoder) -> bool:
    return has_sparse_features(old) and repr(old.map.kernel) == repr(new.map.kernel)


def _examples(source: ObjectClass, domain: Domain, column: Column) -> tuple[Column, Array]:
    """Objects that stand for all those seen, each with the number that it stands for."""
    if len(domain.values):
        return column_of_levels(source, domain), domain.level_counts
    column = column.take(column.observed)
    return column, np.full(len(column), domain.held / max(len(column), 1))
