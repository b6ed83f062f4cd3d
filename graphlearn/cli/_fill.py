"""``graphlearn fill``."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from graphlearn.cli._data import FileRows, answers, cluster
from graphlearn.cli._model import FittedModel, Questions, as_series
from graphlearn.cli._plan import prepare
from graphlearn.cli._terminal import count, say
from graphlearn.core import Array, listing, warn
from graphlearn.io.tables import (
    Batch,
    Carrier,
    Copy,
    FilledBatches,
    Fills,
    Options,
    TableFile,
    check_copy_output,
    check_table_output,
    match_names,
    spell,
    spell_like,
    unnamed,
    write_table,
)
from graphlearn.networks import confidence_in_fills

_LOG = {
    "row": pl.Int64,
    "column": pl.String,
    "was": pl.String,
    "value": pl.String,
    "confidence": pl.Float64,
}
_MOST_DECIMALS = 8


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
        return Questions.open(FittedModel.load(model, needs_network="this command"), files, options)
    plan = prepare(files, options)
    return Questions.about(FittedModel.of(plan.fit(remote)), plan.table, options)


def _impute(model: FittedModel, least: float | None, confident: bool, rows: FileRows) -> _Filled:
    X = rows.table()
    for source in model.classes.values():
        source.read(X)  # So that a refusal counts rows as the file does.
    filled = model.estimator.impute(rows.columns, min_confidence=least)
    after, confidence = replace(rows, columns=filled).table(), {}
    for name, source in model.classes.items():
        column = source.columns[0]
        if confident and model.answers("confidence", name):
            shares = confidence[str(column)] = np.full(len(X), np.nan)
            if len(at := np.flatnonzero(after[column].observed & ~X[column].observed)):
                shares[at] = confidence_in_fills(
                    model.estimator, X.take(at), name, after[column].take(at)
                )
    return _Filled({str(name): cells for name, cells in filled.items()}, confidence)


def _rounded(fills: pl.Series, observed: pl.Series, alike: bool) -> pl.Series:
    """Numbers to the decimals that their column shows; unless ``alike``, to four digits or more."""
    if not fills.dtype.is_float():
        return fills
    shown = observed.drop_nulls().cast(pl.Float64).to_numpy()
    for decimals in range(_MOST_DECIMALS + 1):
        if np.array_equal(shown.round(decimals), shown):
            if alike and decimals:
                return fills.round(decimals)
            large = (fills.abs() >= 10.0 ** (3 - decimals)).fill_null(False)
            return fills.round(decimals).zip_with(large, fills.round_sig_figs(4))
    return fills


class _Filler:
    """Picks the fills out of each batch's answer, and keeps count."""

    def __init__(self, asked: Questions, copy: Copy | None) -> None:
        self.asked, self.copy = asked, copy
        seen = {str(c) for s in asked.model.classes.values() if s.seen for c in s.columns}
        self.columns = [
            name for name in asked.table.columns if name in seen and name in asked.known
        ]
        self.filled: Counter[str] = Counter()
        self.left: Counter[str] = Counter()
        self.locked: Counter[str] = Counter()

    def __call__(self, batch: Batch, answer: _Filled) -> dict[str, Fills]:
        self.left.update({column.name: column.null_count() for column in batch.values})
        return {name: self._fills(batch, name, answer.columns[name]) for name in self.columns}

    def _fills(self, batch: Batch, name: str, new: Any) -> Fills:
        values, reading = unnamed(batch.values[name]), self.asked.table.readings[name]
        new = unnamed(new) if isinstance(new, pl.Series) else as_series("", new)
        at = (values.is_null() & new.is_not_null()).arg_true()
        self.left[name] -= len(at)
        if self.copy is not None:
            locked = self.copy.locked(name, batch.cells.lines.gather(at))
            self.locked[name] += int(locked.sum())
            at = at.filter(~locked)
        self.filled[name] += len(at)
        fills = _rounded(new.gather(at), values, alike=self.copy is not None)
        if self.copy is None:
            return Fills(at, fills, reading.spell(fills))
        return Fills(
            at, fills, spell_like(fills, unnamed(batch.cells.frame[name]), values, reading)
        )


def _changes(batch: Batch, fills: dict[str, Fills], answer: _Filled) -> pl.DataFrame:
    """A batch's part of the log."""
    log = [pl.DataFrame(schema=_LOG)]
    for name, new in fills.items():
        at, cells = new.at, unnamed(batch.cells.frame[name])
        if len(at):
            shares = answer.confidence.get(name, np.full(len(cells), np.nan))[at].round(4)
            entries = [batch.cells.lines[at], [name] * len(at), spell(cells[at]), new.text, shares]
            log.append(pl.DataFrame(dict(zip(_LOG, entries, strict=True)), _LOG).fill_nan(None))
    return pl.concat(log).sort("row", maintain_order=True)


def _why_left(asked: Questions, name: str, options: Options, own: bool, least: float | None) -> str:
    sources = [s for s in asked.model.classes.values() if name in map(str, s.columns)]
    if name in match_names(options.ignore, asked.table.columns).values():
        return "--ignore leaves it alone"
    if not sources:
        return "an id only names its row" if own else "the model was not fitted to it"
    if not sources[0].seen or not asked.model.answers("confidence", sources[0].name):
        return "it had no value to learn from"
    if least is None:
        return "an id only names its row"
    return f"no value was as likely as --min-confidence {least:g} asks"


def _explain_gaps(filler: _Filler, options: Options, own: bool, least: float | None) -> None:
    """One notice for each reason that cells were left missing."""
    reasons = {"a formula or a merged cell stands there": +filler.locked}
    for name, gaps in (+filler.left).items():
        why = _why_left(filler.asked, name, options, own, least)
        reasons.setdefault(why, Counter())[name] = gaps
    for why, gaps_in in reasons.items():
        if gaps_in:
            cells = count(gaps_in.total(), "cell")
            warn(f"left {cells} empty in {listing(gaps_in, len(gaps_in))}: {why}.")


def _write_plain(
    files: Sequence[str], table: TableFile, batches: FilledBatches, output: str | None
) -> None:
    carrier = Carrier(files, table, output)
    frames = (
        pl.DataFrame([carrier.column(batch, name, fills.get(name)) for name in table.columns])
        for batch, fills in batches
    )
    write_table(frames, output, decimal_comma=carrier.has_decimal_commas(table.columns))
    if table.sheet is not None:
        suffix = Path(files[0].lower().removesuffix(".gz")).suffix
        way = f"use --same-format -o NAME{suffix}"
        if suffix not in (".xlsx", ".xlsm"):
            way = "save it as .xlsx and use --same-format -o NAME.xlsx"
        warn(
            f"only the cells of the table were written, without the name and formats of sheet "
            f"{table.sheet.name!r} or any other sheet of {table.name}. To keep those, {way}."
        )


def run(
    files: Sequence[str],
    options: Options,
    model: str | None,
    min_confidence: float | None,
    log: str | None,
    same_format: bool,
    output: str | None,
    scheduler: str | None,
) -> None:
    inputs = [*files, *filter(None, [model])]
    if same_format:
        check_copy_output(files, output, inputs)
    else:
        check_table_output(output, inputs)
    check_table_output(log, inputs)
    if log is not None and output is not None and Path(log).resolve() == Path(output).resolve():
        raise ValueError(f"--log and -o both name {log}. Give each its own file.")
    remote = scheduler is not None
    with cluster(scheduler), tempfile.TemporaryDirectory() as folder:
        asked = network_for(model, files, options, remote)
        copy = Copy(asked.table, output) if same_format else None
        filler = _Filler(asked, copy)
        question = partial(_impute, asked.model, min_confidence, log is not None)
        # The log of a large file waits on disk until the table is written.
        parts: list[Path] = []

        def batches() -> Iterator[tuple[Batch, dict[str, Fills]]]:
            for batch, answer in answers(asked.table, asked.rows, question, "Filling", remote):
                fills = filler(batch, answer)
                if log is not None:
                    parts.append(Path(folder, str(len(parts))))
                    parts[-1].write_bytes(_changes(batch, fills, answer).serialize())
                yield batch, fills

        if copy is None:
            _write_plain(files, asked.table, batches(), output)
        else:
            copy.write(batches())
        if log is not None:
            write_table(map(pl.DataFrame.deserialize, parts), log)
    _explain_gaps(filler, options, model is None, min_confidence)
    asked.close("could get only typical values")
    filled = +filler.filled
    # A class with a confidence but no probabilities is one whose objects are picked from a list.
    picked = (name for name, own in asked.model.questions.items() if own == ("confidence",))
    objects = [str(asked.model.classes[name].columns[0]) for name in picked]
    if min_confidence is None and (copied := [name for name in objects if filled[name]]):
        warn(
            f"the fills in {listing(copied)} are the best matches among other rows' values, and "
            "are wrong for a row that has one of its own. --min-confidence 0.5 leaves those empty."
        )
    where = f" in {listing(filled, 5)}" if filled else ""
    gaps = (filler.left + filler.locked).total()
    left = f", and left {gaps:,} missing" if gaps else ""
    say(f"Filled {count(filled.total(), 'cell')}{where}{left}.")
