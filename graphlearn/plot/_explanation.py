"""Why a table estimator gives one record its answer."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from graphlearn.additive import inferred_terms, term_leaves, training_table
from graphlearn.core import check_number
from graphlearn.plot import _style
from graphlearn.plot._style import BLUE, GREY, INK, LIGHT, ORANGE, counted, percent, short
from graphlearn.plot._terms import check_additive, level_index, towards
from graphlearn.records import Table

_MOST_TERMS = 14


def explanation(model: Any, X: Any, row: int = 0, *, level: Any = None) -> Figure:
    """Draw what each term adds to one record's score, the largest first.

    A contribution that rests on a missing cell or an unknown level was inferred, not measured.
    Its bar is hollow and hatched, and its label says so.

    Parameters
    ----------
    model : estimator
        A fitted ``AdditiveClassifier``, ``AdditiveRegressor``, ``AdditiveSVC`` or
        ``AdditiveLSSVC``.
    X : records
    row : int
        The record's position in ``X``.
    level : optional
        The class whose score to explain; by default the predicted one.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import graphlearn as gl
    >>> X = {"dose": list(range(40)), "sex": ["f", "m"] * 20}
    >>> model = gl.AdditiveClassifier().fit(X, ["ill"] * 15 + ["well"] * 25)
    >>> figure = gl.plot.explanation(model, [{"dose": 30, "sex": None}])
    """
    check_additive(model, "explanation")
    table = training_table(model, X)
    check_number("row", row, least=-len(table), below=len(table), whole=True)
    record = table.take(np.array([row % len(table)]))
    effects, start = model.contributions(record)[0], model.intercept_
    index = None if level is None else level_index(model, level)
    if hasattr(model, "classes_"):
        chances = model.predict_proba(record)[0]
        index = int(chances.argmax()) if index is None else index
        title = f"Probability of “{short(model.classes_[index])}”: {percent(chances[index])}"
        sign = 1 if index else -1
        by_class = effects.ndim == 2
        effects, start = (
            (effects[:, index], start[index]) if by_class else (sign * effects, sign * start)
        )
    else:
        low, high = model.predict_interval(record)[0]
        title = f"Prediction: {short(start + effects.sum())}, "
        title += f"with a 90% interval of {short(low)} to {short(high)}"

    inferred = inferred_terms(model, record)[0]
    ranked = np.argsort(-np.abs(effects), kind="stable")
    shown, rest = np.split(ranked, [_MOST_TERMS if len(ranked) > _MOST_TERMS + 1 else len(ranked)])
    labels = [_label(model, record, term, inferred[term]) for term in shown]
    values, guessed = effects[shown], inferred[shown]
    if len(rest):
        some = int(inferred[rest].sum())
        labels.append(counted(len(rest), "other term") + f" ({some} inferred)" * bool(some))
        values, guessed = np.append(values, effects[rest].sum()), np.append(guessed, False)

    note = f"The terms take the score from the intercept, {short(start)}, to "
    note += f"{short(start + effects.sum())}."
    figure = _style.new_figure(8.0, 0.9 + 0.28 * len(values), title, note)
    axes, rows = _style.tidy(figure.subplots(), "bottom"), np.arange(len(values))
    colours = np.where(values >= 0, BLUE, ORANGE).tolist()
    colours[len(shown) :] = [LIGHT] * (len(values) - len(shown))
    bars = axes.barh(rows, values, height=0.66, color=colours, edgecolor=colours)
    largest = np.abs(values).max() or 1.0
    digits = int(np.clip(2 - np.floor(np.log10(largest)), 0, 12))
    axes.bar_label(bars, [f"{v:+z,.{digits}f}" for v in values], padding=3, size=8, color=GREY)
    axes.axvline(0, color=INK, lw=0.8)
    axes.set_yticks(rows, labels)
    axes.tick_params(axis="y", length=0)
    for bar, label, hollow in zip(bars, axes.get_yticklabels(), guessed, strict=True):
        if hollow:
            bar.set(facecolor="white", hatch="/////")
            label.set(color=GREY, style="italic")
    room = 0.14 * (np.ptp([0, *values]) or 1.0)
    axes.set(xlim=(min(0, *values) - room, max(0, *values) + room), ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlabel(f"added to {towards(model, index)}")
    if guessed.any():
        measured = Patch(color=GREY, label="measured")
        hatched = Patch(fc="white", ec=GREY, hatch="/////", label="inferred, not measured")
        figure.legend(
            handles=[measured, hatched],
            loc="outside lower right",
            ncols=2,
            frameon=False,
            fontsize=8.5,
        )
    return _style.finished(figure)


def _label(model: Any, record: Table, term: int, inferred: bool) -> str:
    members, name = term_leaves(model, term), short(model.term_names_[term], 30)
    if len(members) > 1 or members[0].stacked:
        held = any(record[column].observed[0] for leaf in members for column in leaf.columns)
        return name + (" (partly inferred)" if held else " (inferred)") * bool(inferred)
    cell = record[members[0].columns[0]].cells()[0]
    if cell is None:
        return f"{name}: missing (inferred)"
    return f"{name} = {short(cell, 22)}" + " (unknown; inferred)" * bool(inferred)
