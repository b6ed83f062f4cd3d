"""Whether stated probabilities and intervals come true as often as they claim."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from graphlearn.additive import AdditiveSurvival
from graphlearn.core import Array, nearest
from graphlearn.evaluation import (
    BOOSTING,
    INTERVAL_LEVELS,
    Evaluation,
    Reliability,
    as_numbers,
    bounds,
    findings_of,
    is_name,
    scored_times,
)
from graphlearn.networks import Network, describe
from graphlearn.plot import _style
from graphlearn.plot._quoting import Quoting
from graphlearn.plot._style import BLUE, FAINT, LIGHT, ORANGE, counted
from graphlearn.plot._survival import draw_survival_calibration
from graphlearn.records import Column, as_column, as_table
from graphlearn.records.outcomes import check_events, outcome_columns, read_outcome

_POINTS = 2000


def calibration(model: Any, X: Any = None, y: Any = None) -> Figure:
    """Draw what a model states beside what comes true, on records that it has not seen.

    For a label, records are grouped by their predicted probability, and each group's outcome is
    drawn with its 95% interval. For a number, predictions are drawn against the truth, and the
    intervals' coverage against their level. For a follow-up, the mean survival curve of each fifth
    of risk is drawn beside its Kaplan-Meier curve.

    Parameters
    ----------
    model : estimator, or the result of ``evaluate``
        A fitted network, classifier or regressor. A result needs no other argument, and shows
        gradient boosting too.
    X : records
        Held out from training, or the figure flatters the model.
    y : array or hashable
        The true values, or the column of ``X`` that holds them. For a network, the class.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import graphlearn as gl
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = gl.AdditiveClassifier().fit(X[::2], y[::2])
    >>> figure = gl.plot.calibration(model, X[1::2], y[1::2])
    """
    return draw_calibration(model, X, y, Quoting())


def draw_calibration(model: Any, X: Any, y: Any, quoting: Quoting) -> Figure:
    if isinstance(model, Evaluation):
        findings = findings_of(model)
        if findings.name not in findings.reliability:
            raise ValueError("calibration is for a label with probabilities, or for a number.")
        known = findings.reliability
        found = {name: known[name] for name in (findings.name, BOOSTING) if name in known}
        levels, dtype = findings.contest.levels, findings.contest.task.truth.dtype
    else:
        own, levels, dtype = _ask(model, X, y)
        found = {type(model).__name__: own}
    if (own := next(iter(found.values()))).times is not None:
        return draw_survival_calibration(own)
    if levels is None:
        return _style.finished(_of_numbers(own, dtype, quoting))
    return _style.finished(_of_labels(found, levels, quoting))


def _ask(model: Any, X: Any, y: Any) -> tuple[Reliability, Array | None, str]:
    """A fitted model's answers beside the truth, its levels if it has any, and the truth's type."""
    if not isinstance(model, BaseEstimator) or not hasattr(model, "predict"):
        raise TypeError(
            "model must be a fitted estimator or a result of evaluate; got "
            f"{type(model).__name__}. The call is calibration(model, X, y)."
        )
    if X is None or y is None:
        raise TypeError("calibration of a model needs held-out records X and their truth y.")
    check_is_fitted(model)
    if isinstance(model, AdditiveSurvival):
        time, event = outcome_columns(y)
        check_events(outcome := read_outcome(time, event), event.name)
        times = scored_times(outcome).clip(max=model.follow_up_)
        curves = model.predict_survival(as_table(X, time), times)
        return Reliability(curves, np.column_stack(outcome), times=times), None, "float"
    target = (y,) if isinstance(model, Network) else ()
    truth, levels = _truth(model, X, y)
    held = truth.observed
    if not held.any():
        raise ValueError("y is missing in every record, so there is nothing to compare.")
    if levels is not None:
        if not hasattr(model, "predict_proba"):
            raise TypeError(f"{type(model).__name__} has no predict_proba to calibrate.")
        codes = truth.index_in(as_column(levels, "levels").objects().tolist())[held]
        if (codes < 0).all():
            raise ValueError(f"y holds none of the model's levels, such as {levels[0]!r}.")
        return Reliability.of_labels(model.predict_proba(X, *target)[held], codes), levels, "text"
    if not (truth := truth.quantified()).is_numbers:
        raise truth.complaint(held, "must hold numbers", "This model predicts a number.")
    values, limits = as_numbers(model.predict(X, *target))[held], bounds(model, X, *target)
    limits = None if limits is None else limits[:, held]
    return Reliability.of_numbers(values, truth.values[held], limits), None, truth.dtype


def _truth(model: Any, X: Any, y: Any) -> tuple[Column, Array | None]:
    table = as_table(X)
    if isinstance(model, Network):
        if not is_name(y):
            raise TypeError("for a network, y is the name of a class that X holds.")
        described = describe(model)
        if not {"predict_proba", "predict_interval"} & set(described.questions.get(y, ())):
            raise ValueError(
                f"calibration is for a class that has probabilities or intervals, and {y!r} is no "
                f"such class. {nearest(y, described.classes)}"
            )
        if "partial" in described.questions[y]:
            raise ValueError(f"{y!r} is a set. Draw calibration(evaluate(model, X, {y!r})).")
        return described.classes[y].read(table), model.levels_.get(y)
    if is_name(y) and y not in table.names:
        raise ValueError(f"y names {y!r}, which is no column of X. {nearest(y, table.names)}")
    truth = table[y] if is_name(y) else as_table(X, y).y
    assert truth is not None
    return truth, getattr(model, "classes_", None)


def _wilson(hits: Array, counts: Array) -> Array:
    """The distances ``(2, groups)`` from each share down and up to its 95% interval."""
    share, z2 = hits / counts, 1.96**2
    centre = (hits + z2 / 2) / (counts + z2)
    half = np.sqrt(z2 * (counts * share * (1 - share) + z2 / 4)) / (counts + z2)
    return np.array([share - centre + half, centre + half - share]).clip(0)


def _diagonal(axes: Axes, low: float, high: float) -> None:
    margin = 0.03 * (high - low) or 0.5
    limits = (low - margin, high + margin)
    axes.plot(limits, limits, color=LIGHT, lw=1, ls="--")
    axes.grid(color=FAINT, lw=0.7)
    _style.tidy(axes, "left", "bottom").set(xlim=limits, ylim=limits)


def _of_labels(found: dict[str, Reliability], levels: Array, quoting: Quoting) -> Figure:
    own = next(iter(found.values()))
    n = len(own.stated)
    note = f"{counted(n, 'record')}, grouped by probability. Honest ones lie on the diagonal."
    figure = _style.new_figure(5.8, 5.4, "Do the probabilities come true?", note)
    axes, spread = figure.subplots(2, 1, height_ratios=(6, 1), sharex=True)
    top = 0.0
    for (name, each), colour in zip(found.items(), (BLUE, ORANGE), strict=False):
        cuts = np.quantile(each.stated, np.linspace(0, 1, np.clip(n // 25, 3, 10) + 1)[1:-1])
        # Groups of nearly the same probability would be drawn on top of each other.
        step = max(each.stated.max(), 1e-9) / 40
        cuts = cuts[np.unique(np.floor(cuts / step), return_index=True)[1]]
        group = np.unique(np.searchsorted(cuts, each.stated), return_inverse=True)[1]
        counts, hits = np.bincount(group), np.bincount(group, each.outcome)
        stated, errors = np.bincount(group, each.stated) / counts, _wilson(hits, counts)
        look = {"yerr": errors, "ms": 5, "zorder": 3} if each is own else {"ms": 3.5, "alpha": 0.6}
        axes.errorbar(
            stated,
            hits / counts,
            fmt="o-",
            color=colour,
            lw=1.4,
            elinewidth=0.9,
            label=name,
            **look,
        )
        top = max(top, stated.max(), (hits / counts + errors[1]).max())
    # The probabilities of a rare level would huddle in a corner of the whole square.
    _diagonal(axes, 0, top := 1.0 if top > 0.5 else top)
    if len(found) > 1:
        axes.legend(loc="upper left", frameon=False, fontsize=8.5)
    spread.hist(own.stated, 25, range=(0, top), color=LIGHT, rwidth=0.9)
    _style.tidy(spread, "bottom").set(yticks=[], ylabel="records")
    if len(levels) == 2:
        axes.set_ylabel(f"share that was {quoting.level(levels, 1)}")
        spread.set_xlabel(f"predicted probability of {quoting.level(levels, 1)}")
    else:
        axes.set_ylabel("share that was right")
        spread.set_xlabel("probability of the predicted level")
    return figure


def _of_numbers(own: Reliability, dtype: str, quoting: Quoting) -> Figure:
    n, covered = len(own.stated), own.covered
    title = "Do the predictions" + (" and their intervals" * (covered is not None)) + " come true?"
    note = f"{counted(n, 'record')}. Honest answers lie on the diagonal."
    figure = _style.new_figure(5.2 if covered is None else 8.6, 4.1, title, note)
    panels = figure.subplots(1, 1 if covered is None else 2, squeeze=False)[0]
    every = slice(None, None, -(-n // _POINTS))
    stated, truth = own.stated[every], own.outcome[every]
    look: dict[str, Any] = {"ms": 3.5, "mew": 0, "alpha": max(0.2, min(0.7, 200 / n))}
    # As pixels, since the coordinates in a drawing would give each record's value away.
    panels[0].plot(stated, truth, "o", color=BLUE, rasterized=quoting.truth is not None, **look)
    _diagonal(panels[0], min(stated.min(), truth.min()), max(stated.max(), truth.max()))
    panels[0].set(xlabel="predicted", ylabel="true")
    panels[0].locator_params(nbins=5)
    for axis in (panels[0].xaxis, panels[0].yaxis):
        _style.as_times(axis, dtype)
    if covered is not None:
        hits = covered.sum(axis=1)
        errors = _wilson(hits, np.full(len(hits), n))
        panels[1].errorbar(INTERVAL_LEVELS, hits / n, errors, fmt="o-", color=BLUE, ms=5, lw=1.2)
        _diagonal(panels[1], min(0.4, (hits / n - errors[0]).min()), 1)
        panels[1].set(xlabel="level of the interval", ylabel="share of true values inside it")
    return figure
