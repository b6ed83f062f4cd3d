"""An interaction of two columns, as curves over one of them at a few values of the other."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphlearn.additive import (
    Curve,
    pair_margins,
    term_curve,
    term_leaves,
    term_over_time,
    term_values,
)
from graphlearn.core import Array
from graphlearn.plot._quoting import Quoting, vague
from graphlearn.plot._style import short
from graphlearn.records import Column, Table, to_cells

_MOST_LEVELS = 4
_QUANTILES = (0.1, 0.5, 0.9)


@dataclass
class PairCurves:
    """``curve.values`` has a column for each of the other leaf's values, which ``names`` spell.

    ``named`` says which points of the curve's own grid may be spelled out.
    """

    curve: Curve
    other: str
    names: list[str]
    named: Array


def is_pair(model: Any, term: int) -> bool:
    return bool(pair_margins(model, term) or term_over_time(model, term))


def _in_periods(curve: Curve, cuts: Array, named: Array) -> PairCurves:
    """An effect on a hazard in the first, a middle and the last period."""
    chosen = np.unique([0, len(cuts) // 2, len(cuts) - 1])
    starts = np.append(0.0, cuts)
    middles = (starts[chosen] + starts[chosen + 1]) / 2
    names = [f"about {vague(middle, 'float', middle / 3)}" for middle in middles]
    return PairCurves(replace(curve, values=curve.values[:, chosen]), "time", names, named)


def pair_of(model: Any, term: int, output: int, quoting: Quoting) -> PairCurves:
    if changing := term_over_time(model, term):
        named = quoting.allows(term_leaves(model, term)[0], changing.grid)
        return _in_periods(changing, model.cuts_, named)
    margins = zip(pair_margins(model, term), term_leaves(model, term), strict=True)
    # The finer column goes along the axis.
    curves = sorted(
        ((curve, leaf) for q, leaf in margins if (curve := term_curve(model, q))),
        key=lambda each: (each[0].kind == "number", len(each[0].grid)),
    )
    (other, other_leaf), (along, along_leaf) = curves
    other_column, along_column = other_leaf.columns[0], along_leaf.columns[0]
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
    for place in np.flatnonzero(~quoting.allows(other_leaf, other.grid[chosen])):
        names[place] = "a rare level"
        if other.kind == "number":
            value, spread = other.grid[chosen[place]], np.ptp(other.grid[chosen]) / 2
            names[place] = "about " + vague(value, other.dtype, spread)
    curve = replace(along, values=values.reshape(-1, len(chosen)), error=None)
    return PairCurves(curve, short(other.name, 18), names, quoting.allows(along_leaf, along.grid))
