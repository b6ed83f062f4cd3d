"""What a contest must supply."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, NoReturn

import numpy as np

from graphlearn.core import Array
from graphlearn.evaluation._folds import Fold
from graphlearn.evaluation._reliability import Reliability
from graphlearn.evaluation._task import Task


class Metric(NamedTuple):
    """``name`` heads a column of the scores, and ``title`` is for people.

    One of ``calibration`` stands after all the others. One with an ``ideal`` is best at that value.
    """

    name: str
    title: str
    is_loss: bool = False
    calibration: bool = False
    ideal: float | None = None

    def merit(self, values: Array) -> Array:
        """Higher is better."""
        if self.ideal is not None:
            return -np.abs(values - self.ideal)
        return -values if self.is_loss else values


SLOPE = Metric("calibration_slope", "calibration slope", calibration=True, ideal=1.0)


class Result(NamedTuple):
    """One contestant on one fold: the contest's metrics, NaN where one is not defined.

    The model's result also has its ``answers``: named columns, with a row for each test record.
    """

    scores: tuple[float, ...]
    reliability: Reliability | None = None
    answers: dict[str, Array] | None = None


@dataclass(frozen=True)
class Contest(ABC):
    """How a task's answers are asked for and scored."""

    # The first decides who wins.
    metrics: ClassVar[tuple[Metric, ...]]
    # The most records of a fold that are asked about.
    most_tests: ClassVar[int | None] = None
    takes_weights: ClassVar[bool] = False

    task: Task

    @property
    def levels(self) -> Array | None:
        """The levels that probabilities are given for."""
        return None

    @property
    def strata(self) -> Array | None:
        """A code for each record, whose shares every fold should keep."""
        return None

    @property
    def caveat(self) -> str | None:
        """What a reader of the verdict should know of the baselines."""
        return None

    def check(self) -> None:  # noqa: B027
        """Refuse a target that leaves nothing to compete over."""

    def _refuse_constant(self) -> NoReturn:
        name = self.task.target.name
        raise ValueError(f"the target {name!r} is constant, so there is no contest.")

    @abstractmethod
    def play(self, model: Any, fold: Fold, seed: int) -> dict[str, Result]:
        """A fitted model's result on a fold, and then each baseline's, the simplest first."""
