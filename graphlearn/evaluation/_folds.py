"""Dealing records into folds."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from graphlearn.core import Array, generator, subsample
from graphlearn.evaluation._task import Task

# Stratifying groups takes a step for each group and level.
_STRATIFIED_CELLS = 20_000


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
    if task.groups is None:
        rows = rng.permutation(rows)
        if strata is not None:
            rows = rows[np.argsort(strata[rows], kind="stable")]
        tests = [np.sort(rows[start::count]) for start in range(count)]
    else:
        tests = [rows[test] for test in _by_group(task, rows, count, seed, strata) if len(test)]
    folds = []
    for number, test in enumerate(tests):
        held_out = np.zeros(len(task.table), dtype=bool)
        held_out[test] = True
        if task.groups is not None:
            held_out = np.isin(task.groups, task.groups[test])
        if most_tests is not None:
            test = test[subsample(len(test), most_tests, rng)]
        train = np.flatnonzero(~held_out)
        folds.append(Fold(number, train, train[task.scored[train]], test))
    return folds


def _by_group(task: Task, rows: Array, count: int, seed: int, strata: Array | None) -> list[Array]:
    assert task.groups is not None
    groups = task.groups[rows]
    distinct = len(np.unique(groups))
    if distinct < 2:
        raise ValueError("groups has a single value, so no group can be held out. Leave it out.")
    if distinct > count and strata is not None:
        codes = strata[rows]
        if distinct * (codes.max() + 1) <= _STRATIFIED_CELLS and np.bincount(codes).max() >= count:
            splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
            with warnings.catch_warnings(action="ignore"):  # A rare level is no fault here.
                tests = [test for _, test in splitter.split(rows, codes, groups)]
            if all(map(len, tests)):
                return tests
    return [test for _, test in GroupKFold(min(count, distinct)).split(rows, groups=groups)]
