"""An interaction of two columns, as curves over one of them at a few values of the other."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphlearn.additive._curves import Curve
from graphlearn.plot._style import short
from graphlearn.records import Column, Table, to_cells

_MOST_LEVELS = 4
_QUANTILES = (0.1, 0.5, 0.9)


@dataclass
class Pair:
    """``curve.values`` has a column for each of the other leaf's values, which ``names`` spell."""

    curve: Curve
    other: str
    names: list[str]


def is_pair(model: Any, term: int) -> bool:
    members = model._layout.terms[term].members
    return len(members) == 2 and all(model._layout.profiles[q] is not None for q in members)


def pair_of(model: Any, term: int, output: int) -> Pair:
    members = model._layout.terms[term].members
    # The finer column goes along the axis.
    curves = sorted(
        ((model._curve(q), model._layout.leaves[q].columns[0]) for q in members),
        key=lambda each: (each[0].kind == "number", len(each[0].grid)),
    )
    (other, other_column), (along, along_column) = curves
    chosen = np.sort(np.argsort(-other.share, kind="stable")[:_MOST_LEVELS])
    if other.kind == "number" and len(other.grid) > _MOST_LEVELS:
        chosen = np.unique(np.searchsorted(np.cumsum(other.share), _QUANTILES))
    places = np.indices((len(along.grid), len(chosen))).reshape(2, -1)
    rows = range(places.shape[1])

    def column(name: Any, curve: Curve, at: Any) -> Column:
        if curve.grid.dtype == object:
            return Column(name, curve.dtype, curve.grid, at, rows)
        return Column(name, curve.dtype, curve.grid[at], None, rows)

    columns = {
        along_column: column(along_column, along, places[0]),
        other_column: column(other_column, other, chosen[places[1]]),
    }
    values = model._contributions(Table(tuple(columns), rows, columns.__getitem__))[:, term, output]
    names = [short(cell, 14) for cell in to_cells(other.grid[chosen], other.dtype).tolist()]
    curve = replace(along, values=values.reshape(-1, len(chosen)), error=None)
    return Pair(curve, short(other.name, 18), names)
