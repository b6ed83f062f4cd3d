"""The score in the other direction: how well a candidate predicts what the record holds.

A molecule's weight follows from the molecule far better than the molecule from its weight. So each
neighbour is regressed on the target's whole kernel, and a candidate c scores

    log t(the record's neighbour; the prediction from c, the covariance of held-out residuals)

The numbers share one such law, since their errors go together. Any other class has its own.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, cached, generator, parallel_map, subsample, track
from graphlearn.features import Encoder, FeatureMap, blaming, gram_block
from graphlearn.kernels.protocol import prepare
from graphlearn.networks.beliefs import Target
from graphlearn.networks.decoders._direct import completed
from graphlearn.networks.decoders._regression import deviation, winsorised
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.numerics.gaussian import patterns_of
from graphlearn.numerics.ridge import fit_kernel_ridge

# The most records for one regression, which takes half a second. Several share that time.
_ROWS = 2000
# With fewer records than these, the residuals say nothing of the errors.
_FEWEST_ROWS = 10
# Student's degrees of freedom. A value may be predicted very badly from an unusual candidate.
# Features get a nearly normal law, as heavy tails would magnify the short ones of a new object.
_FREEDOM_OF_VALUES, _FREEDOM_OF_FEATURES = 4, 1000
# The least share of the mean residual variance that is added to each.
_SHRINKAGE = 0.02
# In deviations. A wild value stops here, so that its square leaves the other terms their digits.
_FARTHEST = 100.0


def _by_value(encoder: Encoder) -> bool:
    """Whether a class is a number or a short vector, which is predicted as it is."""
    return encoder.source.kind == "number" or 0 < encoder.source.width <= encoder.width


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
    index : int
    centre, scale : (d,)
    duals : (1 + folds, m, d)
        Those of all the records, and then those without each fold.
    residuals : (m, d)
        Held out, and scaled so that their products are covariances.
    """

    index: int
    centre: Array
    scale: Array
    duals: Array
    residuals: Array

    @classmethod
    def fit(
        cls, target: Target, index: int, batch: FeatureBatch, gram: Array, folds: Array, count: int
    ) -> "_Regression":
        rows, values = np.flatnonzero(batch.observed[:, index]), _outputs(target, batch, index)
        by_value = _by_value(target.schema.encoders[index])
        values = winsorised(values) if by_value else values
        scale = deviation(values - (centre := values.mean(axis=0)))
        # Features keep their proportions, which are the kernel's.
        scale = np.where(by_value & (scale > 0), scale, scale.max() or 1.0)
        rng = generator(target.network.seed, "reverse", target.index, index)
        solution = fit_kernel_ridge(
            gram[np.ix_(rows, rows)],
            (values - centre) / scale,
            np.arange(len(rows)),
            rng,
            folds[rows],
        ).solution
        duals = np.zeros((1 + count, len(gram), len(centre)))
        duals[:, rows] = solution.coefficients
        for fold in range(count):
            own = solution.groups == fold
            duals[1 + fold, rows] -= solution.columns[own].T @ solution.residuals[own]
        residuals = np.zeros(duals.shape[1:])
        residuals[rows[np.argsort(folds[rows], kind="stable")]] = solution.residuals
        return cls(index, centre, scale, duals, residuals / np.sqrt(len(rows)))


def _law(regressions: list[_Regression], start: int) -> ResidualLaw:
    residuals = np.hstack([each.residuals for each in regressions])
    covariance = residuals.T @ residuals
    # The fewer records for each output, the less their covariance is believed.
    share = _SHRINKAGE + len(covariance) / np.count_nonzero(residuals.any(axis=1)).clip(1)
    floors = [np.square(each.residuals).sum(axis=0).mean() for each in regressions]
    widths = [len(each.centre) for each in regressions]
    return ResidualLaw(
        np.repeat([each.index for each in regressions], widths),
        start,
        np.concatenate([each.centre for each in regressions]),
        np.concatenate([each.scale for each in regressions]),
        covariance + np.diag(share * np.repeat(floors, widths) + 1e-6),
    )


def fit_reverse(
    target: Target, neighbours: list[int], folds: Array, count: int
) -> tuple[list[ResidualLaw], list[FeatureMap]]:
    """The laws, and maps from candidates to their predictions; none if no neighbour serves.

    The first map is that of all the records. Then comes one without each of the ``count`` folds,
    into which ``folds`` puts the sample's records.
    """
    sample, encoders, kernel = target.network.batch, target.schema.encoders, target.source.kernel
    rows = np.flatnonzero(sample.observed[:, target.index] & sample.observed[:, neighbours].any(1))
    most = int(_ROWS / max(len(neighbours) / 2, 1) ** (1 / 3))
    rows = rows[subsample(len(rows), most, generator(target.network.seed, "reverse", target.index))]
    batch, folds = sample.take(rows), folds[rows]
    held = {index: batch.observed[:, index] for index in neighbours}
    served = [q for q in neighbours if held[q].sum() >= _FEWEST_ROWS and np.ptp(folds[held[q]])]
    if not served:
        return [], []
    with blaming(target.source):
        objects = completed(target.encoder, batch.columns[target.index].objects())
        landmarks = prepare(kernel, objects)
        gram = gram_block(kernel, landmarks, landmarks)
    fits = parallel_map(lambda q: _Regression.fit(target, q, batch, gram, folds, count), served)
    regressions = list(track(fits, "Learning to rank", len(served)))
    numbers = [each for each in regressions if encoders[each.index].source.kind == "number"]
    groups = [[each] for each in regressions if encoders[each.index].source.kind != "number"]
    groups += [numbers] if numbers else []
    laws: list[ResidualLaw] = []
    for group in groups:
        laws.append(_law(group, sum(len(law.owners) for law in laws)))
    duals = np.concatenate([each.duals for group in groups for each in group], axis=2)
    zeros = np.zeros(duals.shape[2])
    # The ridge adds 1 to the kernel, for its intercept.
    return laws, [
        FeatureMap(kernel, landmarks, own.copy(), -own.sum(axis=0), zeros, zeros, 1)
        for own in duals
    ]
