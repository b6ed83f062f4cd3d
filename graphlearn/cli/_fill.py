"""``graphlearn fill``."""

import tempfile
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from graphlearn.cli._data import Rows, answers, carried, cluster
from graphlearn.cli._model import Model, Questions, as_series
from graphlearn.cli._recipe import prepare
from graphlearn.cli._terminal import count, say
from graphlearn.core import Array, blocks, listing, warn
from graphlearn.io.tables import (
    Batch,
    Options,
    check_table_output,
    spell,
    stores_types,
    write_table,
)
from graphlearn.records import Column, Table

_LOG = {
    "row": pl.Int64,
    "column": pl.String,
    "was": pl.String,
    "value": pl.String,
    "confidence": pl.Float64,
}
_MOST_DECIMALS = 8
_BLOCK_ROWS = 8192


@dataclass(frozen=True)
class _Filled:
    """Each column with its gaps filled, and the confidence of those that have one."""

    columns: dict[str, Any]
    confidence: dict[str, Array]


def network_for(
    model: str | None, files: Sequence[str], options: Options, remote: bool
) -> Questions:
    """The files as questions for a saved network, or for one that is fitted to them."""
    if model is not None:
        return Questions.open(Model.load(model, needs_network="this command"), files, options)
    recipe = prepare(files, options)
    return Questions.about(Model.of(recipe.fit(remote)), recipe.table, options)


def _confidence(model: Model, name: Hashable, X: Table, fills: Column) -> Array:
    """The probability that each fill is right."""
    network = model.estimator
    confidence = network.confidence(X, name)
    if model.classes[name].kind == "object":
        return confidence
    # Unlike a level's probability, the confidence allows for levels that training never showed. It
    # is that of the likeliest level, which a fill made in one pass need not be.
    chosen = fills.index_in(network.levels_[name].tolist())
    for rows in blocks(len(X), _BLOCK_ROWS):
        shares = network.predict_proba(X.take(rows), name)
        own = np.take_along_axis(shares, chosen[rows, None], axis=1)[:, 0]
        sure = confidence[rows]
        confidence[rows] = np.where(np.isnan(sure), own, sure * own / shares.max(axis=1))
    return confidence


def _impute(model: Model, least: float | None, confident: bool, rows: Rows) -> _Filled:
    X = rows.table()
    for source in model.classes.values():
        source.read(X)  # So that a refusal counts rows as the file does.
    filled = model.estimator.impute(rows.columns, min_confidence=least)
    after, confidence = replace(rows, columns=filled).table(), {}
    for name, source in model.classes.items():
        column = source.columns[0]
        if confident and source.kind in ("label", "object"):
            shares = confidence[str(column)] = np.full(len(X), np.nan)
            if len(at := np.flatnonzero(after[column].observed & ~X[column].observed)):
                shares[at] = _confidence(model, name, X.take(at), after[column].take(at))
    return _Filled({str(name): cells for name, cells in filled.items()}, confidence)


def _rounded(fills: pl.Series, observed: pl.Series) -> pl.Series:
    """Numbers to the decimals that their column shows, but to no fewer than four digits."""
    if not fills.dtype.is_float():
        return fills
    shown = observed.drop_nulls().cast(pl.Float64).to_numpy()
    for decimals in range(_MOST_DECIMALS + 1):
        if np.array_equal(shown.round(decimals), shown):
            large = (fills.abs() >= 10.0 ** (3 - decimals)).fill_null(False)
            return fills.round(decimals).zip_with(large, fills.round_sig_figs(4))
    return fills


class _Filler:
    """Puts the fills among the cells of each batch, and keeps count."""

    def __init__(self, asked: Questions, output: str | None) -> None:
        self.asked, self.output = asked, output
        self.filled: Counter[str] = Counter()
        self.left = 0

    def __call__(self, batch: Batch, answer: _Filled) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The batch as it is written, and its part of the log."""
        columns, log = [], [pl.DataFrame(schema=_LOG)]
        for cells, values in zip(batch.cells.frame, batch.values, strict=True):
            name = cells.name
            if name not in self.asked.known:
                columns += carried(batch, [name], self.output)
                continue
            new = answer.columns[name]
            new = new.alias(name) if isinstance(new, pl.Series) else as_series(name, new)
            at = (values.is_null() & new.is_not_null()).arg_true()
            self.filled[name] += len(at)
            self.left += values.null_count() - len(at)
            fills = _rounded(new.gather(at), values)
            text = self.asked.table.readings[name].spell(fills)
            if not stores_types(self.output):
                columns.append(spell(cells).clone().scatter(at, text))
            elif values.dtype == pl.String:
                columns.append(spell(cells).zip_with(values.is_not_null(), spell(new)))
            else:
                columns.append(new.clone().scatter(at, fills) if new.dtype.is_float() else new)
            if len(at):
                shares = answer.confidence.get(name, np.full(len(cells), np.nan))[at].round(4)
                entries = [batch.cells.lines[at], [name] * len(at), spell(cells[at]), text, shares]
                log.append(pl.DataFrame(dict(zip(_LOG, entries, strict=True)), _LOG).fill_nan(None))
        return pl.DataFrame(columns), pl.concat(log).sort("row", maintain_order=True)


def run(
    files: Sequence[str],
    options: Options,
    model: str | None,
    min_confidence: float | None,
    log: str | None,
    output: str | None,
    scheduler: str | None,
) -> None:
    inputs = [*files, *filter(None, [model])]
    check_table_output(output, inputs)
    check_table_output(log, inputs)
    if log is not None and output is not None and Path(log).resolve() == Path(output).resolve():
        raise ValueError(f"--log and -o both name {log}. Give each its own file.")
    remote = scheduler is not None
    with cluster(scheduler), tempfile.TemporaryDirectory() as folder:
        asked = network_for(model, files, options, remote)
        filler = _Filler(asked, output)
        question = partial(_impute, asked.model, min_confidence, log is not None)
        # The log of a large file waits on disk until the table is written.
        parts: list[Path] = []

        def frames() -> Iterator[pl.DataFrame]:
            for batch, answer in answers(asked.table, asked.rows, question, "Filling", remote):
                frame, changes = filler(batch, answer)
                if log is not None:
                    parts.append(Path(folder, str(len(parts))))
                    changes.write_parquet(parts[-1])
                yield frame

        write_table(frames(), output)
        if log is not None:
            write_table((pl.read_parquet(part, glob=False) for part in parts), log)
    asked.close("could get only typical values")
    filled = +filler.filled
    objects = [str(c.columns[0]) for c in asked.model.classes.values() if c.kind == "object"]
    if min_confidence is None and (copied := [name for name in objects if filled[name]]):
        warn(
            f"the fills in {listing(copied)} are the best matches among other rows' values, and "
            "are wrong for a row that has one of its own. --min-confidence 0.5 leaves those empty."
        )
    where = f" in {listing(filled, 5)}" if filled else ""
    left = f", and left {filler.left:,} missing" if filler.left else ""
    say(f"Filled {count(filled.total(), 'cell')}{where}{left}.")
