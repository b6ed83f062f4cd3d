"""Why cells are missing: how well the other columns predict each column's gaps."""

import warnings
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from graphlearn.core import Array, DataWarning, Remedy, deal, generator, subsample, task, track
from graphlearn.evaluation._auc import auc
from graphlearn.evaluation._gap_model import GapFeatures
from graphlearn.records import Table, as_table, is_dask
from graphlearn.relations import (
    Node,
    NoKernel,
    as_read,
    find_ids,
    find_subjects,
    group_rows,
    resolve_class,
)
from graphlearn.relations.gaps.rules import find_gap_rule

_FOLDS = 3
# The most rows with a gap, and as many without, from which an AUC is within about 0.01.
_MOST_ROWS = 1500
# With fewer of either, there is no AUC.
_FEWEST_ROWS = 5
# A driver is named if the AUC is this many standard errors above a half. As the folds teach each
# other, the true error is a third larger, and chance passes this about once in a hundred.
_LEAST_Z = 3.3
# Each pattern of gaps reads every column.
MAX_PATTERNS = 500

_SCHEMA = {
    "column": pl.String,
    "missing": pl.Float64,
    "auc": pl.Float64,
    "driver": pl.String,
    "rule": pl.String,
}


@task("Studying the gaps")
def explain_gaps(X: Any) -> pl.DataFrame:
    """Say, for each column that has gaps, what they go with.

    An AUC near 0.5 suits gaps that fall at random. A higher one means that complete rows are no
    fair sample, and that the driver belongs in any imputation. No table can show whether a gap
    depends on the very value that it hides.

    Parameters
    ----------
    X : records
        In memory. The values of its numbers and labels predict the gaps. Their own gaps do not,
        for a patient who drops out misses every later visit, whatever the reason.

    Returns
    -------
    polars.DataFrame
        ``column``; ``missing``, a share of the rows; the held-out ``auc``, or null with under five
        rows of either kind; ``driver``, the strongest column, or null if the AUC may be chance;
        and a ``rule`` that holds without exception, or null.

    Examples
    --------
    >>> import graphlearn as gl
    >>> X = {"smoker": ["no", "yes"] * 20, "cigarettes": [None, 5, None, 20] * 10}
    >>> gl.explain_gaps(X).row(0)
    ('cigarettes', 0.5, 1.0, 'smoker', 'whenever smoker = no')
    """
    if is_dask(X):
        raise TypeError("explain_gaps needs the records in memory. Pass X.compute(), or a sample.")
    table = as_read(as_table(X))
    gaps = {name: ~table[name].observed for name in table.names}
    pattern = {name: np.packbits(mask).tobytes() for name, mask in gaps.items() if mask.any()}
    masks = {key: gaps[name] for name, key in pattern.items()}
    if len(masks) > MAX_PATTERNS:
        raise ValueError(
            f"{len(masks):,} columns have gaps of their own, and the limit is {MAX_PATTERNS}. "
            + Remedy("Pass fewer columns.", "Leave some out with --ignore.")
        )
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        ids = find_ids(table, table.names)
        plain = [n for n in table.names if masks and n not in ids and _is_plain(table, n)]
        classes = [resolve_class(Node(name, (name,)), table) for name in plain]
        subjects = find_subjects(table, classes)
        groups = group_rows(table, plain, None if subjects is None else table[subjects.name])
        columns = [source.read(table) for source in classes]
    units, are_numbers = replace(table, groups=groups).units, [c.kind == "number" for c in classes]
    features = GapFeatures.of(columns, are_numbers, generator(0, "hot deck"))

    def explained(mask: Array) -> tuple[Any, ...]:
        others = np.flatnonzero([not gaps[name][mask].all() for name in plain])
        rule = find_gap_rule(table, mask, [plain[at] for at in others], by_gaps=True)
        area, driver = _predicted(features, others, mask, units)
        return area, None if driver is None else str(plain[driver]), rule and str(rule)

    found = {key: explained(mask) for key, mask in track(list(masks.items()), "Explaining gaps")}
    rows = [(str(name), gaps[name].mean(), *found[key]) for name, key in pattern.items()]
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _is_plain(table: Table, name: Hashable) -> bool:
    column = table[name]
    if column.is_vectors or column.dtype == "object" or not column.observed.any():
        return False
    try:
        return resolve_class(Node(name, (name,)), table).kind in ("number", "label")
    except NoKernel:
        return False


def _predicted(
    features: GapFeatures, others: Array, gaps: Array, units: Array
) -> tuple[float | None, int | None]:
    """The held-out AUC of some ``others`` of the columns, and the strongest if it is no chance."""
    rng, sides = generator(0, "gaps"), [np.flatnonzero(~gaps), np.flatnonzero(gaps)]
    if not len(others) or min(map(len, sides)) < _FEWEST_ROWS:
        return None, None
    sides = [side[subsample(len(side), _MOST_ROWS, rng)] for side in sides]
    rows = np.concatenate(sides)
    y, folds = gaps[rows], deal(units[rows], _FOLDS, rng, gaps[rows])
    parts = [folds == fold for fold in np.unique(folds)]
    if len(parts) < 2 or any(y[part].all() or not y[part].any() for part in parts):
        return None, None
    scores, strengths = features.held_out(others, rows, y, folds)
    area = float(np.mean([auc(y[part], scores[part]) for part in parts]))
    error = np.sqrt(sum(1 / len(np.unique(units[side])) for side in sides) / 12)
    return area, others[strengths.argmax()] if area > 0.5 + _LEAST_Z * error else None
