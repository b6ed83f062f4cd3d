"""Survival curves: those that a model predicts, and beside them those that came true."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from graphlearn.additive import AdditiveSurvival, cumulative_hazard, training_curve, training_table
from graphlearn.core import Array, nearest
from graphlearn.evaluation import Reliability
from graphlearn.plot import _style
from graphlearn.plot._style import FAINT, GREY, LIGHT, SERIES, counted, short
from graphlearn.records import Column, as_table, in_order, is_dask, to_cells
from graphlearn.records.outcomes import Outcome

_POINTS = 200
# The most subjects whose curves are averaged, and the most that are drawn faintly behind.
_MOST_ROWS, _FAINT_ROWS = 10_000, 60
# Subjects are split by risk into at most five parts, each of at least this many.
_FEWEST_ROWS = 25
# From the lowest risk to the highest.
_BY_RISK = ("#0072B2", "#56B4E9", "#009E73", "#E69F00", "#D55E00")
_PARTS = {1: "", 2: "half", 3: "third", 4: "quarter", 5: "fifth"}

# Each curve's name, colour and rows.
_Groups = list[tuple[str, str, Array]]


def survival(model: Any, X: Any, *, by: Hashable | None = None) -> Figure:
    """Draw the survival curves that a model predicts, beside the Kaplan-Meier curve of training.

    Up to six subjects get a curve each. More get the mean curve of each fifth of risk.

    Parameters
    ----------
    model : AdditiveSurvival
        Fitted.
    X : records
    by : hashable, optional
        A column of ``X`` with up to six values. Each gets the mean curve of its subjects.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import graphlearn as gl
    >>> X = {"stage": [1, 2, 3] * 20}
    >>> y = {"time": [(60 + i) / X["stage"][i] for i in range(60)], "event": [1, 1, 1, 0] * 15}
    >>> figure = gl.plot.survival(gl.AdditiveSurvival().fit(X, y), X, by="stage")
    """
    if not isinstance(model, AdditiveSurvival):
        raise TypeError(f"plot.survival needs an AdditiveSurvival; got {type(model).__name__}.")
    if is_dask(X):
        raise TypeError("plot.survival needs the records in memory. Pass X.compute(), or a sample.")
    if not (count := len(table := training_table(model, X))):
        raise ValueError("X has no records, so there is no curve to draw.")
    some, times = (
        slice(None, None, -(-count // _MOST_ROWS)),
        np.linspace(0, model.follow_up_, _POINTS),
    )
    curves = model.predict_survival(table.take(some), times)
    if by is not None:
        if by not in (given := as_table(X)).names:
            raise ValueError(f"X has no column {by!r}. {nearest(by, given.names)}")
        groups = _by_value(given[by].take(some))
    elif count <= len(SERIES):
        groups = [(f"row {row}", SERIES[row], np.array([row])) for row in range(count)]
    else:
        groups = _by_risk(model.predict(table.take(some)), min(count // 3, len(_BY_RISK)))
    note = f"{counted(count, 'subject')}."
    note += " Bold: the mean curve of each group. Faint: single subjects." * (count > len(groups))
    axes = _axes("Predicted survival", note, model.follow_up_)
    if count > len(groups):
        axes.plot(
            times, curves[:: -(-len(curves) // _FAINT_ROWS)].T, color=LIGHT, lw=0.5, alpha=0.6
        )
    for _, colour, rows in groups:
        axes.plot(times, curves[rows].mean(axis=0), color=colour, lw=2)
    axes.plot(times, training_curve(model, times), color=GREY, lw=1.3, ls="--")
    return _finished(axes, groups, {"all in training": {"ls": "--"}})


def draw_survival_calibration(found: Reliability) -> Figure:
    """Mean predicted curves beside Kaplan-Meier's, for subjects grouped by predicted survival."""
    times, (time, event, weight) = np.asarray(found.times), found.outcome.T
    parts = int(np.clip(len(time) // _FEWEST_ROWS, 1, len(_BY_RISK)))
    groups = _by_risk(-found.stated.mean(axis=1), parts)
    note = f"{counted(len(time), 'subject')}. Honest curves follow the steps of their colour."
    axes = _axes("Do the survival curves come true?", note, times[-1])
    steps = np.linspace(0, times[-1], _POINTS)
    for _, colour, rows in groups:
        hazard = cumulative_hazard(Outcome(time, event > 0, weight).take(rows))
        followed = steps[steps <= time[rows].max()]
        axes.step(followed, np.exp(-hazard.at(followed)), where="post", color=colour, lw=0.9)
        stated = np.average(found.stated[rows], axis=0, weights=weight[rows])
        axes.plot(times, stated, color=colour, lw=2.4, marker="o" * (len(times) == 1))
    return _finished(axes, groups, {"predicted": {"lw": 2.4}, "Kaplan-Meier": {"lw": 0.9}})


def _by_risk(risk: Array, parts: int) -> _Groups:
    names = [f"{_PARTS[parts]} {place + 1}" for place in range(parts)]
    names[0], names[-1] = f"{names[0]}: lowest risk", f"{names[-1]}: highest risk"
    colours = [_BY_RISK[int(at)] for at in np.linspace(0, len(_BY_RISK) - 1, parts)]
    rows = np.array_split(np.argsort(risk, kind="stable"), parts)
    return list(zip(names if parts > 1 else ["all"], colours, rows, strict=True))


def _by_value(column: Column) -> _Groups:
    values, codes = column.distinct()
    if len(values) > len(SERIES):
        raise ValueError(
            f"by names {column.name!r}, which has {len(values):,} values, and {len(SERIES)} curves "
            "are the most. Add a column that groups them."
        )
    cells, name = to_cells(values, column.dtype).tolist(), short(column.name, 14)
    groups = [
        (f"{name} = {short(cells[code], 16)}", colour, codes == code)
        for code, colour in zip(in_order(values, column.order), SERIES, strict=False)
    ]
    return groups + [(f"{name}: missing", _style.INK, codes < 0)] * bool((codes < 0).any())


def _axes(title: str, note: str, end: float) -> Axes:
    axes = _style.tidy(_style.new_figure(7.4, 4.0, title, note).subplots(), "left", "bottom")
    axes.grid(color=FAINT, lw=0.7)
    axes.set(xlim=(0, end or 1.0), xlabel="time", ylabel="chance of no event so far")
    axes.yaxis.set_major_formatter(PercentFormatter(1.0))
    return axes


def _finished(axes: Axes, groups: _Groups, styles: dict[str, dict[str, Any]]) -> Figure:
    # The curves of a rare event would huddle at the top of the whole range.
    low = axes.dataLim.ymin if 0.5 < axes.dataLim.ymin < 1 else 0.0
    axes.set_ylim(max(low - 0.05 * (1 - low), 0), 1 + 0.02 * (1 - low))
    handles = [Line2D([], [], color=colour, lw=2) for _, colour, _ in groups]
    handles += [Line2D([], [], color=GREY, **style) for style in styles.values()]
    # A label that starts with an underscore would be left out of the legend.
    names = [" " + name for name in (*(name for name, _, _ in groups), *styles)]
    axes.legend(
        handles, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8.5
    )
    figure = axes.figure
    assert isinstance(figure, Figure)
    return _style.finished(figure)
