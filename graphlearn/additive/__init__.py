"""The table estimators and their explanations."""

from graphlearn.additive._lssvc import AdditiveLSSVC
from graphlearn.additive._svc import AdditiveSVC

__all__ = ["AdditiveLSSVC", "AdditiveSVC"]
