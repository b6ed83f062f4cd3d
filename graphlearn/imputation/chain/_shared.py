"""What related rows share, drawn anew for each chain as more inputs of its equations.

The linear features are taken as one Gaussian: fixed effects, plus a part for each kernel between
the rows, plus each row's own. Given all but the last the rows are independent, as the chained
equations assume. Each draw has its own covariances, from a parametric bootstrap.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from graphlearn.core import Array, cached_property
from graphlearn.numerics.related import (
    Coregionalisation,
    JointGaussian,
    Markov,
    RecordKernel,
    fit_coregionalisation,
)

# The updates of each round of the fit, between which the fixed effects move; and of a bootstrap.
_ROUNDS, _UPDATES, _BOOTSTRAP_UPDATES = 2, 7, 4
# Where a feature has no part, as a group's has none of its own, the fit starts from this variance.
_NONE = 1e-3
# The start moves the features' correlations this far towards 0.
_SHRINKAGE = 0.1


@dataclass
class _Effects(RecordKernel):
    """F has a column for each fixed effect, whose prior variance is then 1."""

    factor: Array

    def times(self, values: Array) -> Array:
        return np.asarray(self.factor @ (self.factor.T @ values))

    def correlate(self, noise: Array) -> Array:
        return np.asarray(self.factor @ noise[: self.factor.shape[1]])


def _preconditioner(without: JointGaussian, effects: _Effects) -> Callable[[Array], Array]:
    """That of a Gaussian, with fixed effects added by Woodbury's identity.

    Each effect on each feature would otherwise cost the solve several steps.
    """
    inner, factor, observed = without.preconditioner, effects.factor, without.observed
    shape = factor.shape[1], observed.shape[1]
    units = np.eye(shape[0] * shape[1])
    gram = [(factor.T @ inner(factor @ unit.reshape(shape) * observed)).ravel() for unit in units]
    inverse = np.linalg.inv(units + gram)

    def apply(values: Array) -> Array:
        effect = inverse @ (factor.T @ inner(values)).ravel()
        return inner(values - factor @ effect.reshape(shape) * observed)

    return apply


@dataclass
class SharedParts:
    """The Gaussian of a few features of n related rows.

    Attributes
    ----------
    kernels : list of RecordKernel
    effects : _Effects
    values : (n, D)
        Standardised, and NaN at the gaps.
    counted : (n,) of bool
    model : Coregionalisation
    """

    kernels: Sequence[RecordKernel]
    effects: _Effects
    values: Array
    counted: Array
    model: Coregionalisation

    @classmethod
    def fit(
        cls,
        kernels: Sequence[RecordKernel],
        fixed: Array,
        values: Array,
        counted: Array,
        homes: Array,
        rng: np.random.Generator,
    ) -> "SharedParts":
        """``fixed`` has a column for each effect. ``homes`` has a feature's one kernel, or -1."""
        known = np.nan_to_num(values[counted])
        unit = known / (np.linalg.norm(known, axis=0) + 1e-12)
        correlations = (1 - _SHRINKAGE) * unit.T @ unit + _SHRINKAGE * np.eye(len(homes))
        at_home = homes == np.arange(-1, len(kernels))[:, None]
        roots = np.sqrt(np.where(homes < 0, 1 / len(at_home), at_home.clip(_NONE)))
        own, *shared = roots[:, :, None] * correlations * roots[:, None]
        effects = _Effects(fixed[:, : len(fixed)])
        parts = cls(kernels, effects, values, counted, Coregionalisation(own, np.array(shared)))
        for _ in range(_ROUNDS):
            rest = values - effects.times(parts._joint(parts.model).solve(values))
            model = fit_coregionalisation(kernels, rest, parts._taught, parts.model, rng, _UPDATES)
            parts = replace(parts, model=model)
        return parts

    @property
    def _taught(self) -> Array:
        return np.asarray(~np.isnan(self.values) & self.counted[:, None])

    @cached_property
    def _preconditioner(self) -> Callable[[Array], Array]:
        """It serves the bootstrap's covariances too, which are near."""
        return _preconditioner(JointGaussian(self.kernels, self.model, self._taught), self.effects)

    def _joint(self, model: Coregionalisation) -> JointGaussian:
        model = replace(model, shared=np.concatenate([model.shared, np.eye(len(model.own))[None]]))
        joint = JointGaussian([*self.kernels, self.effects], model, self._taught)
        joint.preconditioner = cast(Any, self._preconditioner)
        return joint

    def draw(self, rng: np.random.Generator) -> Array:
        """``(n, D)``: all of the features but each row's own part."""
        fitted = JointGaussian(self.kernels, self.model, self._taught)
        simulated = np.add(*fitted.simulate(fitted.noise(rng)))
        model = fit_coregionalisation(
            self.kernels, simulated, self._taught, self.model, rng, _BOOTSTRAP_UPDATES
        )
        parts = _drawn_parts(self._joint(model), self.values, rng)
        if self.counted.all():
            return np.asarray(parts.sum(axis=0))
        # Rows that teach nothing take what all rows share from the others, and then find the rest.
        local = np.array(
            [not (isinstance(k, Markov) and not np.ptp(k.series)) for k in self.kernels]
        )
        # With no groups, that is only the fixed effects.
        local |= not local.any()
        common = parts[np.append(~local, True)].sum(axis=0)
        kernels = [kernel for kernel, own in zip(self.kernels, local, strict=True) if own]
        joint = JointGaussian(
            kernels, replace(model, shared=model.shared[local]), ~np.isnan(self.values)
        )
        own = common + joint.draw(self.values - common, rng)[0]
        return np.where(self.counted[:, None], parts.sum(axis=0), own)


def _drawn_parts(joint: JointGaussian, values: Array, rng: np.random.Generator) -> Array:
    """As `JointGaussian.draw`, with each kernel's part by itself."""
    noise, covariances = joint.noise(rng), [joint.model.own, *joint.model.shared]
    own, *white = noise @ np.linalg.cholesky(covariances).swapaxes(1, 2)
    parts = np.array([k.correlate(each) for k, each in zip(joint.kernels, white, strict=True)])
    alpha = joint.solve(values - own - parts.sum(axis=0))
    pairs = zip(joint.kernels, joint.model.shared, strict=True)
    return np.asarray(parts + [kernel.times(alpha @ covariance) for kernel, covariance in pairs])
