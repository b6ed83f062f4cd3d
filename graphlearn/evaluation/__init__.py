"""Folds, baselines and scores; and what gaps go with."""

from graphlearn.evaluation._baselines import BOOSTING
from graphlearn.evaluation._entrant import as_numbers, bounds
from graphlearn.evaluation._evaluate import evaluate
from graphlearn.evaluation._findings import Findings, spelled
from graphlearn.evaluation._gaps import explain_gaps
from graphlearn.evaluation._reliability import INTERVAL_LEVELS, Reliability
from graphlearn.evaluation._result import Evaluation, findings_of
from graphlearn.evaluation._task import is_name
from graphlearn.evaluation.contests import scored_times

__all__ = [
    "BOOSTING",
    "INTERVAL_LEVELS",
    "Evaluation",
    "Findings",
    "Reliability",
    "as_numbers",
    "bounds",
    "evaluate",
    "explain_gaps",
    "findings_of",
    "is_name",
    "scored_times",
    "spelled",
]
