"""The targets of a self-tuning model as its solver takes them, and the loss that suits them.

Two classes get the logistic loss, and more get the multinomial if rows are many. With few rows they
get squared loss on the one-hot code, and then a softmax fitted to its leave-one-out scores.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.additive._targets import Targets
from graphlearn.additive.gam.likelihoods._likelihood import Likelihood
from graphlearn.core import Array
from graphlearn.numerics import Loss, Multinomial, Squared
from graphlearn.records import Table

# With fewer rows than these, least squares and a softmax fitted to its leave-one-out scores give
# better probabilities than the multinomial loss, whose smoothing is only approximate.
_MULTINOMIAL_ROWS = 4000
_MULTINOMIAL_ROWS_A_CLASS = 300


@dataclass(frozen=True)
class Response:
    """Targets as a matrix, and weights that sum to the effective number of rows.

    A number is (y − ``centre``) / ``unit``, and follows the ``likelihood``.
    """

    targets: Targets
    likelihood: Likelihood
    centre: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, targets: Targets, likelihood: Likelihood, sample: Table) -> "Response":
        if targets.classes is not None:
            return cls(targets, likelihood)
        if likelihood.is_log:
            return cls(targets, likelihood, 0.0, float(targets.mean[0]))
        apart = targets.read(sample) - targets.mean[0]
        size = np.abs(apart).max() or 1.0
        unit = size * np.sqrt(np.average(np.square(apart / size), weights=sample.weight))
        return cls(targets, likelihood, float(targets.mean[0]), float(unit) or 1.0)

    def matrix(self, table: Table) -> Array:
        values, classes = self.targets.read(table)[:, None], self.targets.classes
        if classes is None:
            return (values - self.centre) / self.unit
        wanted = np.arange(len(classes)) if len(classes) > 2 else 1
        return (values == wanted).astype(np.float32)

    def weight(self, table: Table) -> Array:
        if table.weight is None:
            return np.ones(len(table))
        return table.weight * (self.targets.effective / self.targets.weight)

    def observed(self, table: Table) -> Array:
        """`matrix` in the target's own units."""
        return self.matrix(table) * self.unit + self.centre

    @property
    def score_scale(self) -> tuple[float, float]:
        """The factor and the shift from a score for `matrix` to one for `observed`."""
        return (
            (1.0, float(np.log(self.unit))) if self.likelihood.is_log else (self.unit, self.centre)
        )

    @property
    def loss(self) -> Loss:
        """The loss of the fitted model's scores against `observed`."""
        count = 0 if self.targets.classes is None else len(self.targets.classes)
        if count > 2:
            return Multinomial()
        return self.likelihood.binary if count == 2 else self.likelihood.loss

    @property
    def prior(self) -> Array:
        """The classes' shares, of which none is quite zero."""
        shares = np.maximum(self.targets.mean, 0.01 / self.targets.rows)
        return shares / shares.sum()

    def start(self) -> tuple[Loss, Array]:
        """The loss, and the best score without features."""
        count = 0 if self.targets.classes is None else len(self.targets.classes)
        if count < 2:
            return self.likelihood.loss, np.zeros(1)
        if count == 2:
            return self.likelihood.binary, np.diff(np.log(self.prior))
        if self.targets.rows > max(_MULTINOMIAL_ROWS, _MULTINOMIAL_ROWS_A_CLASS * count):
            return Multinomial(), np.log(self.prior)
        return Squared(), self.prior
