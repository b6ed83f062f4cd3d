"""``graphlearn audit``."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import polars as pl

from graphlearn.cli._data import answers, beside, carried
from graphlearn.cli._model import Questions
from graphlearn.cli._terminal import show
from graphlearn.cli.planning._network import network_for
from graphlearn.cli.planning._study import Study
from graphlearn.core import Array, listing, warn
from graphlearn.io.tables import (
    Batch,
    Carrier,
    Options,
    as_series,
    check_table_output,
    spell,
    unnamed,
)


def _expected(asked: Questions, batch: Batch, name: Hashable, scores: Array) -> pl.Series:
    """What the rest of each row suggests for one class."""
    network, source = asked.model.estimator, asked.model.classes[name]
    X = asked.rows(batch).table()
    guess = as_series("", network.predict(X, name))
    guess = guess.round_sig_figs(4) if guess.dtype.is_float() else guess
    reading = asked.table.readings[str(source.columns[0])]
    expected = reading.spell(guess) if guess.dtype in (pl.Float64, pl.Duration) else spell(guess)
    if not asked.model.answers("confidence", name):
        return expected
    # A network that was fitted to these rows may have learned the very cell that is in doubt.
    own = spell(unnamed(batch.values[str(source.columns[0])]))
    at = np.flatnonzero(spell(guess).eq_missing(own).to_numpy() & (scores > 0))
    if len(at):
        others = network.rank(X.take(at), name, k=2).objects[:, -1]
        expected = expected.clone().scatter(at, spell(as_series("", others)))
    return expected


def _entries(
    asked: Questions, carrier: Carrier, batch: Batch, name: Hashable, scores: Array
) -> pl.DataFrame:
    """Some rows' cells of one class, beside what the rest of each row suggests."""
    source = asked.model.classes[name]
    columns = [column for column in map(str, source.columns) if column in batch.values]
    cells = [spell(unnamed(batch.cells.frame[column])) for column in columns]
    expected = pl.repeat(None, len(scores), dtype=pl.String, eager=True)
    if not source.width and len(scores):
        expected = _expected(asked, batch, name, scores)
    value = pl.select(pl.concat_str([c.fill_null("") for c in cells], separator=", ")).to_series()
    ours = [
        batch.cells.lines.alias("row"),
        pl.repeat(str(name), len(scores), dtype=pl.String, eager=True).alias("column"),
        value.alias("value"),
        expected.alias("expected"),
        pl.Series("score", scores, pl.Float64).round(3),
    ]
    return beside(carrier.columns(batch, asked.others), ours)


def run(
    files: Sequence[str],
    options: Options,
    model: str | None,
    target: Sequence[str],
    top: int,
    output: str | None,
    **study: Any,
) -> None:
    check_table_output(output, inputs := [*files, *filter(None, [model])])
    asked = network_for(model, files, options, Study.take(study))
    network = asked.model.estimator
    present = [
        name
        for name in dict.fromkeys(map(asked.model.find, target)) or asked.model.classes
        if any(str(c) in carried(asked.table) for c in asked.model.classes[name].columns)
    ]
    if not present:
        raise ValueError(f"{asked.table.name}: it has no column {listing(target)} to audit.")
    carrier = Carrier(files, asked.table, output)
    worst: list[pl.DataFrame] = []
    given = answers(
        asked.together(inferred=True),
        asked.rows,
        lambda rows: network.audit(rows.table()),
        "Auditing",
    )
    for batch, scores in given:
        judged = np.concatenate([scores[name][~np.isnan(scores[name])] for name in present])
        least = np.sort(judged)[-top:][0] if len(judged) else np.inf
        for name in present:
            if (chosen := scores[name] >= least).any() or not worst:
                worst.append(
                    _entries(
                        asked, carrier, batch.filter(pl.Series(chosen)), name, scores[name][chosen]
                    )
                )
        worst = [
            pl.concat(worst)
            .sort("score", "row", descending=[True, False], maintain_order=True)
            .head(top)
        ]
    if worst[0].is_empty():
        warn("no cell could be judged, as no row holds anything else that bears on it.")
    show(worst[0], output, inputs, carrier.marks(asked.others))
