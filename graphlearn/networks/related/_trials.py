"""Trials on the sample: what related records make of hidden cells, and how far off that is.

How far a fill can be trusted depends on its *support*: the weight, under each kernel, of the other
records that hold its class. The trials teach what error goes with what support.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphlearn.core import Array, generator, parallel_map, track
from graphlearn.networks.beliefs import Trials
from graphlearn.networks.encoding import RelatedEvidence
from graphlearn.networks.related._hiding import (
    PASSES,
    like_absent_columns,
    like_any_gaps,
    like_real_gaps,
)
from graphlearn.networks.related._model import RelatedRecords
from graphlearn.networks.related._ways import ByLinks
from graphlearn.numerics.calibration import ScaleModel
from graphlearn.numerics.related import RecordKernel, fit_coregionalisation

# What a record's validation rows weigh: like the real gaps, like any, and with the class absent.
_REAL, _ANY, _ABSENT = 0.6, 0.45, 0.25
# A small sample goes through more rounds, until they hold so many records.
_ROUND_RECORDS, _MOST_ROUNDS = 1000, 2
# With fewer values than this for each feature of a panel, the covariances have partly memorised
# the cells. Each pass then refits them, by so many updates, each of so many simulated tables.
_AMPLE, _UPDATES, _TABLES = 100, 4, 3
_FEWEST_CELLS = 5


def run_trials(
    related: RelatedRecords, values: Array, observed: Array, leaders: Array, seed: int
) -> tuple[Trials, list[ScaleModel | None]]:
    """The trials on the sample's features, and each class's model of its errors.

    A class is hidden whenever the one that ``leaders`` gives for it is.
    """
    shown, weight = _passes(related, observed, leaders, generator(seed, "hidden cells"))
    probes, held = related.probes(related.layout), observed & shown
    kernels = probes[: len(related.ways)]

    def solve(number: int) -> tuple[Array, Array]:
        model = related
        # A class that no record shows could not be refitted.
        if (held[number].any(axis=0) == observed.any(axis=0)).all():
            model = _refitted(
                related, kernels, values, held[number], generator(seed, "pass", number)
            )
        return model.condition(kernels, values, held[number], {})

    solved = track(parallel_map(solve, range(len(shown))), "Hiding cells", len(shown))
    expected, shared = map(np.array, zip(*solved, strict=True))
    spread = np.ones(shown.shape)
    scales: list[ScaleModel | None] = [None] * observed.shape[1]
    for q in np.flatnonzero(observed.sum(axis=0) >= _FEWEST_CELLS).tolist():
        block, asked = related.features.block(q), observed[:, q] & ~shown[:, :, q]
        covariates = np.array([support(probes, own, q, np.inf) for own in held])
        errors = np.linalg.norm(expected[:, :, block] - values[:, block], axis=2)[asked]
        size = np.linalg.norm(values[observed[:, q], block], axis=1).mean() or 1.0
        scales[q] = scale = ScaleModel.fit(errors / size, covariates[asked])
        spread[:, :, q] = scale(covariates) ** 2
    evidence = RelatedEvidence(*(np.concatenate(part) for part in (expected, shared, spread)))
    return Trials(shown, weight, evidence, np.diff(related.features.bounds) > 0), scales


def weights_on(kernels: Sequence[RecordKernel], held: Array) -> Array:
    """``(n, kernels)``: each kernel's weight on the records of a mask."""
    return np.hstack([kernel.times(held[:, None].astype(float)) for kernel in kernels]).clip(0)


def support(kernels: Sequence[RecordKernel], held: Array, index: int, most: Array | float) -> Array:
    """The covariates of the error in one class, for records that hold a mask of the classes.

    A weight counts up to the ``most`` that the trials showed, as a call's series may be longer.
    """
    weights = np.minimum(weights_on(kernels, held[:, index]), most)
    rest = held.mean(axis=1, keepdims=True)
    return np.hstack([np.log(weights + 0.05), 4 * weights / (1 + weights), 4 * rest])


def _passes(
    related: RelatedRecords, observed: Array, leaders: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The masks ``(passes, n, classes)`` of what each pass shows, and the passes' weights."""
    places, shape = np.argsort(related.layout.order(rng.random(len(observed)))), observed.shape
    repeats = int(np.clip(_ROUND_RECORDS // len(observed), 1, _MOST_ROUNDS))
    # To lack a class, a record must lose it in all those that it is related to.
    extents = [related.layout.finest] if related.layout.finest.max() >= PASSES else []
    if not extents or any(isinstance(way, ByLinks) or not way.groups for way in related.ways):
        extents.append(np.zeros(len(observed), dtype=int))
    rounds = [(like_absent_columns(each, shape[1], rng), _ABSENT) for each in extents]
    for _ in range(repeats):
        tiled = like_real_gaps(observed, related.layout, rng), like_any_gaps(shape, rng)[places]
        for dealt, weight in zip(tiled, (_REAL, _ANY), strict=True):
            # A group or a time has no features, and is hidden only to be validated itself.
            dealt[:, np.diff(related.features.bounds) == 0] = -1
            rounds.append((dealt, weight / repeats))
    passes = [(dealt[:, leaders] != k, weight) for dealt, weight in rounds for k in range(PASSES)]
    shown, weights = zip(*(each for each in passes if not each[0].all()), strict=True)
    return np.array(shown), np.array(weights)


def _refitted(
    related: RelatedRecords,
    kernels: Sequence[RecordKernel],
    values: Array,
    held: Array,
    rng: np.random.Generator,
) -> RelatedRecords:
    """The model, with each scarce panel of numbers as it would be from the ``held`` cells alone."""
    features, models = related.features, list(related.models)
    observed, is_number = features.spread_out(held), features.spread_out(features.by_value)
    for at, panel in enumerate(related.panels):
        counts = observed[:, panel].sum(axis=0)
        if len(panel) > 1 and (counts[is_number[panel]] < _AMPLE * len(panel)).any():
            own = np.ascontiguousarray(values[:, panel]), np.ascontiguousarray(observed[:, panel])
            models[at] = fit_coregionalisation(kernels, *own, models[at], rng, _UPDATES, _TABLES)
    return replace(related, models=models)
