"""Drawn values beside the observed ones."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from graphlearn.core import nearest
from graphlearn.plot import _style
from graphlearn.plot._style import INK, LIGHT, ORANGE, counted, short
from graphlearn.records import Column, as_table, in_order
from graphlearn.relations import as_read

_MOST_PANELS, _ACROSS = 12, 3
_MOST_LEVELS, _MOST_BINS = 10, 24


def draws(X: Any, copies: Sequence[Any], *, columns: Sequence[Hashable] | None = None) -> Figure:
    """Draw how the values that ``sample`` drew are spread, beside the observed values.

    They may rightly differ, when gaps are likelier in some kinds of record. Look for a difference
    that the other columns cannot explain.

    Parameters
    ----------
    X : records
        With their gaps.
    copies : list of records
        What ``sample(X)`` returned.
    columns : list, optional
        By default the 12 columns of numbers or labels with the most cells drawn.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import graphlearn as gl
    >>> X = {"age": [31, None, 58, 44]}
    >>> figure = gl.plot.draws(X, [{"age": [31, 44, 58, 44]}, {"age": [31, 58, 58, 44]}])
    """
    table = as_read(as_table(X))
    tables = [as_read(as_table(c)) for c in copies] if isinstance(copies, list | tuple) else []
    if not tables or any(len(copy) != len(table) for copy in tables):
        raise ValueError("copies must be a list of completed copies of X, as sample(X) returns.")
    panels = {}
    for name in (
        table.names if columns is None else [columns] if isinstance(columns, str) else columns
    ):
        if name not in table.names:
            raise ValueError(f"X has no column {name!r}. {nearest(name, table.names)}")
        seen = table[name].observed
        filled = [c[name].quantified() if table[name].is_numbers else c[name] for c in tables]
        drawn = [column.take(~seen & column.observed) for column in filled]
        if seen.any() and any(map(len, drawn)) and table[name].dtype not in ("vector", "object"):
            panels[name] = table[name].take(seen), drawn
    if not panels:
        raise ValueError("no number or label was drawn in those columns, so there is no plot.")
    names = sorted(panels, key=lambda name: len(panels[name][0]))[:_MOST_PANELS]
    across, down = min(len(names), _ACROSS), math.ceil(len(names) / _ACROSS)
    note = f"Shares of each column's cells, in {counted(len(tables), 'draw')}."
    note += f" Of {len(panels)} columns, those with the most gaps." * (len(panels) > len(names))
    figure = _style.new_figure(
        max(2.9 * across, 5), 0.4 + 2 * down, "Drawn and observed values", note
    )
    for place, name in enumerate(names):
        axes, (observed, drawn) = figure.add_subplot(down, across, place + 1), panels[name]
        few = not observed.is_numbers or len(observed.distinct()[0]) <= _MOST_LEVELS // 2
        (_levels if few else _numbers)(_style.tidy(axes, "bottom"), observed, drawn)
        title = f"{short(name, 20)} ({counted(max(map(len, drawn)), 'gap')})"
        axes.set_title(title, loc="left", size=9, color=INK)
    handles = [Patch(color=LIGHT, label="observed"), Line2D([], [], color=ORANGE, label="one draw")]
    figure.legend(handles=handles, loc="outside lower right", ncols=2, frameon=False, fontsize=8.5)
    return _style.finished(figure)


def _numbers(axes: Axes, observed: Column, drawn: list[Column]) -> None:
    everything = np.concatenate([column.values for column in (observed, *drawn)])
    count = int(np.clip(np.sqrt(max(map(len, drawn))), 6, _MOST_BINS))
    low, high = np.quantile(everything, [0.002, 0.998])
    edges = np.histogram_bin_edges(everything, count, (low, high))

    def shares(column: Column) -> Any:
        return np.histogram(column.values.clip(edges[0], edges[-1]), edges)[0] / max(len(column), 1)

    axes.stairs(shares(observed), edges, fill=True, color=LIGHT)
    for column in drawn:
        axes.plot(edges[:-1] + np.diff(edges) / 2, shares(column), color=ORANGE, lw=0.9, alpha=0.5)
    axes.set_yticks([])
    _style.as_times(axes.xaxis, observed.dtype)


def _levels(axes: Axes, observed: Column, drawn: list[Column]) -> None:
    levels, codes = observed.distinct()
    common = np.argsort(-np.bincount(codes), kind="stable")[:_MOST_LEVELS]
    common = common[in_order(levels[common], observed.order)]
    rows = np.arange(len(common))

    def shares(column: Column) -> Any:
        places = column.index_in(levels[common].tolist())
        return np.bincount(places + 1, minlength=len(rows) + 1)[1:] / max(len(column), 1)

    axes.barh(rows, shares(observed), height=0.7, color=LIGHT)
    for column in drawn:
        axes.vlines(shares(column), rows - 0.35, rows + 0.35, color=ORANGE, lw=0.9, alpha=0.5)
    axes.set_yticks(rows, [short(observed.take(codes == code).cells()[0], 14) for code in common])
    axes.tick_params(axis="y", length=0)
    axes.invert_yaxis()
