"""``graphlearn audit``."""

from collections.abc import Hashable, Sequence
from itertools import compress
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
from graphlearn.networks import filled_copy


def _guesses(
    asked: Questions, batch: Batch, doubted: dict[Hashable, Array]
) -> dict[Hashable, pl.Series]:
    """For each class but vectors, what the network would put in place of its ``doubted`` rows."""
    network, rows, classes = asked.model.estimator, asked.rows(batch), asked.model.classes
    doubted = {name: at for name, at in doubted.items() if at.any() and not classes[name].width}
    # Related rows inform a fill, also by the inferred relations that a prediction does without.
    # The cells that relate them must stay in place for that.
    relating, X = {node.name for node in asked.model.relating}, rows.table()
    gaps = {name: at for name, at in doubted.items() if relating and name not in relating}
    guesses = {n: network.predict(X.take(at), n) for n, at in doubted.items() if n not in gaps}
    if gaps:
        where = {c: np.zeros(len(X), dtype=bool) for each in classes.values() for c in each.columns}
        where |= {classes[name].columns[0]: at for name, at in gaps.items()}
        hidden = {c: _without(rows.columns[c], at) for c, at in where.items() if at.any()}
        filled, _ = filled_copy(network, rows.columns | hidden, 0, None, where=where)
        guesses |= {n: list(compress(filled[classes[n].columns[0]], at)) for n, at in gaps.items()}
    return {name: as_series("", cells) for name, cells in guesses.items()}


def _without(cells: pl.Series | list[Any], rows: Array) -> pl.Series | list[Any]:
    if isinstance(cells, list):
        return [None if hide else cell for cell, hide in zip(cells, rows, strict=True)]
    return pl.select(pl.when(pl.Series(~rows)).then(cells)).to_series()


def _expected(
    asked: Questions, batch: Batch, name: Hashable, scores: Array, guess: pl.Series
) -> pl.Series:
    """The guesses for one class, as text."""
    network, source = asked.model.estimator, asked.model.classes[name]
    guess = guess.round_sig_figs(4) if guess.dtype.is_float() else guess
    reading = asked.table.readings[str(source.columns[0])]
    expected = reading.spell(guess) if guess.dtype in (pl.Float64, pl.Duration) else spell(guess)
    if not asked.model.answers("confidence", name):
        return expected
    # A network that was fitted to these rows may have learned the very cell that is in doubt.
    own = spell(unnamed(batch.values[str(source.columns[0])]))
    at = np.flatnonzero(spell(guess).eq_missing(own).to_numpy() & (scores > 0))
    if len(at):
        others = network.rank(asked.rows(batch).table().take(at), name, k=2).objects[:, -1]
        expected = expected.clone().scatter(at, spell(as_series("", others)))
    return expected


def _entries(
    asked: Questions,
    carrier: Carrier,
    batch: Batch,
    name: Hashable,
    scores: Array,
    guess: pl.Series | None,
) -> pl.DataFrame:
    """Some rows' cells of one class, beside what the rest of each row suggests."""
    source = asked.model.classes[name]
    columns = [column for column in map(str, source.columns) if column in batch.values]
    cells = [spell(unnamed(batch.cells.frame[column])) for column in columns]
    expected = pl.repeat(None, len(scores), dtype=pl.String, eager=True)
    if guess is not None:
        expected = _expected(asked, batch, name, scores, guess)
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
        doubted = {name: scores[name] >= least for name in present}
        guesses = _guesses(asked, batch, doubted)
        for name, at in doubted.items():
            if at.any() or not worst:
                some, guess = batch.filter(pl.Series(at)), guesses.get(name)
                worst.append(_entries(asked, carrier, some, name, scores[name][at], guess))
        worst = [
            pl.concat(worst)
            .sort("score", "row", descending=[True, False], maintain_order=True)
            .head(top)
        ]
    if worst[0].is_empty():
        warn("no cell could be judged, as no row holds anything else that bears on it.")
    show(worst[0], output, inputs, carrier.marks(asked.others))
