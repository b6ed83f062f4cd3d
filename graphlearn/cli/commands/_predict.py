"""``graphlearn predict``."""

import functools
import shlex
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from graphlearn.additive import blank_terms, inferred_terms, training_columns
from graphlearn.cli._data import FileRows, answers, beside, cluster
from graphlearn.cli._model import FittedModel, Questions
from graphlearn.cli._terminal import count, say
from graphlearn.core import Array, blocks, nearest
from graphlearn.io.tables import (
    Carrier,
    Options,
    as_series,
    check_table_output,
    match_names,
    spell,
    write_table,
)
from graphlearn.networks import contributions_toward
from graphlearn.records import Table, in_order

_MOST_LEVELS = 30
_SUGGESTIONS = 10
# The probabilities of a set's members are asked for in blocks of this many.
_BLOCK_CELLS = 2**22
_REASONS = 3
_WIDTH_DIGITS = 5


def _additive_effects(
    model: FittedModel, rows: FileRows, chosen: Array | None
) -> tuple[Array, Array]:
    """Each term's contribution in favour of the answer, and a remark if it rests on a gap."""
    X = rows.table()
    effects = model.estimator.contributions(X)
    if effects.ndim == 3:
        effects = effects[np.arange(len(X)), :, chosen]
    elif chosen is not None:
        effects = effects * (2 * chosen - 1)[:, None]
    remarks = np.where(inferred_terms(model.estimator, X), " (inferred)", "")
    return effects, np.where(blank_terms(model.estimator, X), " (being blank)", remarks)


def _measure_next(model: FittedModel, rows: FileRows) -> pl.Series:
    worth = model.estimator.measurement_value(rows.table())
    names = pl.Series("measure_next", map(str, training_columns(model.estimator)), pl.String)
    return names.gather(worth.argmax(axis=1)).set(pl.Series(worth.max(axis=1) <= 1e-9), None)


def _signed(effect: float) -> str:
    """Three digits, with no exponent for an amount such as a price."""
    return f"{float(f'{effect:.3g}'):+.15g}"


def _explanation(
    model: FittedModel, target: Hashable, rows: FileRows, chosen: Array | None, toward: int | None
) -> list[pl.Series]:
    """The main reasons in words, then every effect.

    They favour the level ``toward``, if there is one, and else the ``chosen`` level of each row.
    """
    if model.is_network:
        by_class = contributions_toward(model.estimator, rows.table(), target, toward)
        names, effects = list(by_class), np.column_stack(list(by_class.values()))
        remarks = np.full(effects.shape, "")
    else:
        names = model.estimator.term_names_
        chosen = chosen if toward is None else np.full(len(rows.lines), toward)
        effects, remarks = _additive_effects(model, rows, chosen)

    reasons = [
        "; ".join(
            f"{names[at]} {_signed(effect[at])}{remark[at]}"
            for at in order
            if abs(effect[at]) > 1e-9
        )
        or None
        for effect, remark, order in zip(
            effects,
            remarks,
            np.argsort(-np.abs(effects), kind="stable")[:, :_REASONS],
            strict=True,
        )
    ]
    columns = [pl.Series("reasons", reasons, pl.String)]
    if hasattr(model.estimator, "measurement_value"):
        columns.append(_measure_next(model, rows))
    for name, effect in zip(names, effects.T, strict=True):
        columns.append(pl.Series(f"contribution_{name}", effect).round_sig_figs(6) + 0.0)
    return columns


def _suggestions(model: FittedModel, target: Hashable, X: Table) -> pl.Series:
    """The likeliest members that each row's set lacks, the best first."""
    members, separator = model.levels(target), model.classes[target].notation.separator
    found = []
    for rows in blocks(len(X), _BLOCK_CELLS // max(len(members), 1)):
        for shares in model.ask("predict_proba", X.take(rows), target, partial=True):
            lacking = np.flatnonzero(shares < 1)
            best = members[lacking[np.argsort(-shares[lacking], kind="stable")[:_SUGGESTIONS]]]
            found.append(separator.join(map(str, best)) if separator else best.tolist())
    return as_series("suggestions", found)


def _rounded(columns: list[pl.Series]) -> list[pl.Series]:
    """A number and the ends of its interval, which come last, to five digits of its width."""
    low, high = columns[-2:]
    if not low.dtype.is_float():
        return columns
    widths = (high - low).to_numpy()
    known = np.isfinite(widths) & (widths > 0)
    decimals = _WIDTH_DIGITS - 1 - np.floor(np.log10(np.where(known, widths, 1))).astype(int)
    for places in np.unique(decimals[known].clip(0)):
        rows = pl.Series(known & (decimals.clip(0) == places))
        columns = [c.round(places).zip_with(rows, c) if c.dtype.is_float() else c for c in columns]
    return columns


def _predictions(
    model: FittedModel,
    target: Hashable,
    explain: bool,
    toward: int | None,
    partial: bool,
    times: dict[str, float],
    rows: FileRows,
) -> list[pl.Series]:
    X, chosen, shares, how = rows.table(), None, None, {"partial": True} if partial else {}
    if model.answers("predict_proba", target):
        levels = as_series("prediction", model.levels(target))
        if not model.answers("partial", target):
            chosen = (shares := model.ask("predict_proba", X, target)).argmax(axis=1)
        elif len(levels) <= _MOST_LEVELS:
            shares = model.ask("predict_proba", X, target, **how)
    if chosen is None:
        columns = [as_series("prediction", model.ask("predict", X, target, **how))]
    else:
        columns = [levels.gather(chosen)]
    if partial and model.answers("predict_proba", target):
        columns.append(_suggestions(model, target, X))
    if model.answers("confidence", target) and not partial:
        columns.append(as_series("confidence", model.ask("confidence", X, target).round(6)))
    elif chosen is not None and shares is not None:
        columns.append(pl.Series("confidence", shares.max(axis=1).round(6)))
    if shares is not None and len(levels) <= _MOST_LEVELS:
        names = spell(levels)
        for at in in_order(model.levels(target), model.orders[target]).tolist():
            columns.append(pl.Series(f"probability_{names[at]}", shares[:, at].round(6)))
    if model.answers("predict_interval", target):
        low, high = model.ask("predict_interval", X, target).T
        columns = _rounded([*columns, as_series("low_90", low), as_series("high_90", high)])
    if model.answers("predict_survival", target):
        columns = [columns[0].round(6)]
    if times:
        chances = model.ask("predict_survival", X, target, times=list(times.values())).round(6)
        columns += map(as_series, (f"survival_{time}" for time in times), chances.T)
    if explain:
        columns += _explanation(model, target, rows, chosen, toward)
    return [spell(column) if column.dtype == pl.Object else column for column in columns]


def _level_for(
    model: FittedModel, target: Hashable, explain: bool, toward: str | None
) -> int | None:
    """The place of the level that every explanation favours, if one does.

    It is the one that ``--toward`` names, and by default the second of two.
    """
    is_label = explain and model.answers("predict_proba", target)
    if toward is not None and not is_label:
        raise ValueError("--toward goes with --explain, for a target of labels. Leave it out.")
    if not is_label:
        return None
    names = spell(as_series("", model.levels(target))).to_list()
    order = in_order(model.levels(target), model.orders[target]).tolist()
    if toward is None and len(names) <= 2:
        say(f"In the explanations, + speaks for the level {names[order[-1]]!r}, and - against it.")
        return int(order[-1])
    if toward is None:
        say(
            "In the explanations, + speaks for the row's own prediction. To compare rows, name one "
            f"level, as in --toward {shlex.quote(names[order[-1]])}."
        )
        return None
    if not (found := match_names([toward], names)):
        raise ValueError(f"--toward names {toward!r}, which is no level. {nearest(toward, names)}")
    return names.index(found[toward])


def _check_times(model: FittedModel, target: Hashable, times: dict[str, float]) -> None:
    if not model.answers("predict_survival", target):
        if times:
            raise ValueError("--at is for a model of survival. Fit one with --target and --event.")
        return
    end = f"{model.estimator.follow_up_:.15g}"
    for time in (time for time in times if times[time] > model.estimator.follow_up_):
        raise ValueError(
            f"--at {time} is past the longest follow-up in training, so nothing is known of it. "
            f"Give times up to {end}, in the unit of the model's target."
        )
    if not times:
        say(
            "The prediction is a risk, which is higher for an earlier event. For the chance of no "
            f"event by some times up to {end}, add --at TIME,TIME."
        )


def run(
    model: str,
    files: Sequence[str],
    options: Options,
    target: str | None,
    explain: bool,
    toward: str | None,
    at: dict[str, float],
    partial: bool,
    output: str | None,
    scheduler: str | None,
) -> None:
    check_table_output(output, inputs := [model, *files])
    fitted = FittedModel.load(model)
    wanted = fitted.find(target)
    if explain and fitted.is_network and not fitted.answers("contributions", wanted):
        raise ValueError(f"--explain is for labels and numbers, and {wanted!r} is neither.")
    _check_times(fitted, wanted, at)
    level = _level_for(fitted, wanted, explain, toward)
    with cluster(scheduler):
        hidden = fitted.hidden(wanted, partial)
        asked = Questions.open(fitted, files, replace(options, empty_rows=True), hidden)
        question = functools.partial(_predictions, fitted, wanted, explain, level, partial, at)
        given = answers(asked.together(), asked.rows, question, "Predicting", scheduler is not None)
        carrier = Carrier(files, asked.table, output)
        frames = (beside(carrier.columns(batch, asked.others), ours) for batch, ours in given)
        write_table(frames, output, inputs, marks=carrier.marks(asked.others))
    asked.close("got the training base rate")
    if output is not None:
        say(f"Wrote {count(asked.table.n_rows, 'prediction')} to {output}.")
