"""Stacking: a weighted sum of base learners, fitted to their answers on validation rows.

The best weights depend on how much a record holds. So records fall into soft groups, the *gates*,
as in a mixture of experts, and each gate has weights of its own.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, cached
from graphlearn.numerics import LinearInputs, Objective, Prior, Squared, fit_penalised, level_loss

# Levels get offsets of their own up to this many.
FEW_LEVELS = 32
# Prior precisions: of a weight about its default, of a weight about its mean over the gates, and
# of an offset about zero.
_TO_DEFAULT = 0.5
_TO_EACH_OTHER = 5.0
_TO_ZERO = 2.0
# The variance that is assumed of a standardised value about its prediction.
_NOISE = 0.1


@cached
@dataclass
class Gates:
    """Each record's share in each gate, ``(n, hats + routes)``, from its spread and its route.

    The *spread* measures how uncertain the record leaves the target, and is cut into overlapping
    hat functions. A *route* above 0 marks records that one base learner treats apart. They get a
    gate to themselves.

    Attributes
    ----------
    knots : (hats,)
        The spreads at which the hats peak.
    routes : int
        The number of routes above 0.
    """

    knots: Array
    routes: int

    @classmethod
    def fit(cls, spread: Array, route: Array, routes: int) -> "Gates":
        general = spread[route == 0]
        knots = np.quantile(general, [0.02, 0.5, 0.98]) if len(general) else np.zeros(1)
        return cls(np.unique(knots.round(6)), routes)

    def __call__(self, spread: Array, route: Array) -> Array:
        hats = [np.interp(spread, self.knots, unit) for unit in np.eye(len(self.knots))]
        special = route[:, None] == np.arange(1, self.routes + 1)
        return np.column_stack([np.column_stack(hats) * (route == 0)[:, None], special])


@cached
@dataclass
class Blend:
    """Σ_j (gates @ weights)_j · estimate_j + gates @ offsets.

    It is called with estimates ``(n, estimates, outputs)`` and gates ``(n, gates)``.

    Attributes
    ----------
    weights : (gates, estimates)
        None is below zero.
    offsets : (gates, outputs)
    """

    weights: Array
    offsets: Array

    def __call__(self, estimates: Array, gates: Array) -> Array:
        return ((gates @ self.weights)[:, None, :] @ estimates)[:, 0] + gates @ self.offsets

    @classmethod
    def for_levels(
        cls, estimates: Array, gates: Array, codes: Array, weight: Array, default: Array
    ) -> "Blend":
        """Logits with the least log loss."""
        loss = level_loss(codes, weight)
        return cls._fit(estimates, gates, loss, default, estimates.shape[2] <= FEW_LEVELS)

    @classmethod
    def for_values(
        cls, estimates: Array, gates: Array, values: Array, weight: Array, default: Array
    ) -> "Blend":
        """Predictions of standardised values with the least squared error."""
        loss = Squared().total(values, weight / (_NOISE * values.shape[1]))
        return cls._fit(estimates, gates, loss, default, False)

    @classmethod
    def _fit(
        cls,
        estimates: Array,
        gates: Array,
        loss: Objective,
        default: Array,
        with_offsets: bool,
    ) -> "Blend":
        count, (_, width, outputs) = gates.shape[1], estimates.shape
        size = count * width
        # Weights are sought in units of their defaults, which puts the estimates on one scale.
        start = np.concatenate([np.ones(size), np.zeros(count * outputs if with_offsets else 0)])

        def unpack(x: Array) -> Blend:
            offsets = x[size:] if with_offsets else np.zeros(count * outputs)
            return cls(x[:size].reshape(count, width) * default, offsets.reshape(count, outputs))

        def transposed(slope: Array) -> Array:
            by_weight = gates.T @ (estimates @ slope[:, :, None])[:, :, 0] * default
            return np.append(by_weight, gates.T @ slope if with_offsets else [])

        if not len(estimates):
            return unpack(start)
        is_weight = np.arange(len(start)) < size
        precision = np.diag(np.where(is_weight, _TO_DEFAULT, _TO_ZERO))
        apart = np.kron(np.eye(count) - 1 / count, np.eye(width))
        precision[:size, :size] += _TO_EACH_OTHER / width * apart
        prior = Prior(start, precision, np.where(is_weight, 0.0, -np.inf))
        inputs = LinearInputs(lambda x: unpack(x)(estimates, gates), transposed)
        return unpack(fit_penalised(loss, inputs, prior, steps=60, tolerance=1e-5))
