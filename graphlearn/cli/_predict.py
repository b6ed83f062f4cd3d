"""``graphlearn predict``."""

import functools
from collections.abc import Hashable, Sequence
from dataclasses import replace

import polars as pl

from graphlearn.cli._data import FileRows, answers, beside, cluster
from graphlearn.cli._explain import explanation
from graphlearn.cli._model import FittedModel, Questions, as_series
from graphlearn.cli._terminal import count, say
from graphlearn.io.tables import Carrier, Options, check_table_output, spell, write_table
from graphlearn.records import in_order

_MOST_LEVELS = 30


def _predictions(
    model: FittedModel, target: Hashable, explain: bool, partial: bool, rows: FileRows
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
        columns += [as_series("low_90", low), as_series("high_90", high)]
    if explain:
        columns += explanation(model, target, rows, chosen)
    return [spell(column) if column.dtype == pl.Object else column for column in columns]


def run(
    model: str,
    files: Sequence[str],
    options: Options,
    target: str | None,
    explain: bool,
    partial: bool,
    output: str | None,
    scheduler: str | None,
) -> None:
    check_table_output(output, [model, *files])
    fitted = FittedModel.load(model)
    wanted = fitted.find(target)
    if explain and fitted.is_network and not fitted.answers("contributions", wanted):
        raise ValueError(f"--explain is for labels and numbers, and {wanted!r} is neither.")
    with cluster(scheduler):
        hidden = fitted.hidden(wanted, partial)
        asked = Questions.open(fitted, files, replace(options, empty_rows=True), hidden)
        question = functools.partial(_predictions, fitted, wanted, explain, partial)
        given = answers(asked.table, asked.rows, question, "Predicting", scheduler is not None)
        carrier = Carrier(files, asked.table, output)
        frames = (beside(carrier.columns(batch, asked.others), ours) for batch, ours in given)
        write_table(frames, output, decimal_comma=carrier.has_decimal_commas(asked.others))
    asked.close("got the training base rate")
    if output is not None:
        say(f"Wrote {count(asked.table.n_rows, 'prediction')} to {output}.")
