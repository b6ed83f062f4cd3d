"""``graphlearn predict``."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from graphlearn.cli._data import Rows, answers, beside, cluster
from graphlearn.cli._explain import explanation
from graphlearn.cli._model import Model, Questions, as_series
from graphlearn.cli._terminal import count, say
from graphlearn.io.tables import Carrier, Options, check_table_output, spell, write_table

_MOST_LEVELS = 30


def _predictions(model: Model, target: Hashable, explain: bool, rows: Rows) -> list[pl.Series]:
    estimator, X = model.estimator, rows.table()
    asked = (X, target) if model.is_network else (X,)
    if model.is_network:
        kind, levels = model.classes[target].kind, estimator.levels_.get(target)
    else:
        levels = getattr(estimator, "classes_", None)
        kind = "number" if levels is None else "label"

    chosen = None
    if kind == "label":
        shares = estimator.predict_proba(*asked)
        chosen = shares.argmax(axis=1)
        names = as_series("prediction", levels)
        columns = [names.gather(chosen), pl.Series("confidence", shares.max(axis=1).round(6))]
        if len(levels) <= _MOST_LEVELS:
            for name, share in zip(spell(names), shares.T, strict=True):
                columns.append(pl.Series(f"probability_{name}", share.round(6)))
    else:
        columns = [as_series("prediction", estimator.predict(*asked))]
    if kind == "number":
        low, high = estimator.predict_interval(*asked).T
        columns += [as_series("low_90", low), as_series("high_90", high)]
    elif kind == "object":
        columns.append(as_series("confidence", np.round(estimator.confidence(*asked), 6)))
    if explain:
        columns += explanation(model, target, rows, chosen)
    return [spell(column) if column.dtype == pl.Object else column for column in columns]


def run(
    model: str,
    files: Sequence[str],
    options: Options,
    target: str | None,
    explain: bool,
    output: str | None,
    scheduler: str | None,
) -> None:
    check_table_output(output, [model, *files])
    fitted = Model.load(model)
    wanted = fitted.find(target)
    if explain and fitted.is_network and fitted.classes[wanted].kind not in ("label", "number"):
        raise ValueError(f"--explain is for labels and numbers, and {wanted!r} is neither.")
    with cluster(scheduler):
        asked = Questions.open(fitted, files, replace(options, empty_rows=True), wanted)
        question = partial(_predictions, fitted, wanted, explain)
        given = answers(asked.table, asked.rows, question, "Predicting", scheduler is not None)
        carrier = Carrier(files, asked.table, output)
        frames = (beside(carrier.columns(batch, asked.others), ours) for batch, ours in given)
        write_table(frames, output, decimal_comma=carrier.has_decimal_commas(asked.others))
    asked.close("got the training base rate")
    if output is not None:
        say(f"Wrote {count(asked.table.n_rows, 'prediction')} to {output}.")
