"""Sums of decision trees: grown by scikit-learn, and kept as plain arrays."""

from graphlearn.solvers.trees._ensemble import Trees
from graphlearn.solvers.trees._sklearn import from_boosting

__all__ = ["Trees", "from_boosting"]
