"""Folds, baselines and scores."""

from graphlearn.evaluation._evaluate import evaluate
from graphlearn.evaluation._result import Evaluation

__all__ = ["Evaluation", "evaluate"]
