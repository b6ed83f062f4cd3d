"""One column over time, with its fills and their intervals."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from sklearn.utils.validation import check_is_fitted

from graphlearn.core import Array, nearest
from graphlearn.networks import Adapter, Network, filled_copy, network_of, records_for
from graphlearn.plot import _style
from graphlearn.plot._style import BLUE, INK, ORANGE, counted, short
from graphlearn.records import Column, as_table, is_time

_MOST_PANELS = 4
# With at most this many records in a panel, each is a dot and each interval a bar.
_FEW = 120


def series(network: Any, X: Any, column: Hashable, *, group: Any = None) -> Figure:
    """Draw a column over time: its observed values, and its fills with their 90% intervals.

    Parameters
    ----------
    network : GaussianNetwork
        Fitted with a time, which was declared or inferred.
    X : records
        With their gaps, in memory. All of them inform the fills, whichever are drawn, so pass a
        stretch of time to look closer.
    column : hashable
        A column of numbers.
    group : optional
        A value of a group, such as one station or patient, or a list of them. By default each
        group has a panel, and of many the four with the most gaps are drawn.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import networkx as nx
    >>> import numpy as np
    >>> import graphlearn as gl
    >>> hour = np.arange(200)
    >>> X = {"hour": hour, "tide": np.where(hour % 50 < 45, np.sin(hour / 8), np.nan)}
    >>> graph = nx.empty_graph(["tide"])
    >>> graph.add_node("hour", kind="time")
    >>> figure = gl.plot.series(gl.GaussianNetwork(graph).fit(X), X, "tide")
    """
    if not isinstance(network, Network | Adapter):
        raise TypeError(f"plot.series needs a network; got {type(network).__name__}.")
    check_is_fitted(network)
    network, table = network_of(network), records_for(network, X)
    times, groups = (
        [
            table[node["columns"]]
            for _, node in network.graph_.nodes(data=True)
            if node.get("kind") == kind
        ]
        for kind in ("time", "group")
    )
    if not times:
        raise ValueError(
            "the network has no time. Declare one, as in graph.add_node('day', kind='time')."
        )
    if column not in table.names:
        raise ValueError(f"X has no column {column!r}. {nearest(column, table.names)}")
    time = times[0].quantified()
    panels = _panels(groups, group, time.observed)
    filled, found = filled_copy(network, X, None, 0.9)
    values, gaps = as_table(filled)[column].quantified(), ~table[column].quantified().observed
    if not values.is_numbers or is_time(values.dtype):
        raise ValueError(f"plot.series draws numbers, and {column!r} holds none.")
    ends = np.asarray(found.intervals.get(column, np.full((len(table), 2), np.nan)), dtype=float)
    gaps &= values.observed

    counts = np.array([gaps[rows].sum() for _, rows in panels])
    most = _MOST_PANELS if group is None else 3 * _MOST_PANELS
    drawn = np.sort(np.argsort(-counts, kind="stable")[:most])
    note = f"{counted(counts[drawn].sum(), 'gap')} filled."
    if len(drawn) < len(panels):
        note += f" Of {len(panels):,} groups, those with the most; choose others with group=."
    title = f"{short(column)} over {short(time.name)}"
    figure = _style.new_figure(9.0, 1.2 + 1.5 * len(drawn), title, note)
    grid = figure.subplots(len(drawn), sharex=True, squeeze=False)[:, 0]
    for axes, (name, rows) in zip(grid, (panels[at] for at in drawn), strict=True):
        rows = rows[values.observed[rows]]
        rows = rows[np.argsort(time.values[rows], kind="stable")]
        _style.tidy(axes, "bottom", "left").set_title(name, loc="left", size=9, color=INK)
        _draw(axes, time.values[rows], values.values[rows], gaps[rows], ends[rows])
    _style.as_times(grid[-1].xaxis, time.dtype)
    handles = [
        Line2D([], [], color=BLUE, label="observed"),
        Line2D([], [], color=ORANGE, label="filled"),
        Patch(color=ORANGE, alpha=0.25, lw=0, label="90% interval"),
    ]
    figure.legend(handles=handles, loc="outside lower right", ncols=3, frameon=False, fontsize=8.5)
    return _style.finished(figure)


def _panels(groups: list[Column], wanted: Any, kept: Array) -> list[tuple[str, Array]]:
    """A title and the ``kept`` rows for each series, or for those with a ``wanted`` group."""
    if wanted is not None and not groups:
        raise ValueError("the network has no groups. Leave group out.")
    if wanted is not None:
        wanted = wanted if isinstance(wanted, list) else [wanted]
        places = np.max([each.index_in(wanted) for each in groups], axis=0)
        for value in (value for at, value in enumerate(wanted) if at not in places):
            known = [cell for each in groups for cell in dict.fromkeys(each.cells())]
            raise ValueError(f"X has no group {value!r}. {nearest(value, known)}")
        kept = kept & (places >= 0)
    if not len(rows := np.flatnonzero(kept)):
        raise ValueError("no record has a time, so there is nothing to draw.")
    codes = np.column_stack([0 * rows, *(each.distinct()[1][rows] for each in groups)])
    _, first, series, sizes = np.unique(
        codes, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    parts = np.split(rows[np.argsort(series.ravel(), kind="stable")], np.cumsum(sizes)[:-1])
    names = [[f"{short(g.name)} {short(c)}" for c in g.take(rows[first]).cells()] for g in groups]
    return [(", ".join(own[at] for own in names), part) for at, part in enumerate(parts)]


def _draw(axes: Axes, time: Array, values: Array, gaps: Array, ends: Array) -> None:
    """A run of fills is joined to the observed values on either side, which are certain."""
    joined = np.convolve(gaps, np.ones(3))[1:-1] > 0
    few = len(time) <= _FEW
    axes.plot(time, np.where(joined, values, np.nan), color=ORANGE, lw=1)
    axes.plot(time, np.where(gaps, np.nan, values), color=BLUE, lw=1)
    dots: dict[str, Any] = {"ls": "", "marker": "o", "ms": 4 if few else 1.2, "mew": 0}
    axes.plot(time[~gaps], values[~gaps], color=BLUE, **dots)
    if few:
        axes.plot(time[gaps], values[gaps], color=ORANGE, **dots)
        axes.vlines(time[gaps], *ends[gaps].T, color=ORANGE, alpha=0.25, lw=4)
    else:
        low, high = np.where(gaps[:, None], ends, values[:, None]).T
        axes.fill_between(time, low, high, joined.tolist(), color=ORANGE, alpha=0.25, lw=0)
