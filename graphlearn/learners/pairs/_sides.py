"""One side of a pair model: its objects, and the features that describe any object."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import clone

from graphlearn.core import Array, stored
from graphlearn.features import Encoder, fit_encoder
from graphlearn.kernels import Categorical, Spectrum, Text
from graphlearn.kernels.protocol import acts_as, linear_kernel
from graphlearn.learners import Inputs
from graphlearn.learners.pairs._identity import examples, find, identify
from graphlearn.learners.pairs._layout import Member
from graphlearn.records import Column
from graphlearn.relations import ObjectClass

# A record's object was seen in training, is described by its features alone, or is neither.
KNOWN, NEW, UNKNOWN = range(3)
# Up to this many objects, kernels are exact. Beyond, the member and a companion get these ranks.
_EXACT_OBJECTS, _MEMBER_RANK, _COMPANION_RANK = 1024, 256, 128
# A number's later features are too rough to be learned from objects.
_NUMBER_RANK = 8
# Levels this long on average are titles or sequences, whose spelling tells something.
_LONG_LEVEL = 16


@dataclass
class Described:
    """The distinct objects of some records.

    Attributes
    ----------
    features : (objects, width)
    known : (objects,)
        Their positions in training, or -1.
    states : (objects,)
        `KNOWN`, `NEW` or `UNKNOWN`.
    codes : (n,)
        Each record's object.
    """

    features: Array
    known: Array
    states: Array
    codes: Array


@stored("pair-side")
@dataclass
class Side:
    """A member and its companions.

    Attributes
    ----------
    classes : list of int
        The member's position among the classes, and then its companions'.
    keys : (objects,)
        Sorted.
    described : list of int
        The classes that have features, once for each of their kernels.
    encoders : list of Encoder
        One for each of those. Its features have mean 0 and variance 1 in all, over the records.
    order : (width,)
        Puts a constant and the encoders' features in order of their variances.
    features : (objects + 1, width)
        The last row is for an unknown object.
    """

    classes: list[int]
    keys: Array
    described: list[int]
    encoders: list[Encoder]
    order: Array
    features: Array

    @classmethod
    def fit(
        cls, member: Member, sources: Sequence[ObjectClass], inputs: Inputs, seed: int
    ) -> "Side":
        """Fit the kernels to one record of each object."""
        count = len(member.keys)
        records = np.bincount(member.codes + 1, minlength=count + 1)[1:]
        described, encoders, parts = [], [], [np.ones((count, 1))]
        for index in member.classes:
            column = inputs.column(index)
            column = column.take(examples(member.codes, column.observed, count))
            if (source := _own_class(sources[index], column)) is None:
                continue
            rank = _MEMBER_RANK if index == member.index else _COMPANION_RANK
            rank = count if count <= _EXACT_OBJECTS else rank
            rank = _NUMBER_RANK if source.kind == "number" else rank
            for encoder in _encoders(source, column, rank, seed):
                features, held = encoder.encode(column)
                mean = np.average(features, axis=0, weights=records * held)
                features -= mean * held[:, None]
                scale = np.average(np.sum(features**2, axis=1), weights=records * held) ** -0.5
                mapped = replace(encoder.map, offset=encoder.map.offset + mean).scaled(scale)
                described.append(index)
                encoders.append(replace(encoder, map=mapped))
                parts.append(features * scale)
        features = np.vstack([np.hstack(parts), np.eye(1, sum(p.shape[1] for p in parts))])
        order = np.append(0, 1 + np.argsort(-(records @ features[:-1, 1:] ** 2), kind="stable"))
        features = np.ascontiguousarray(features[:, order])
        return cls(member.classes, member.keys, described, encoders, order, features)

    @property
    def groups(self) -> Array:
        """For each feature, 0 for the constant, or its encoder counted from 1."""
        widths = [1, *(encoder.width for encoder in self.encoders)]
        return np.repeat(np.arange(len(widths)), widths)[self.order]

    def describe(self, inputs: Inputs) -> Described:
        """Look up the objects of training, and encode each of the others once."""
        own = self.encoders[0].source if self.classes[0] in self.described else None
        keys, codes = identify(inputs.column(self.classes[0]), own)
        known = find(keys, self.keys)[codes]
        # Records of a new object may disagree on its companions, so each variant is encoded apart.
        identity, new = known.copy(), np.flatnonzero(known < 0)
        if len(new) and self.described:
            parts = [identify(inputs.column(index).take(new))[1] for index in {*self.described}]
            identity[new] = -1 - np.unique(parts, axis=1, return_inverse=True)[1].ravel()
        _, rows, codes = np.unique(identity, return_index=True, return_inverse=True)
        known = known[rows]
        features, states = self.features[known], np.where(known < 0, UNKNOWN, KNOWN)
        if len(new) and self.described:
            rows = rows[known < 0]
            encoded, held = zip(
                *(
                    encoder.encode(inputs.column(index).take(rows))
                    for index, encoder in zip(self.described, self.encoders, strict=True)
                ),
                strict=True,
            )
            # An object that its class's own kernel takes as missing is so for the linear one too.
            held = tuple(held[self.described.index(index)] for index in self.described)
            parts = [part * mask[:, None] for part, mask in zip(encoded, held, strict=True)]
            features[known < 0] = np.hstack([np.ones((len(rows), 1)), *parts])[:, self.order]
            states[known < 0] = np.where(np.any(held, axis=0), NEW, UNKNOWN)
        return Described(features, known, states, codes)


def _encoders(source: ObjectClass, column: Column, rank: int, seed: int) -> list[Encoder]:
    """An encoder of a class's kernel, and one of its linear kernel if that has fewer features."""
    found = [fit_encoder(source, column, max_rank=rank, seed=seed)]
    if found[0].width and (linear := linear_kernel(source.kernel)) is not None:
        straight = fit_encoder(replace(source, kernel=linear), column, max_rank=rank, seed=seed)
        found += [straight] * (straight.width < found[0].width)
    return [encoder for encoder in found if encoder.width]


def _own_class(source: ObjectClass, column: Column) -> ObjectClass | None:
    """A class with a fresh kernel for a column of one record an object; None for a mere id.

    Titles and sequences are taken for labels because they repeat in the records. Among the objects
    they do not, so they are compared as strings.
    """
    if not acts_as(source.kernel, Categorical):
        return replace(source, kernel=clone(source.kernel))
    levels = column.distinct()[0]
    if 2 * len(levels) <= column.observed.sum():
        return replace(source, kernel=Categorical())
    if not len(levels) or not all(isinstance(level, str) for level in levels):
        return None
    if np.mean([len(level.split()) for level in levels]) >= 2:
        return replace(source, kernel=Text(), kind="object")
    # Hashes and serial numbers are long too, but all of one length.
    lengths = list(map(len, levels))
    if np.mean(lengths) >= _LONG_LEVEL and len(set(lengths)) > 2:
        return replace(source, kernel=Spectrum(k=(2, 4)), kind="object")
    return None
