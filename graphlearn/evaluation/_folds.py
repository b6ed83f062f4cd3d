"""Dealing records into folds."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, Remedy, deal, generator, subsample
from graphlearn.evaluation._task import Task


@dataclass(frozen=True)
class Fold:
    """Positions of rows. Those of ``train`` that hold the target are ``labelled``."""

    number: int
    train: Array
    labelled: Array
    test: Array


def make_folds(
    task: Task, count: int, seed: int, strata: Array | None = None, most_tests: int | None = None
) -> list[Fold]:
    """Folds of the rows that hold the target. The others only ever train."""
    rows, rng = np.flatnonzero(task.scored), generator(seed, "folds")
    if len(rows) < 2 * count:
        raise ValueError(
            f"only {len(rows)} record(s) hold the target {task.target.name!r}, and {count} folds "
            f"need {2 * count}."
        )
    units = np.arange(len(task.table)) if task.groups is None else task.groups
    if not np.ptp(units[rows]):
        option = Remedy("groups", "the column of --groups")
        raise ValueError(option + " has a single value, so no group can be held out. Leave it out.")
    dealt = deal(units[rows], count, rng, None if strata is None else strata[rows])
    folds = []
    for number in range(dealt.max() + 1):
        test = rows[dealt == number]
        held_out = np.isin(units, units[test])
        if most_tests is not None:
            test = test[subsample(len(test), most_tests, rng)]
        train = np.flatnonzero(~held_out)
        folds.append(Fold(number, train, train[task.scored[train]], test))
    return folds
