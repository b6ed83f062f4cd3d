"""An interaction of two columns, as curves over one of them at a few values of the other."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphlearn.additive import Curve, pair_margins, term_curve, term_leaves, term_values
from graphlearn.plot._style import short
from graphlearn.records import Column, Table, to_cells

_MOST_LEVELS = 4
_QUANTILES = (0.1, 0.5, 0.9)


@dataclass
class PairCurves:
    """``curve.values`` has a column for each of the other leaf's values, which ``names`` spell."""

    curve: Curve
    other: str
    names: list[str]


def is_pair(model: Any, term: int) -> bool:
    return bool(pair_margins(model, term))


def pair_of(model: Any, term: int, output: int) -> PairCurves:
    margins = zip(pair_margins(model, term), term_leaves(model, term), strict=True)
    # The finer column goes along the axis.
    curves = sorted(
        ((curve, leaf.columns[0]) for q, leaf in margins if (curve := term_curve(model, q))),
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
    values = term_values(model, term, Table(tuple(columns), rows, columns.__getitem__))[:, output]
    names = [short(cell, 14) for cell in to_cells(other.grid[chosen], other.dtype).tolist()]
    curve = replace(along, values=values.reshape(-1, len(chosen)), error=None)
    return PairCurves(curve, short(other.name, 18), names)
