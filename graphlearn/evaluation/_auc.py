"""The area under the ROC curve."""

import numpy as np

from graphlearn.core import Array


def auc(positive: Array, scores: Array, weight: Array | float = 1.0) -> float:
    """The chance that a ``positive`` row scores above another, with a tie as a half.

    This is Mann and Whitney's form, which is many times quicker than scikit-learn's on few rows.
    """
    places = np.unique(scores, return_inverse=True)[1]
    own, rest = (np.bincount(places, weight * side) for side in (positive, ~positive))
    return float(own @ (np.cumsum(rest) - rest / 2) / (own.sum() * rest.sum()))
