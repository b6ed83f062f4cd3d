"""A network's records as points."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from graphlearn.core import generator, nearest, subsample
from graphlearn.networks import Adapter, Network, describe, network_of, records_for
from graphlearn.plot import _style
from graphlearn.plot._style import BLUE, GREY, LIGHT, SERIES, counted, short
from graphlearn.records import Column, as_column, in_order

_MOST_POINTS = 5000
# More levels than colours get further shapes, up to this many in all.
_MARKERS, _MOST_LEVELS = "o^", 2 * len(SERIES)


def embedding(network: Any, X: Any, *, color: Any = None) -> Figure:
    """Draw records on the first two dimensions of ``network.embed``.

    Parameters
    ----------
    network : a fitted network
    X : records
        In memory. Of over 5,000, a sample is drawn. One is hollow if it lacks a class that others
        have.
    color : hashable or array-like, optional
        A column of ``X``, or a label or number for each record. The network need not know it.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import graphlearn as gl
    >>> from sklearn.datasets import load_iris
    >>> X, species = load_iris(return_X_y=True)
    >>> figure = gl.plot.embedding(gl.GaussianNetwork().fit(X), X, color=species)
    """
    if not isinstance(network, Network | Adapter):
        raise TypeError(f"plot.embedding needs a network; got {type(network).__name__}.")
    table = records_for(network, X)
    if not len(table):
        raise ValueError("X has no records, so there is nothing to draw.")
    if isinstance(color, Hashable) and not isinstance(color, tuple | range):
        if color is not None and color not in table.names:
            raise ValueError(f"color {color!r} is not a column. {nearest(color, table.names)}")
        column = table[color]
    elif len(column := as_column(color, "color")) != len(table):
        raise ValueError(f"color has {len(column):,} values, but X has {len(table):,} records.")
    if column.is_vectors:
        raise ValueError("color must hold one label or number for each record, not a vector.")
    rows = subsample(len(table), _MOST_POINTS, generator(0, "points"))
    shown, column = table.take(rows), column.take(rows)
    points = network_of(network).embed(shown, dimensions=2)
    held = np.array([c.read(shown).observed for c in describe(network).classes.values()])
    whole = np.asarray(held[held.any(axis=1)].all(axis=0))

    note = f"{counted(len(rows), 'record')}{f' of {len(table):,}' * (len(rows) < len(table))}, "
    note += "along what the classes share most."
    note += f" The {np.sum(~whole):,} hollow ones lack a class." * (not whole.all())
    figure = _style.new_figure(7.0, 4.8, "Records in one space", note)
    axes = _style.tidy(figure.subplots(), "left", "bottom")
    axes.set(xlabel="first dimension", ylabel="second dimension")
    size = float(np.clip(6000 / len(rows), 6, 30))

    def draw(chosen: Any, colours: Any, **style: Any) -> None:
        dots = axes.scatter(
            points[chosen, 0], points[chosen, 1], s=size, color=colours, lw=0.8, **style
        )
        faces = np.broadcast_to(dots.get_facecolor(), (np.sum(chosen), 4)).copy()
        dots.set(edgecolor=faces.copy(), facecolor=faces * [1, 1, 1, 0.8] * whole[chosen, None])

    if not column.observed.all():
        named = {"label": "missing"} if color is not None else {}
        draw(~column.observed, BLUE if color is None else LIGHT, **named)
    if column.is_numbers and len(column.distinct()[0]) > _MOST_LEVELS:
        shades = figure.colorbar(_scale(column), ax=axes, shrink=0.7, label=short(column.name))
        draw(column.observed, shades.mappable.to_rgba(column.objects()))
        _style.as_times(shades.ax.yaxis, column.dtype)
    elif column.observed.any():
        levels, codes = column.distinct()
        common = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:_MOST_LEVELS]
        if (rare := column.observed & ~np.isin(codes, common)).any():
            draw(rare, GREY, label="others")
        for place, code in enumerate(common[in_order(levels[common], column.order)]):
            shape, colour = divmod(place, len(SERIES))
            name = short(column.take(codes == code).cells()[0])
            # A legend leaves out a label that starts with an underscore.
            draw(codes == code, SERIES[colour], marker=_MARKERS[shape], label=f" {name}")
        figure.legend(loc="outside right center", frameon=False, fontsize=8.5)
    return _style.finished(figure)


def _scale(column: Column) -> ScalarMappable:
    return ScalarMappable(Normalize(*np.quantile(column.objects(), [0.01, 0.99])), "viridis")
