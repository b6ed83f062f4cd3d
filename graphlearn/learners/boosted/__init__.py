"""Gradient-boosted trees, kept as plain arrays."""

from graphlearn.learners.boosted._learner import Boosted
from graphlearn.learners.boosted._trees import Trees

__all__ = ["Boosted", "Trees"]
