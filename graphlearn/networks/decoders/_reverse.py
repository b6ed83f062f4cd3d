"""The score in the other direction: how well a candidate predicts what the record holds.

A molecule's weight follows from the molecule far better than the molecule from its weight. So each
neighbour is regressed on the target's whole kernel, and a candidate c scores

    log t(the record's neighbour; the prediction from c, the covariance of held-out residuals)

The numbers share one such law, since their errors go together. Any other class has its own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from graphlearn.core import Array, cached, generator, parallel_map, subsample, track
from graphlearn.features import Encoder, FeatureMap, blaming, gram_block
from graphlearn.kernels.protocol import prepare
from graphlearn.networks.beliefs import Target
from graphlearn.networks.decoders._direct import completed
from graphlearn.networks.decoders._regression import deviation, winsorised
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.numerics.gaussian import patterns_of
from graphlearn.numerics.ridge import best_ridges, solve_dual

# The most records for one regression, which takes half a second. Several share that time.
_ROWS = 2000
# With fewer records than these, the residuals say nothing of the errors.
_FEWEST_ROWS = 10
# Student's degrees of freedom. A value may be predicted very badly from an unusual candidate.
# Features get a nearly normal law, as heavy tails would magnify the short ones of a new object.
_FREEDOM_OF_VALUES, _FREEDOM_OF_FEATURES = 4, 1000
# The least share of the mean residual variance that is added to each.
_SHRINKAGE = 0.02
# The most coordinates of a vector that is predicted as it is, and not through its features.
_SHORT = 32
# In deviations. A wild value stops here, so that its square leaves the other terms their digits.
_FARTHEST = 100.0


def _by_value(encoder: Encoder) -> bool:
    """Whether a class is a number or a short vector, which is predicted as it is."""
    return encoder.source.kind == "number" or 0 < encoder.source.width <= _SHORT


def _outputs(target: Target, batch: FeatureBatch, index: int) -> Array:
    """A class's values or features, in the rows that hold it."""
    encoder, held = target.schema.encoders[index], batch.observed[:, index]
    if not _by_value(encoder):
        return batch.block(index)[held]
    values = batch.columns[index].values[held]
    return values[:, None] if values.ndim == 1 else completed(encoder, values)


@cached
@dataclass
class ResidualLaw:
    """Student's law of the errors in predicting some classes.

    Attributes
    ----------
    owners : (d,)
        The class of each output.
    start : int
        Where these outputs start among a candidate's predictions.
    centre, scale : (d,)
        They standardise the outputs.
    covariance : (d, d)
    """

    owners: Array
    start: int
    centre: Array
    scale: Array
    covariance: Array

    def scorer(self, target: Target, batch: FeatureBatch) -> Callable[[Array], Array]:
        """A function from candidates' predictions to their log densities, up to a constant."""
        values = np.zeros((len(batch), len(self.owners)))
        for index in np.unique(self.owners):
            if (held := batch.observed[:, index]).any():
                values[np.ix_(held, self.owners == index)] = _outputs(target, batch, index)
        values = ((values - self.centre) / self.scale).clip(-_FARTHEST, _FARTHEST)
        patterns, pattern_of = patterns_of(batch.observed[:, self.owners])
        by_value = _by_value(target.schema.encoders[self.owners[0]])
        freedom, groups = _FREEDOM_OF_VALUES if by_value else _FREEDOM_OF_FEATURES, []
        for number in np.flatnonzero(patterns.any(axis=1)):
            rows, own = np.flatnonzero(pattern_of == number), np.flatnonzero(patterns[number])
            whitener = np.linalg.inv(np.linalg.cholesky(self.covariance[np.ix_(own, own)])).T
            groups.append((rows, self.start + own, whitener, values[np.ix_(rows, own)] @ whitener))

        def score(predictions: Array) -> Array:
            scores = np.zeros((len(batch), len(predictions)))
            for rows, places, whitener, given in groups:
                predicted = predictions[:, places] @ whitener
                squares = np.square(predicted).sum(axis=1) - 2 * given @ predicted.T
                squares += np.square(given).sum(axis=1, keepdims=True)
                scores[rows] = np.log1p(squares / freedom) * (-(freedom + len(places)) / 2)
            return scores

        return score


@dataclass
class _Regression:
    """One class's outputs from the Gram matrix of m records, of which some may lack it.

    Attributes
    ----------
    owners, centre, scale : (d,)
        As in `ResidualLaw`.
    duals : (1 + folds, m, d)
        Those of all the records, and then those without each fold.
    residuals : (m, d)
        Held out; NaN in a record that lacks the class.
    """

    owners: Array
    centre: Array
    scale: Array
    duals: Array
    residuals: Array

    @classmethod
    def all_of(
        cls,
        target: Target,
        batch: FeatureBatch,
        gram: Array,
        groups: Array,
        folds: Array,
        count: int,
        indices: list[int],
    ) -> dict[int, "_Regression"]:
        """Those of some classes that the same records hold.

        Each has its own ridge, since one that is mere noise would blunt the precise ones.
        """
        rows, found = np.flatnonzero(batch.observed[:, indices[0]]), {}
        own, folds = gram[np.ix_(rows, rows)] + 1.0, folds[rows]
        standard = [_standardised(target, batch, index) for index in indices]
        rng = generator(target.network.seed, "reverse", target.index, indices[0])
        ridges = best_ridges(own, [values for values, _, _ in standard], groups[rows], rng)
        for index, (values, centre, scale), ridge in zip(indices, standard, ridges, strict=True):
            matrix = own.copy()
            matrix.flat[:: len(rows) + 1] += ridge
            solution = solve_dual(matrix, values, folds, np.arange(len(rows)))
            duals = np.zeros((1 + count, len(gram), len(centre)))
            duals[:, rows] = solution.coefficients
            for fold in range(count):
                out = solution.groups == fold
                duals[1 + fold, rows] -= solution.columns[out].T @ solution.residuals[out]
            residuals = np.full(duals.shape[1:], np.nan)
            residuals[rows[np.argsort(folds, kind="stable")]] = solution.residuals
            found[index] = cls(np.full(len(centre), index), centre, scale, duals, residuals)
        return found


def _standardised(target: Target, batch: FeatureBatch, index: int) -> tuple[Array, Array, Array]:
    """A class's `_outputs` less a centre and over a scale, and those two."""
    values, by_value = _outputs(target, batch, index), _by_value(target.schema.encoders[index])
    values = winsorised(values) if by_value else values
    scale = deviation(values - (centre := values.mean(axis=0)))
    # Features keep their proportions, which are the kernel's.
    scale = np.where(by_value & (scale > 0), scale, scale.max() or 1.0)
    return (values - centre) / scale, centre, scale


def _law(target: Target, regressions: list[_Regression], rows: Array, start: int) -> ResidualLaw:
    """The law of some regressions' residuals in a mask of the records."""
    owners, centre, scale, residuals = (
        np.hstack(parts)
        for parts in zip(
            *((r.owners, r.centre, r.scale, r.residuals[rows]) for r in regressions), strict=True
        )
    )
    counts = np.isfinite(residuals).sum(axis=0)
    residuals = np.nan_to_num(residuals) / np.sqrt(counts)
    # Features are uncorrelated. A whole covariance of hundreds would flatter the validation rows.
    by_value = _by_value(target.schema.encoders[owners[0]])
    covariance = residuals.T @ residuals if by_value else np.diag(np.square(residuals).sum(axis=0))
    own = owners[:, None] == owners
    # The fewer records for each output, the nearer it is brought to its class's mean variance.
    floor = (_SHRINKAGE + len(owners) / counts) * (own @ covariance.diagonal()) / own.sum(axis=1)
    return ResidualLaw(owners, start, centre, scale, covariance + np.diag(floor + 1e-6))


def fit_reverse(
    target: Target, neighbours: list[int], folds: Array, count: int
) -> list[tuple[list[ResidualLaw], FeatureMap | None]]:
    """The laws, and the map from candidates to their predictions if any neighbour serves.

    First come those of all the records, and then those without each of the ``count`` folds, into
    which ``folds`` puts the sample's records.
    """
    sample, kernel = target.network.batch, target.source.kernel
    rows = np.flatnonzero(sample.observed[:, target.index] & sample.observed[:, neighbours].any(1))
    most = int(_ROWS / max(len(neighbours) / 2, 1) ** (1 / 3))
    rows = rows[subsample(len(rows), most, generator(target.network.seed, "reverse", target.index))]
    batch, folds = sample.take(rows), folds[rows]
    held = batch.observed.T
    served = [q for q in neighbours if held[q].sum() >= _FEWEST_ROWS and np.ptp(folds[held[q]])]
    if not served:
        return [([], None)] * (1 + count)
    with blaming(target.source):
        objects = completed(target.encoder, batch.columns[target.index].objects())
        landmarks = prepare(kernel, objects)
        gram = gram_block(kernel, landmarks, landmarks)
    alike: dict[bytes, list[int]] = {}
    for index in served:
        alike.setdefault(held[index].tobytes(), []).append(index)
    units = target.network.groups[0] if target.subjects is None else target.subjects.mixed
    fit = partial(_Regression.all_of, target, batch, gram, units[rows], folds, count)
    fits = track(parallel_map(fit, list(alike.values())), "Learning to rank", len(alike))
    by_law: dict[int, list[_Regression]] = {}
    for index, regression in sorted(item for found in fits for item in found.items()):
        is_number = target.schema.encoders[index].source.kind == "number"
        by_law.setdefault(-1 if is_number else index, []).append(regression)
    groups = list(by_law.values())
    starts = np.cumsum([0, *(sum(len(each.owners) for each in group) for group in groups)]).tolist()

    def without(fold: int) -> tuple[list[ResidualLaw], FeatureMap]:
        laws = [
            _law(target, group, folds != fold, at)
            for group, at in zip(groups, starts, strict=False)
        ]
        duals = np.hstack([each.duals[1 + fold] for group in groups for each in group])
        zeros = np.zeros(duals.shape[1])
        # The ridge adds 1 to the kernel, for its intercept.
        return laws, FeatureMap(kernel, landmarks, duals, -duals.sum(axis=0), zeros, zeros, 1)

    return list(map(without, range(-1, count)))
