"""Probabilities from a logit that is itself uncertain."""

from typing import Any

import numpy as np


def probit_inflation(variance: Any, factor: float) -> Any:
    """κ = 1 + πv/8, for which E σ(z) ≈ σ(E z / √κ) when z is normal with variance v.

    Here v is ``factor`` times ``variance``.
    """
    return 1 + np.pi / 8 * factor * variance
