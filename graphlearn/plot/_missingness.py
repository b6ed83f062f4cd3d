"""Which cells are missing, and which go missing together."""

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from graphlearn.plot import _style
from graphlearn.plot._style import FAINT, GREY, ORANGE, counted, percent, short
from graphlearn.records import as_table
from graphlearn.relations import as_read

_MOST_COLUMNS = 40
# With few columns, the complete ones are drawn too.
_FEW_COLUMNS = 12
_PIXELS = 500


def missingness(X: Any) -> Figure:
    """Draw each column's gaps across the records, sorted so that equal patterns lie together.

    Parameters
    ----------
    X : records
        In any container that the estimators take, in memory. Of a wide table, the 40 columns
        with the most gaps are drawn.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import graphlearn as gl
    >>> figure = gl.plot.missingness({"age": [31, None, 58], "smokes": [None, None, "no"]})
    """
    table = as_read(as_table(X))
    n, names = len(table), table.names
    if not n or not names:
        raise ValueError("X has no records or no columns, so there is nothing to draw.")
    gaps = np.array([~table[name].observed for name in names])
    shares = gaps.mean(axis=1)
    incomplete = int(np.count_nonzero(shares))
    count = len(names) if len(names) <= _FEW_COLUMNS else min(incomplete or 1, _MOST_COLUMNS)
    ranked = np.argsort(-shares, kind="stable")
    packed = np.packbits(gaps[ranked], axis=0)
    order = np.lexsort(packed[::-1])[::-1]
    patterns = 1 + int((packed[:, order[1:]] != packed[:, order[:-1]]).any(axis=0).sum())

    title = (
        f"{percent(shares.mean())} of the cells are missing" if incomplete else "Nothing is missing"
    )
    note = (
        f"{counted(n, 'record')} in {counted(patterns, 'pattern')}, "
        f"{percent(np.mean(~gaps.any(axis=0)))} of them complete. "
        f"Columns with gaps: {incomplete:,} of {len(names):,}"
        + (f"; the first {count} are drawn." if incomplete > count else ".")
    )
    figure = _style.new_figure(8.0, 0.7 + 0.23 * count, title, note)
    matrix, bars = figure.subplots(1, 2, width_ratios=(5, 1), sharey=True)
    drawn, rows = ranked[:count], np.arange(count)
    # A pixel that stands for many records darkens quickly, so that a lone gap still shows.
    edges = np.linspace(0, n, min(n, _PIXELS) + 1).astype(int)
    image = np.add.reduceat(gaps[drawn][:, order], edges[:-1], axis=1, dtype=int) / np.diff(edges)
    matrix.imshow(
        np.sqrt(image),
        cmap=LinearSegmentedColormap.from_list("gaps", [FAINT, ORANGE]),
        vmin=0,
        vmax=1,
        aspect="auto",
        interpolation="nearest",
        extent=(0, n, count - 0.5, -0.5),
    )
    matrix.hlines(rows[1:] - 0.5, 0, n, color="white", lw=2)
    _style.tidy(matrix).set_yticks(rows, [short(names[column]) for column in drawn])
    matrix.tick_params(axis="y", length=0)
    matrix.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    matrix.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    matrix.set_xlabel("records, sorted by their pattern of gaps")

    drawn_bars = bars.barh(rows, shares[drawn], height=0.7, color=ORANGE, alpha=0.55)
    bars.bar_label(drawn_bars, list(map(percent, shares[drawn])), padding=3, size=8, color=GREY)
    _style.tidy(bars).set(xticks=[], xlim=(0, 1.6 * shares.max() or 1), xlabel="missing")
    bars.tick_params(axis="y", length=0)
    return _style.finished(figure)
