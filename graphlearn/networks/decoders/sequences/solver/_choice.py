"""The conditional logit: a softmax over each group of options, with weights that all share."""

import numpy as np

from graphlearn.core import Array
from graphlearn.numerics import Prior, choice_loss, fit_penalised

# The prior precision of the standardised weights about their defaults, in groups.
_PRECISION = 0.2


def fit_choice(
    covariates: Array, groups: Array, right: Array, weight: Array, usual: Array
) -> Array:
    """The weights w ≥ 0 for which softmax(covariates·w) best picks the right option of each group.

    ``covariates`` is ``(options, weights)``. The options of a group stand together, and one is
    ``right``; its ``weight`` is the group's. A negative weight would only learn that leaving a
    record out moves its scores away from the truth.
    """
    if not len(groups):
        return usual
    starts = np.flatnonzero(np.diff(groups, prepend=groups[0] - 1))
    covariates = covariates - np.repeat(
        covariates[right], np.diff(starts, append=len(groups)), axis=0
    )
    scale = np.sqrt(np.mean(covariates**2, axis=0))
    scale[scale < 1e-9] = 1.0
    prior = Prior(usual * scale, _PRECISION, 0.0)
    loss = choice_loss(starts, right, weight)
    return np.asarray(fit_penalised(loss, covariates / scale, prior, tolerance=1e-7) / scale)
