"""The terms of a table estimator: figures 1 and 3 of Pelckmans et al."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from graphlearn.additive import Curve, class_order, term_curve, term_leaves
from graphlearn.core import Array, nearest
from graphlearn.plot import _style
from graphlearn.plot._pairs import PairCurves, is_pair, pair_of
from graphlearn.plot._quoting import Quoting
from graphlearn.plot._style import FAINT, GREY, INK, LIGHT, SERIES, short
from graphlearn.plot._terms import check_additive, level_index, towards
from graphlearn.records import in_order, to_cells

_MOST_TERMS = 9
_MOST_LEVELS = 8
_BINS = 24
# This share of records may lie beyond each end of an axis, so that a wild one cannot squeeze it.
_TAIL = 0.005


def components(
    model: Any, X: Any = None, *, terms: Sequence[Any] | None = None, level: Any = None
) -> Figure:
    """Draw what each term of a table estimator adds to the score, on one scale.

    A panel shows a term's curve, or a point for each level, within two standard errors if the
    estimator has them. Grey bars along the bottom are the column's training values. Bars at the
    right are the spread of the term's own values, from which a missing cell's is drawn. An
    interaction of two columns is a curve over one, at a few values of the other.

    Parameters
    ----------
    model : estimator
        A fitted ``AdditiveClassifier``, ``AdditiveRegressor``, ``AdditiveSurvival``,
        ``AdditiveSVC`` or ``AdditiveLSSVC``.
    X : records, optional
        A term of text, objects or many columns has no curve. With ``X``, it is drawn as the
        spread of its contributions to these records; without, it is left out.
    terms : list, optional
        Names from ``term_names_``. By default the nine most important.
    level : optional
        The one class whose score to draw. By default the second of two (the higher, if ordered), or
        up to six of more.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import graphlearn as gl
    >>> X = {"dose": list(range(40)), "sex": ["f", "m"] * 20}
    >>> model = gl.AdditiveRegressor().fit(X, [min(dose, 25) for dose in X["dose"]])
    >>> figure = gl.plot.components(model, terms=["dose"])
    """
    check_additive(model, "components")
    return draw_components(model, X, terms, level, Quoting())


def draw_components(model: Any, X: Any, terms: Any, level: Any, quoting: Quoting) -> Figure:
    single = level is not None or len(getattr(model, "classes_", ())) <= 2
    curves = _chosen(model, terms, lambda term: X is not None or (single and is_pair(model, term)))
    outputs, sign = _outputs(model, curves, level, quoting)
    across = 2 if len(curves) == 4 else min(len(curves), 3)
    down = -(-len(curves) // across)
    title = f"What each term adds to {_subject(model, outputs, sign, quoting)}"
    banded = len(outputs) == 1 and any(c and c.error is not None for c in curves.values())
    note = "Band: two standard errors. " * banded + "Bottom: the column's values."
    note += " Right: the term's values."
    if len(curves) < len(model.term_names_):
        note += f" {len(curves)} of {len(model.term_names_)} terms."
    figure = _style.new_figure(max(3.2 * across, 6.8), 0.3 + 2.35 * down, title, note)
    grid = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    found, spreads = None, {}
    for axes, (term, curve) in zip(grid, curves.items(), strict=False):
        _style.tidy(axes, "left", "bottom").axhline(0, color=LIGHT, lw=0.8)
        axes.set_title(short(model.term_names_[term], 30), size=9.5, color=INK, loc="left")
        if curve is not None:
            named = quoting.allows(term_leaves(model, term)[0], curve.grid)
            _draw_curve(axes, curve, sign * curve.values[:, outputs], named)
        elif len(outputs) == 1 and is_pair(model, term):
            _draw_pair(axes, pair_of(model, term, outputs[0], quoting), sign)
        elif X is not None:
            found = np.atleast_3d(model.contributions(X)) if found is None else found
            spreads[axes] = sign * found[:, term, outputs]
    low, high = _reach(grid, list(spreads.values()))
    for axes, values in spreads.items():
        _draw_spread(axes, values, low, high)
    grid[0].set_ylim(low - 0.14 * (high - low), high)
    for axes in grid[len(curves) :]:
        axes.remove()
    if len(outputs) > 1:
        # A label that starts with an underscore would be left out of the legend.
        names = [" " + short(model.classes_[output], 18) for output in outputs]
        handles = [Line2D([], [], color=colour, lw=2) for colour in SERIES[: len(outputs)]]
        figure.legend(
            handles,
            names,
            loc="outside lower center",
            ncols=min(len(names), 2 * across),
            frameon=False,
            fontsize=8.5,
            handlelength=1.2,
            handletextpad=0.3,
        )
    return _style.finished(figure)


def _chosen(model: Any, terms: Any, drawable: Callable[[int], bool]) -> dict[int, Curve | None]:
    names, found = model.term_names_, {}
    if terms is None:
        for term in np.argsort(-model.importances_, kind="stable").tolist():
            curve = term_curve(model, term)
            if curve is not None or drawable(term):
                found[term] = curve
            if len(found) == _MOST_TERMS:
                break
    for name in [terms] if isinstance(terms, str) else () if terms is None else terms:
        if str(name) not in names:
            raise ValueError(f"terms names {name!r}, which is no term. {nearest(name, names)}")
        term = names.index(str(name))
        found[term] = term_curve(model, term)
        if found[term] is None and not drawable(term):
            raise ValueError(f"the term {name!r} has no curve. Pass X, to draw its spread.")
    if not found:
        raise ValueError("there is no term with a curve to draw. Pass X, to draw their spreads.")
    return found


def _outputs(
    model: Any, curves: dict[int, Curve | None], level: Any, quoting: Quoting
) -> tuple[list[int], int]:
    """Which of the model's scores to draw, and whether to turn over that of two classes."""
    classes = len(getattr(model, "classes_", ()))
    if level is not None:
        index = level_index(model, level)
        return ([index], 1) if classes > 2 else ([0], 2 * index - 1)
    if classes == 2 and in_order(model.classes_, class_order(model))[0]:
        return [0], -1
    if classes <= 2:
        return [0], 1
    moved = sum((c.share @ np.square(c.values) for c in curves.values() if c), np.zeros(classes))
    ranked = np.argsort(-moved, kind="stable")
    named = ranked[quoting.allows_levels(model.classes_)[ranked]]
    shown = np.sort(named[: len(SERIES)] if len(named) else ranked[:1])
    return shown[in_order(model.classes_[shown], class_order(model))].tolist(), 1


def _subject(model: Any, outputs: list[int], sign: int, quoting: Quoting) -> str:
    classes = len(getattr(model, "classes_", ()))
    if len(outputs) > 1:
        return "each class's score" if len(outputs) == classes else f"{len(outputs)} of the scores"
    index = outputs[0] if classes > 2 else int(sign > 0) if classes == 2 else None
    return towards(model, index, quoting)


def _reach(grid: Any, spreads: list[Array]) -> tuple[float, float]:
    """Room for every curve, and for its band unless that would flatten the curves."""
    drawn = [np.ravel(line.get_ydata()) for axes in grid for line in axes.lines]
    drawn += [np.quantile(values, [_TAIL, 1 - _TAIL]) for values in spreads if values.size]
    low, high = np.concatenate(drawn).min(), np.concatenate(drawn).max()
    span = (high - low) or 1.0
    bottom, top = grid[0].get_ylim()
    return (
        float(np.clip(bottom, low - 0.2 * span, low - 0.05 * span)),
        float(np.clip(top, high + 0.05 * span, high + 0.2 * span)),
    )


def _draw_pair(axes: Axes, pair: PairCurves, sign: int) -> None:
    _draw_curve(axes, pair.curve, sign * pair.curve.values, pair.named)
    handles = [Line2D([], [], color=colour, lw=2) for colour in SERIES[: len(pair.names)]]
    axes.legend(
        handles,
        [" " + name for name in pair.names],
        title=pair.other,
        fontsize=7,
        title_fontsize=7,
        ncols=2 if len(handles) > 1 else 1,
        handlelength=0.8,
        handletextpad=0.2,
        columnspacing=0.8,
        framealpha=0.6,
        edgecolor="none",
        loc="best",
    )
    axes.set_xlabel(short(pair.curve.name, 30), size=8)


def _draw_curve(axes: Axes, curve: Curve, values: Array, named: Array) -> None:
    """``named`` says which points of the grid may be spelled out."""
    error = None if curve.error is None or values.shape[1] > 1 else 2 * curve.error
    if curve.kind == "label" or len(curve.grid) <= 2:
        _draw_levels(axes, curve, values, error, named)
        kept = np.arange(len(curve.grid))
    else:
        kept = _draw_numbers(axes, curve, values, error)
    if values.shape[1] == 1:
        _draw_margin(axes, values[kept, 0], curve.share[kept])


def _draw_numbers(axes: Axes, curve: Curve, values: Array, error: Array | None) -> Array:
    below = np.cumsum(curve.share)
    kept = np.flatnonzero((below > _TAIL) & (below - curve.share < 1 - _TAIL))
    kept = kept if len(kept) > 2 else np.arange(len(below))
    x, share = curve.grid[kept].astype(float), curve.share[kept]
    few = len(x) <= _BINS
    for column, colour in zip(values[kept].T, SERIES, strict=False):
        axes.plot(x, column, color=colour, lw=1.8, marker="o" if len(x) <= 12 else "", ms=3.5)
        if error is not None:
            ends = column - error[kept], column + error[kept]
            axes.fill_between(x, *ends, color=colour, alpha=0.17, lw=0)
    if few:
        _draw_floor(axes, x, share, max(0.6 * np.diff(x).min(), np.ptp(x) / 100))
    else:
        heights, edges = np.histogram(x, _BINS, weights=share)
        _draw_floor(axes, (edges[1:] + edges[:-1]) / 2, heights, 0.9 * np.ptp(x) / _BINS)
    if not _style.as_times(axes.xaxis, curve.dtype):
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=bool(np.all(x == np.round(x)))))
    return kept


def _draw_levels(
    axes: Axes, curve: Curve, values: Array, error: Array | None, named: Array
) -> None:
    if not named.any():
        axes.set_xticks([])
        axes.set_xlabel("its values are too rare to name", size=8)
        return
    common = int(np.sum(curve.share > _TAIL))
    count = min(common if common > 1 else len(curve.grid), _MOST_LEVELS)
    ranked = np.argsort(-curve.share, kind="stable")
    kept = np.sort(ranked[named[ranked]][:count])
    by_value = curve.grid.dtype == object and len(kept) > 2
    order = values[kept, 0] if by_value else [str(level) for level in curve.grid[kept]]
    if not curve.ordered:
        kept = kept[np.argsort(order if curve.grid.dtype == object else curve.grid[kept])]
    x, series = np.arange(len(kept)), values.shape[1]
    for place, (column, colour) in enumerate(zip(values[kept].T, SERIES, strict=False)):
        shifted = x + 0.6 * (place - (series - 1) / 2) / series
        bars = None if error is None else error[kept]
        axes.errorbar(shifted, column, bars, fmt="o", color=colour, ms=5 - (series > 1), lw=1.3)
    _draw_floor(axes, x, curve.share[kept], 0.6)
    names = [short(level, 14) for level in to_cells(curve.grid[kept], curve.dtype).tolist()]
    slanted = max(map(len, names)) * len(names) > 30
    slant: dict[str, Any] = (
        {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    )
    axes.set_xticks(x, names, size=7.5 if slanted else 8.5, **slant)
    axes.set_xlim(-0.6, len(kept) - 0.4)
    if len(curve.grid) > len(kept):
        axes.set_title(f"{len(kept)} commonest", size=7.5, color=GREY, loc="right")


def _draw_floor(axes: Axes, x: Array, heights: Array, width: float) -> None:
    heights = 0.12 * heights / (heights.max() or 1)
    axes.bar(x, heights, width, color=LIGHT, alpha=0.7, transform=axes.get_xaxis_transform())


def _draw_margin(axes: Axes, values: Array, share: Array) -> None:
    """The density of the term's values, as in the right panels of the paper's figure 1."""
    margin = axes.inset_axes((1.01, 0, 0.13, 1), sharey=axes)
    margin.set_axis_off()
    if len(values) <= _MOST_LEVELS or np.ptp(values) < 1e-9:
        margin.hlines(values, 0, share, color=SERIES[0], alpha=0.45, lw=3)
    else:
        heights, edges = np.histogram(values, 12, weights=share)
        margin.stairs(
            heights, edges, orientation="horizontal", fill=True, color=SERIES[0], alpha=0.35
        )
    margin.set_xlim(left=0)


def _draw_spread(axes: Axes, values: Array, low: float, high: float) -> None:
    look: dict[str, Any] = {"fill": True, "alpha": 0.35} if values.shape[1] == 1 else {}
    for column, colour in zip(values.T, SERIES, strict=False):
        heights, edges = np.histogram(column, 2 * _BINS, range=(low, high))
        axes.stairs(heights, edges, orientation="horizontal", color=colour, **look)
    axes.set(xticks=[], facecolor=(FAINT, 0.35))
    axes.set_xlabel("no curve: the spread of its values", size=8)
