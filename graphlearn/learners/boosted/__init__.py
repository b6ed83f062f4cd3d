"""Gradient-boosted trees: grown by scikit-learn, and kept as plain arrays."""

from graphlearn.learners.boosted._learner import Boosted
from graphlearn.learners.boosted._sklearn import from_boosting
from graphlearn.learners.boosted._trees import Trees

__all__ = ["Boosted", "Trees", "from_boosting"]
