"""What the target is taken for."""

import shlex
from typing import Any

import polars as pl

from graphlearn import kernels
from graphlearn.cli._data import FileRows, head
from graphlearn.cli._terminal import say
from graphlearn.cli.planning._event import advise_on_event
from graphlearn.cli.planning._lookalikes import advice_on_kind
from graphlearn.core import warn
from graphlearn.io.tables import TableFile, find_column, unnamed
from graphlearn.relations import Node, resolve_class

_MOST_NUMBERED_LEVELS = 10
# Whole numbers may be either labels or amounts, if they have from three values to so many.
_AMBIGUOUS_VALUES = 30
_KERNELS_OF = {"label": (kernels.Categorical, kernels.Ordinal), "number": (kernels.Numeric,)}


def _kind_of(table: TableFile, target: str) -> str | None:
    """``"label"`` or ``"number"`` for a column that is plainly one; else None."""
    levels: set[Any] = set()
    observed = 0
    for batch in table.batches():
        column = unnamed(batch.values[target]).drop_nulls()
        if column.dtype.is_nested() or column.dtype == pl.Object:
            return None
        if not column.dtype.is_numeric():
            if column.dtype.is_temporal():
                return "number"
            if len(column):
                rows = FileRows.of(batch.values[[target]], batch.cells.lines).table()
                kind = resolve_class(Node(target, (target,)), rows).kind
                return kind if kind in ("label", "number") else None
            continue
        observed += len(column)
        levels.update(column.unique().head(_MOST_NUMBERED_LEVELS + 1))
        if len(levels) > _MOST_NUMBERED_LEVELS or any(level % 1 for level in levels):
            return "number"
    return "label" if len(levels) <= max(2, observed / 5) else "number"


def settle_target(table: TableFile, name: str, node: dict[str, Any]) -> str | None:
    """Say whether the target is labels or numbers, and declare it on its node."""
    column = node.get("columns", name)
    if not isinstance(column, str):
        return None
    column = find_column(column, table.columns, "--target")
    if table.gaps[column] == table.n_rows:
        raise ValueError(f"{table.name}: the target {column!r} is missing in every row.")
    kind, advice = node.get("kind"), ""
    if kind is None and "kernel" in node:
        kind = next(
            (k for k, types in _KERNELS_OF.items() if isinstance(node["kernel"], types)), None
        )
    elif kind is None and (kind := _kind_of(table, column)):
        node["kind"] = kind
        first = unnamed(next(table.batches()).values[column])
        if first.dtype.is_integer() and 2 < first.drop_nulls().n_unique() <= _AMBIGUOUS_VALUES:
            other = "numbers" if kind == "label" else "labels"
            advice = f" For {other}, add --{other} {shlex.quote(column)}."
    say(f"The target {name!r} is taken as {kind or 'object'}s.{advice}")
    if kind == "number":
        advise_on_event(table, column)
    return kind


def advise_on_kind(table: TableFile, target: str) -> None:
    first = head(table)
    if first.values[target].dtype.is_numeric() or table.gaps[target] == table.n_rows:
        return
    rows = FileRows.of(first.values[[target]], first.cells.lines).table()
    if advice := advice_on_kind(first.values[target], resolve_class(Node(target, (target,)), rows)):
        warn(advice)
