"""The belief about every narrow class at once, each from the rest of its record."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from graphlearn.core import Array
from graphlearn.networks.beliefs._belief import Belief
from graphlearn.networks.encoding._schema import FeatureBatch
from graphlearn.solvers.gaussian import BlockGaussian, LeftOut


def informed(gaussian: BlockGaussian, target: int, log_det: Array) -> tuple[Array, Array]:
    """The information in nats and the spread, from a conditional covariance's log determinant."""
    marginal = -2 * np.log(gaussian.marginal_whitener(target).diagonal()).sum()
    information = np.maximum(marginal - log_det, 0.0) / 2
    variances = gaussian.covariance.diagonal()[gaussian.block(target)]
    dimensions = variances.sum() ** 2 / np.sum(variances**2) if len(variances) else 1.0
    return information, np.exp(-2 * information / dimensions)


@dataclass
class _Narrow(Belief):
    """A conditional law with each record's own ``precision``, ``(n, width, width)``."""

    gaussian: BlockGaussian
    target: int
    precision: Array
    information: Array

    def _marginal(self, features: Array) -> Array:
        centred = features - self.gaussian.mean[self.gaussian.block(self.target)]
        return np.square(centred @ self.gaussian.marginal_whitener(self.target)).sum(axis=1) / 2

    def _distance(self, offsets: Array) -> Array:
        return np.einsum("na,nab,nb->n", offsets, self.precision, offsets) / 2

    def score(self, candidates: Array) -> Array:
        squares = candidates[:, :, None] * candidates[:, None, :]
        scores = np.einsum("nab,nb->na", self.precision, self.mean) @ candidates.T
        scores -= np.tensordot(self.precision, squares / 2, axes=([1, 2], [1, 2]))
        scores += (self.information - self._distance(self.mean))[:, None]
        return (scores + self._marginal(candidates)) * self.evidence[:, None]

    def score_own(self, features: Array) -> Array:
        gain = self._marginal(features) - self._distance(features - self.mean)
        return (gain + self.information) * self.evidence


def left_out_beliefs(
    gaussian: BlockGaussian, components: Array, batch: FeatureBatch
) -> dict[int, Callable[[Array], Belief]]:
    """`Model.beliefs`, given each class's connected component."""
    law = LeftOut.of(gaussian, batch.features, batch.observed)
    members = components[:, None] == np.arange(components.max() + 1)
    held = batch.observed @ members.astype(float)

    def belief(target: int, rows: Array) -> Belief:
        own, pattern = gaussian.block(target), law.pattern[rows]
        information, spread = informed(gaussian, target, law.log_dets[pattern, target])
        return _Narrow(
            mean=law.means[rows, own],
            spread=spread,
            evidence=held[rows, components[target]] > batch.observed[rows, target],
            context=np.zeros((len(rows), 0)),
            gaussian=gaussian,
            target=target,
            precision=law.precisions[pattern, own, : own.stop - own.start],
            information=information,
        )

    return {target: partial(belief, target) for target in law.blocks.tolist()}
