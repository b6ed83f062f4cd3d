"""Why cells are missing: how well the other columns predict each column's gaps."""

import warnings
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from graphlearn.additive import AdditiveClassifier
from graphlearn.core import Array, DataWarning, Remedy, deal, generator, subsample, track
from graphlearn.records import Column, Table, as_table, is_dask
from graphlearn.relations import (
    Node,
    find_ids,
    find_subjects,
    group_rows,
    resolve_class,
    without_blanks,
)
from graphlearn.relations.gaps.rules import find_gap_rule

_FOLDS = 3
# The most rows with a gap, and as many without, from which an AUC is within about 0.01.
_MOST_ROWS = 1500
# With fewer of either, there is no AUC.
_FEWEST_ROWS = 5
# A driver is named if the AUC is this many standard errors above a half.
_LEAST_Z = 2.5
# Each pattern of gaps takes a few fits.
MAX_PATTERNS = 500

_SCHEMA = {
    "column": pl.String,
    "missing": pl.Float64,
    "auc": pl.Float64,
    "driver": pl.String,
    "rule": pl.String,
}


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
    table = as_table(X)
    gaps = {name: ~without_blanks(table[name]).observed for name in table.names}
    pattern = {name: np.packbits(mask).tobytes() for name, mask in gaps.items() if mask.any()}
    masks = {key: gaps[name] for name, key in pattern.items()}
    if len(masks) > MAX_PATTERNS:
        raise ValueError(
            f"{len(masks):,} columns have gaps of their own, and the limit is {MAX_PATTERNS}. "
            + Remedy("Pass fewer columns.", "Leave some out with --ignore.")
        )
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        plain = [name for name in table.names if masks and _is_plain(table, name)]
        plain = sorted(set(plain) - set(find_ids(table, table.names)), key=plain.index)
        classes = [resolve_class(Node(name, (name,)), table) for name in plain]
        subjects = find_subjects(table, classes)
        groups = group_rows(table, plain, None if subjects is None else table[subjects.name])
        table = replace(table, groups=groups)
        found = {
            key: _explained(table, mask, [name for name in plain if not gaps[name][mask].all()])
            for key, mask in track(list(masks.items()), "Explaining gaps")
        }
    rows = [(str(name), gaps[name].mean(), *found[key]) for name, key in pattern.items()]
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _is_plain(table: Table, name: Hashable) -> bool:
    column = table[name]
    if column.is_vectors or column.dtype == "object" or not column.observed.any():
        return False
    return resolve_class(Node(name, (name,)), table, mixed=True).kind in ("number", "label")


def _hot_deck(column: Column, rng: np.random.Generator) -> Column:
    """The column with its gaps filled at random, so that only its values tell of another's gaps."""
    held, rows = without_blanks(column).observed, np.arange(len(column))
    if held.any():
        rows[~held] = rng.choice(rows[held], np.count_nonzero(~held))
    return replace(column.take(rows), rows=column.rows)


def _explained(table: Table, gaps: Array, others: list[Hashable]) -> tuple[Any, ...]:
    rule = find_gap_rule(table, gaps, others, by_gaps=True)
    rng, sides = generator(0, "gaps"), [np.flatnonzero(~gaps), np.flatnonzero(gaps)]
    if not others or min(map(len, sides)) < _FEWEST_ROWS:
        return None, None, rule and str(rule)
    sides = [side[subsample(len(side), _MOST_ROWS, rng)] for side in sides]
    rows = np.concatenate(sides)
    X, y = replace(table, names=tuple(others)).take(rows), gaps[rows]
    X = replace(X, load={name: _hot_deck(X[name], rng) for name in others}.__getitem__)
    folds, areas, importances = deal(X.units, _FOLDS, rng, y), [], np.zeros(len(others))
    if any(np.ptp(y[folds == fold].astype(int)) == 0 for fold in np.unique(folds)):
        return None, None, rule and str(rule)
    for held_out in (folds == fold for fold in np.unique(folds)):
        model = AdditiveClassifier([[name] for name in others], interactions=0).fit(
            X.take(~held_out), y[~held_out]
        )
        areas.append(roc_auc_score(y[held_out], model.decision_function(X.take(held_out))))
        importances += model.importances_
    auc, error = (
        float(np.mean(areas)),
        np.sqrt(sum(1 / len(set(table.units[side])) for side in sides) / 12),
    )
    driver = str(others[importances.argmax()]) if auc > 0.5 + _LEAST_Z * error else None
    return auc, driver, rule and str(rule)
