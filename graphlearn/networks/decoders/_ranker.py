"""How well a candidate suits a record: a blend of scores, which held-out records weigh.

The scores are the model's own, the `_direct` kernels and the `_reverse` regressions. Their weights
are those of a conditional logit, in which each validation row picks its own object among those of
its fold. So neither the record nor any of its candidates has been seen.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from graphlearn.core import Array, blocks, cached, parallel_map, track
from graphlearn.features import FeatureMap, blaming
from graphlearn.networks.beliefs import Belief, HeldOut, Target, neighbours_of
from graphlearn.networks.decoders._direct import DirectKernel, completed
from graphlearn.networks.decoders._distinct import Candidates
from graphlearn.networks.decoders._reverse import ResidualLaw, fit_reverse
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.numerics import Prior, choice_loss, fit_penalised

# Each neighbour takes a regression, so only the strongest get scores of their own.
_NEIGHBOURS = 16
# The prior precision of the weights, on scores of unit spread. It starts from the model alone.
_PRECISION = 0.2
# The model's least weight, which orders the candidates where no other score has a say.
_LEAST_WEIGHT = 0.0025
# A fold's model is weaker than the whole one, so other scores seem to remove this share of its loss
# even where they add nothing.
_FLATTERY = 0.03
_BLOCK_CANDIDATES = 2048

# From a slice of the candidates to their scores ``(n, candidates)``.
Scores = Callable[[slice], Array]


@dataclass
class Offer:
    """Candidates as the scores read them.

    Attributes
    ----------
    objects : (c,) or (c, d)
    features : (c, width)
    handicaps : (c, direct kernels)
    predictions : (c, outputs of the reverse regressions)
    """

    objects: Array
    features: Array
    handicaps: Array
    predictions: Array


@cached
@dataclass
class Ranker:
    """The blend for one target.

    Attributes
    ----------
    weights : (1 + kernels + laws,)
        Of the model's score, and then of the others.
    kernels : list of DirectKernel
    laws : list of ResidualLaw
    reverse : FeatureMap or None
        From candidates to the predictions that the laws judge.
    """

    weights: Array
    kernels: list[DirectKernel]
    laws: list[ResidualLaw]
    reverse: FeatureMap | None

    @classmethod
    def of_model(cls) -> "Ranker":
        return cls(np.ones(1), [], [], None)

    def offer(self, target: Target, objects: Array, features: Array) -> Offer:
        """Do the work on each candidate, once for all the records."""
        return offers_of(target, [self], objects, features)[0]

    def _terms(
        self, target: Target, offer: Offer, batch: FeatureBatch, belief: Belief
    ) -> Callable[[slice], Iterator[Array]]:
        direct = [kernel.scorer(target, batch) for kernel in self.kernels]
        reverse = [law.scorer(target, batch) for law in self.laws]

        def terms(part: slice) -> Iterator[Array]:
            yield belief.score(offer.features[part])
            for at, score in enumerate(direct):
                yield score(offer.objects[part], offer.handicaps[part, at])
            yield from (score(offer.predictions[part]) for score in reverse)

        return terms

    def scores(self, target: Target, offer: Offer, batch: FeatureBatch, belief: Belief) -> Scores:
        terms = self._terms(target, offer, batch, belief)
        return lambda part: reduce(np.add, map(np.multiply, self.weights, terms(part)))

    def _weighed(self, weights: Array) -> "Ranker":
        """With these weights, and without the scores that get none."""
        of_kernels, of_laws = np.split(weights[1:], [len(self.kernels)])
        kernels = [self.kernels[at] for at in np.flatnonzero(of_kernels)]
        laws = [self.laws[at] for at in np.flatnonzero(of_laws)]
        return Ranker(weights[weights > 0], kernels, laws, self.reverse if laws else None)


def offers_of(
    target: Target, rankers: list[Ranker], objects: Array, features: Array
) -> list[Offer]:
    """`Ranker.offer` for the rankers of several folds, which share their kernel's values."""
    objects, kernels = completed(target.encoder, objects), rankers[0].kernels
    maps = [ranker.reverse for ranker in rankers if ranker.reverse is not None]

    def read(part: slice) -> list[Array]:
        none = features[part, :0]
        handicaps = np.column_stack([none, *(k.handicaps(target, objects[part]) for k in kernels)])
        if not maps:
            return [handicaps, *[none] * len(rankers)]
        with blaming(target.source):
            values = maps[0].raw(objects[part])
        return [handicaps, *(values @ own.projection - own.offset for own in maps)]

    parts = blocks(len(objects), _BLOCK_CANDIDATES)
    found = track(parallel_map(read, parts), "Reading candidates", len(parts))
    handicaps, *predictions = map(np.vstack, zip(*found, strict=True))
    return [Offer(objects, features, handicaps, own) for own in predictions]


def _neighbours(target: Target) -> list[int]:
    network, schema = target.network, target.schema
    held = network.batch.observed.sum(axis=0)
    near = [index for index in neighbours_of(schema, target.index) if held[index]]
    if len(near) <= _NEIGHBOURS:
        return near
    strengths = network.cache.get("strengths", lambda: network.model.strengths(network.batch))
    power = np.zeros(len(held))
    for members, strength in zip(schema.relations, strengths, strict=True):
        if target.index in members:
            power[list(members)] += strength
    return sorted(sorted(near, key=lambda index: -power[index])[:_NEIGHBOURS])


def _fit_weights(loss: Callable[[Array], tuple[float, Array]], scores: Array) -> Array:
    """The best weights, drawn towards the model alone as far as their gain on it is in doubt."""

    def fit(count: int) -> tuple[Array, float]:
        of_model, used = np.eye(count)[0], scores[:, :count]
        prior = Prior(of_model, _PRECISION, _LEAST_WEIGHT * of_model)
        weights = fit_penalised(loss, used, prior, tolerance=1e-6)
        return np.pad(weights, (0, scores.shape[1] - count)), loss(used @ weights)[0]

    (alone, before), (blend, after) = fit(1), fit(scores.shape[1])
    if before - after <= _FLATTERY * before:
        return alone
    return np.asarray(blend + (alone - blend) * _FLATTERY * before / (before - after))


def fit_ranker(target: Target, held_out: HeldOut) -> tuple[Ranker, list[Ranker]]:
    """The blend, and for each fold of the validation rows the blend that did not see it."""
    network, count = target.network, len(held_out.folds)
    if network.model.is_final or not held_out.evidence.any():
        return Ranker.of_model(), [Ranker.of_model()] * count
    fold_of_row = np.repeat(np.arange(count), [len(batch) for batch, _ in held_out.folds])
    folds, near = network.fold_of.copy(), _neighbours(target)
    folds[held_out.rows] = fold_of_row
    kernels, reverses = DirectKernel.all_of(target, near), fit_reverse(target, near, folds, count)
    whole, *apart = (Ranker(np.zeros(0), kernels, *reverse) for reverse in reverses)

    def choices(fold: int) -> tuple[Array, ...]:
        """Each row's options: their scores and log counts, the row's weight, and which is right."""
        (batch, belief), rows = held_out.folds[fold], fold_of_row == fold
        records, record_of = np.unique(held_out.rows[rows], return_inverse=True)
        known = Candidates.of(
            target.sample.take(records), network.batch.block(target.index)[records]
        )
        offer = apart[fold].offer(target, known.objects, known.features)
        scores = np.stack(list(apart[fold]._terms(target, offer, batch, belief)(slice(None))), 2)
        scores -= scores.mean(axis=1, keepdims=True)
        options = np.arange(len(known.counts))
        cells = np.broadcast_arrays(
            np.log(known.counts),
            (held_out.weight[rows] * belief.evidence)[:, None],
            options == known.index[record_of, None],
            options == 0,
        )
        return scores.reshape(-1, scores.shape[2]), *(each.ravel() for each in cells)

    found = parallel_map(choices, np.unique(fold_of_row).tolist())
    scores, offset, weight, right, is_first = map(np.concatenate, zip(*found, strict=True))
    unit = np.sqrt(np.average(np.square(scores), axis=0, weights=weight))
    unit[unit < 1e-12] = 1.0
    loss = choice_loss(np.flatnonzero(is_first), right, weight)
    weights = _fit_weights(lambda blended: loss(blended + offset), scores / unit) / unit
    return whole._weighed(weights), [ranker._weighed(weights) for ranker in apart]
