"""The ways to judge answers, each with its metrics and its baselines."""

from graphlearn.evaluation._task import Task
from graphlearn.evaluation.contests._base import Contest, Result
from graphlearn.evaluation.contests._errors import ErrorContest
from graphlearn.evaluation.contests._probabilities import ProbabilityContest
from graphlearn.evaluation.contests._ranks import RankContest
from graphlearn.evaluation.contests._sequences import SequenceContest
from graphlearn.evaluation.contests._sets import SetContest
from graphlearn.evaluation.contests._survival import SurvivalContest, scored_times
from graphlearn.networks import DECODERS

_CONTESTS: dict[str, type[Contest]] = {
    "probabilities": ProbabilityContest,
    "errors": ErrorContest,
    "ranks": RankContest,
    "sequences": SequenceContest,
    "sets": SetContest,
}


def contest_for(task: Task) -> Contest:
    """The contest that the decoder of the target's kind asks for."""
    if task.target.survival:
        return SurvivalContest(task)
    return _CONTESTS[DECODERS[task.target.kind].judged_by](task)


__all__ = ["Contest", "Result", "contest_for", "scored_times"]
