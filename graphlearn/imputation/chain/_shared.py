"""What related rows share, drawn anew for each chain as more inputs of its equations.

The linear features are taken as one Gaussian: fixed effects, plus a part for each kernel between
the rows, plus each row's own. Given all but the last the rows are independent, as the chained
equations assume. Each draw has its own covariances, from a parametric bootstrap.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphlearn.core import Array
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
# A fixed effect has a prior variance of 1. Only this much of it stands in the kernel's covariance,
# since the solver's preconditioner takes that for noise.
_FIXED_VARIANCE = 1e-6


@dataclass
class _Effects(RecordKernel):
    """F has a column for each fixed effect."""

    factor: Array

    def times(self, values: Array) -> Array:
        return np.asarray(self.factor @ (self.factor.T @ values))

    def correlate(self, noise: Array) -> Array:
        return np.asarray(self.factor @ noise[: self.factor.shape[1]])


@dataclass
class SharedParts:
    """The Gaussian of a few features of n related rows.

    Attributes
    ----------
    kernels : list of RecordKernel
    effects : RecordKernel
        That of the fixed effects.
    values : (n, D)
        Standardised, and NaN at the gaps.
    counted : (n,) of bool
    model : Coregionalisation
    """

    kernels: Sequence[RecordKernel]
    effects: RecordKernel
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
        effects = _Effects(fixed[:, : len(fixed)] / np.sqrt(_FIXED_VARIANCE))
        parts = cls(kernels, effects, values, counted, Coregionalisation(own, np.array(shared)))
        for _ in range(_ROUNDS):
            alpha = parts._joint(parts.model).solve(values)
            rest = values - effects.times(alpha) * _FIXED_VARIANCE
            parts.model = fit_coregionalisation(
                kernels, rest, parts._taught, parts.model, rng, _UPDATES
            )
        return parts

    @property
    def _taught(self) -> Array:
        return np.asarray(~np.isnan(self.values) & self.counted[:, None])

    def _joint(self, model: Coregionalisation) -> JointGaussian:
        vague = _FIXED_VARIANCE * np.eye(len(model.own))[None]
        model = replace(model, shared=np.concatenate([model.shared, vague]))
        return JointGaussian([*self.kernels, self.effects], model, self._taught)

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
