"""The candidates that a user passes to ``predict`` or ``rank``."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from graphlearn.records import Column, Table, as_column, as_table
from graphlearn.relations import ObjectClass


def read_candidates(source: ObjectClass, candidates: Any) -> Column:
    """Candidates come as a sequence of objects, or as records that hold the class's columns."""
    if isinstance(candidates, set | frozenset | str):
        raise TypeError(
            "candidates must be a list, array, series or table, so as to have an order."
        )
    candidates = list(candidates) if isinstance(candidates, Iterator) else candidates
    records = isinstance(candidates, dict | Table) or hasattr(candidates, "columns")
    if records or (isinstance(candidates, list) and candidates and isinstance(candidates[0], dict)):
        table = as_table(candidates)
        if absent := [name for name in source.columns if name not in table.names]:
            raise ValueError(f"candidates lacks the column {absent[0]!r} of class {source.name!r}.")
        column = source.read(table)
    else:
        column = source.accept(as_column(candidates, "candidates"))
    if not len(column):
        raise ValueError("candidates is empty. Pass at least one, or None for those of training.")
    if not column.observed.all():
        row = column.rows[int(np.argmin(column.observed))]
        raise ValueError(f"candidates has no usable object at row {row}. Leave such rows out.")
    return column
