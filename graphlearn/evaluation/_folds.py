"""Dealing records into folds."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from graphlearn.core import Array, generator, subsample
from graphlearn.evaluation._task import Task

# Stratifying groups takes a step for each group and level.
_STRATIFIED_CELLS = 20_000
# An object is ranked among those of at most this many test records.
MAX_QUERIES = 1000


@dataclass(frozen=True)
class Fold:
    """Positions of rows. Those of ``train`` that hold the target are ``labelled``."""

    train: Array
    labelled: Array
    test: Array


def make_folds(task: Task, count: int, seed: int) -> list[Fold]:
    """Stratified folds of the rows that hold the target. The others only ever train."""
    rows, rng = np.flatnonzero(task.scored), generator(seed, "folds")
    if len(rows) < 2 * count:
        raise ValueError(
            f"only {len(rows)} record(s) hold the target {task.target.name!r}, and {count} folds "
            f"need {2 * count}."
        )
    if task.kind != "object" and len(np.unique(_values(task)[rows], axis=0)) < 2:
        raise ValueError(f"the target {task.target.name!r} is constant, so there is no contest.")
    if task.groups is None:
        rows = rng.permutation(rows)
        if task.kind == "label":
            rows = rows[np.argsort(task.codes[rows], kind="stable")]
        tests = [np.sort(rows[start::count]) for start in range(count)]
    else:
        tests = [rows[test] for test in _by_group(task, rows, count, seed) if len(test)]
    folds = []
    for test in tests:
        held_out = np.zeros(len(task.table), dtype=bool)
        held_out[test] = True
        if task.groups is not None:
            held_out = np.isin(task.groups, task.groups[test])
        if task.kind == "object":
            test = test[subsample(len(test), MAX_QUERIES, rng)]
        folds.append(Fold(np.flatnonzero(~held_out), np.flatnonzero(~held_out & task.scored), test))
    return folds


def _values(task: Task) -> Array:
    return task.codes if task.kind == "label" else task.truth.values


def _by_group(task: Task, rows: Array, count: int, seed: int) -> list[Array]:
    assert task.groups is not None
    groups = task.groups[rows]
    distinct = len(np.unique(groups))
    if distinct < 2:
        raise ValueError("groups has a single value, so no group can be held out. Leave it out.")
    if distinct > count and task.kind == "label":
        codes = task.codes[rows]
        if distinct * len(task.levels) <= _STRATIFIED_CELLS and np.bincount(codes).max() >= count:
            splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
            with warnings.catch_warnings(action="ignore"):  # A rare level is no fault here.
                tests = [test for _, test in splitter.split(rows, codes, groups)]
            if all(map(len, tests)):
                return tests
    return [test for _, test in GroupKFold(min(count, distinct)).split(rows, groups=groups)]
