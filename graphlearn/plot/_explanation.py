"""Why a model gives one record its answer."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from graphlearn.additive import (
    AdditiveSurvival,
    blank_terms,
    inferred_terms,
    term_leaves,
    training_table,
)
from graphlearn.core import Array, check_number
from graphlearn.networks import (
    Adapter,
    Network,
    check_question,
    contributions_toward,
    describe,
    network_of,
    records_for,
)
from graphlearn.plot import _style
from graphlearn.plot._quoting import Quoting
from graphlearn.plot._style import BLUE, GREY, INK, LIGHT, ORANGE, counted, percent, short
from graphlearn.plot._terms import check_additive, level_among, level_index, towards
from graphlearn.records import Table, as_column
from graphlearn.relations import ObjectClass

_MOST_TERMS = 14
# A smaller change of a probability is not stretched across the figure.
_TELLING = 0.1


@dataclass(frozen=True)
class _Explained:
    """The figure's texts, and for each term its label, its effect and whether it was inferred.

    The axis spans at least ``least``.
    """

    title: str
    note: str
    axis: str
    labels: list[str]
    effects: Array
    inferred: Array
    least: float = 0.0


def explanation(
    model: Any, X: Any, row: int = 0, *, level: Any = None, target: Hashable | None = None
) -> Figure:
    """Draw what each term or class does for one record's answer, the largest first.

    In an additive model, a contribution that rests on a missing cell or an unknown level was
    inferred, not measured: its bar is hollow and hatched. Where the gap itself tells of the target,
    the bar is labelled "being blank".

    Parameters
    ----------
    model : estimator
        A fitted table estimator or network.
    X : records
    row : int
        The record's position in ``X``.
    level : optional
        The level whose score or probability to explain; by default the predicted one.
    target : hashable, optional
        For a network, the label or number to explain.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import graphlearn as gl
    >>> X = {"dose": list(range(40)), "sex": ["f", "m"] * 20}
    >>> y = ["ill"] * 15 + ["well"] * 25
    >>> figure = gl.plot.explanation(gl.AdditiveClassifier().fit(X, y), [{"dose": 30, "sex": None}])
    >>> network = gl.GaussianNetwork().fit(X | {"state": y})
    >>> figure = gl.plot.explanation(network, X, 3, target="state")
    """
    if is_network := isinstance(model, Network | Adapter):
        table = records_for(model, X)
    else:
        check_additive(model, "explanation")
        table = training_table(model, X)
        if target is not None:
            raise ValueError("target is for a network. This model has only one, so leave it out.")
    check_number("row", row, least=-len(table), below=len(table), whole=True)
    record = table.take(np.array([row % len(table)]))
    return _draw(
        _of_network(model, record, target, level) if is_network else _of_terms(model, record, level)
    )


def _of_network(model: Any, record: Table, target: Hashable | None, level: Any) -> _Explained:
    network, described = network_of(model), describe(model)
    if (target := described.target if target is None else target) is None:
        raise ValueError("a network predicts any class. Name the one to explain with target=.")
    answer = network.predict(record, target)[0]
    check_question("contributions", described.classes[target])
    if "predict_proba" in described.questions[target]:
        levels = network.levels_[target]
        index = level_among(levels, answer if level is None else level, described.orders[target])
        title = _chance(levels[index], network.predict_proba(record, target)[0, index])
        axis = f"added to the probability of “{short(levels[index], 20)}”"
    elif level is not None:
        raise ValueError(f"level is for a label, and {target!r} is a number.")
    else:
        index, axis = None, f"added to {short(target)}{_in_days(answer)}"
        title = _amount(answer, *network.predict_interval(record, target)[0])
    effects = contributions_toward(network, record, target, index)
    return _Explained(
        title,
        "A bar is what is lost without that class alone, which is little if others say the same.",
        axis,
        [_class_label(described.classes[name], record) for name in effects],
        np.concatenate([np.zeros(0), *effects.values()]),
        np.zeros(len(effects), dtype=bool),
        least=0.0 if index is None else _TELLING,
    )


def _of_terms(model: Any, record: Table, level: Any) -> _Explained:
    effects, start, unit = model.contributions(record)[0], model.intercept_, ""
    index = None if level is None else level_index(model, level)
    if hasattr(model, "classes_"):
        chances = model.predict_proba(record)[0]
        index = int(chances.argmax()) if index is None else index
        title, sign = _chance(model.classes_[index], chances[index]), 1 if index else -1
        by_class = effects.ndim == 2
        effects, start = (
            (effects[:, index], start[index]) if by_class else (sign * effects, sign * start)
        )
    elif isinstance(model, AdditiveSurvival):
        title = f"Hazard: {np.exp(effects.sum()):.2f} times that of the average subject"
    else:
        answer = model.predict(record)[0]
        title, unit = _amount(answer, *model.predict_interval(record)[0]), _in_days(answer)
    blank = blank_terms(model, record)[0]
    inferred = inferred_terms(model, record)[0] & ~blank
    note = f"The terms take the score from the intercept, {short(start)}, to "
    return _Explained(
        title,
        f"{note}{short(start + effects.sum())}.",
        f"added to {towards(model, index, Quoting())}{unit}",
        [_label(model, record, term, inferred[term], blank[term]) for term in range(len(effects))],
        effects,
        inferred,
    )


def _chance(level: Any, probability: float) -> str:
    return f"Probability of “{short(level)}”: {percent(probability)}"


def _in_days(answer: Any) -> str:
    """The unit of the contributions to a date, a time or a duration."""
    return "" if as_column([answer], "answer").dtype in ("float", "int") else ", in days"


def _amount(answer: Any, low: Any, high: Any) -> str:
    return f"Prediction: {short(answer)}, with a 90% interval of {short(low)} to {short(high)}"


def _class_label(source: ObjectClass, record: Table) -> str:
    name = short(source.name, 30)
    if not source.read(record).observed[0]:
        return f"{name}: missing"
    cell = record[source.columns[0]].cells()[0]
    plain = not source.stacked and (isinstance(cell, str) or source.kind in ("label", "number"))
    return f"{name} = {short(cell, 22)}" if plain else name


def _draw(bars: _Explained) -> Figure:
    effects, inferred = bars.effects, bars.inferred
    ranked = np.argsort(-np.abs(effects), kind="stable")
    shown, rest = np.split(ranked, [_MOST_TERMS if len(ranked) > _MOST_TERMS + 1 else len(ranked)])
    labels = [bars.labels[term] for term in shown]
    values, guessed = effects[shown], inferred[shown]
    if len(rest):
        some = int(inferred[rest].sum())
        labels.append(counted(len(rest), "other term") + f" ({some} inferred)" * bool(some))
        values, guessed = np.append(values, effects[rest].sum()), np.append(guessed, False)

    figure = _style.new_figure(8.0, 0.9 + 0.28 * len(values), bars.title, bars.note)
    axes, rows = _style.tidy(figure.subplots(), "bottom"), np.arange(len(values))
    colours = np.where(values >= 0, BLUE, ORANGE).tolist()
    colours[len(shown) :] = [LIGHT] * (len(values) - len(shown))
    drawn = axes.barh(rows, values, height=0.66, color=colours, edgecolor=colours)
    largest = max(np.abs(values).max(), bars.least) or 1.0
    digits = int(np.clip(2 - np.floor(np.log10(largest)), 0, 12))
    axes.bar_label(drawn, [f"{v:+z,.{digits}f}" for v in values], padding=3, size=8, color=GREY)
    axes.axvline(0, color=INK, lw=0.8)
    axes.set_yticks(rows, labels)
    axes.tick_params(axis="y", length=0)
    for bar, label, hollow in zip(drawn, axes.get_yticklabels(), guessed, strict=True):
        if hollow:
            bar.set(facecolor="white", hatch="/////")
            label.set(color=GREY, style="italic")
    low = min(0, *values)
    high = max(0, *values, low + bars.least)
    room = 0.14 * (high - low or 1.0)
    axes.set(xlim=(low - room, high + room), ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlabel(bars.axis)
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


def _label(model: Any, record: Table, term: int, inferred: bool, blank: bool) -> str:
    members, name = term_leaves(model, term), short(model.term_names_[term], 30)
    if len(members) > 1 or members[0].stacked:
        held = any(record[column].observed[0] for leaf in members for column in leaf.columns)
        return name + (" (partly inferred)" if held else " (inferred)") * bool(inferred)
    cell = record[members[0].columns[0]].cells()[0]
    if cell is None:
        return f"{name}: being blank" if blank else f"{name}: missing (inferred)"
    return f"{name} = {short(cell, 22)}" + (
        " (unknown, so as blank)" if blank else " (unknown; inferred)" * bool(inferred)
    )
