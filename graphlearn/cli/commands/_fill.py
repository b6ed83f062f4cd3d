"""``graphlearn fill``."""

import shlex
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from graphlearn.cli._data import answers, beside, cluster, open_files
from graphlearn.cli._model import FittedModel, Questions
from graphlearn.cli._terminal import count, say
from graphlearn.cli.commands._fill_rules import (
    Condition,
    FillRules,
    named_column,
    with_limits_missing,
)
from graphlearn.cli.commands._filler import Filled, Filler, impute, sample
from graphlearn.cli.planning._plan import prepare
from graphlearn.core import listing, warn
from graphlearn.io.tables import (
    Batch,
    Carrier,
    Copy,
    FilledBatches,
    Fills,
    Known,
    Options,
    check_copy_output,
    check_table_output,
    is_always_copied,
    match_names,
    patched,
    unnamed,
    write_table,
)
from graphlearn.networks import why_withheld


def network_for(
    model: str | None, files: Sequence[str], options: Options, remote: bool
) -> Questions:
    """The files as questions for a saved network, or for one that is fitted to them."""
    if model is not None:
        return Questions.open(FittedModel.load(model, needs_network="this command"), files, options)
    plan = prepare(files, options)
    return Questions.about(FittedModel.of(plan.fit(remote)), plan.table, options)


def _why_left(asked: Questions, name: str, options: Options, own: bool, least: float | None) -> str:
    sources = [s for s in asked.model.classes.values() if name in map(str, s.columns)]
    if name in match_names(options.ignore, asked.table.columns).values():
        return "--ignore leaves it alone"
    if not sources:
        return "an id only names its row" if own else "the model was not fitted to it"
    if not sources[0].seen or not asked.model.answers("confidence", sources[0].name):
        return "it had no value to learn from"
    if not least:
        return "an id only names its row"
    return f"no value was as likely as --min-confidence {least:g} asks"


def _explain_gaps(filler: Filler, options: Options, own: bool, least: float | None) -> None:
    """One notice for each reason that cells were left missing."""
    reasons = {"a formula or a merged cell stands there": +filler.locked}
    reasons["--where leaves them alone"] = +filler.barred
    for name, gaps in (+filler.left).items():
        why = _why_left(filler.asked, name, options, own, least)
        reasons.setdefault(why, Counter())[name] = gaps
    for why, gaps_in in reasons.items():
        if gaps_in:
            cells = count(gaps_in.total(), "cell")
            warn(f"left {cells} empty in {listing(gaps_in, len(gaps_in))}: {why}.")
    for reason, by_rule in filler.withheld.items():
        gaps_in = sum(by_rule.values(), Counter[str]())
        where = f"add --where {shlex.quote(max(gaps_in, key=gaps_in.__getitem__))}"
        why = why_withheld(reason, by_rule, where, "add --min-confidence 0")
        warn(f"left {count(gaps_in.total(), 'gap')} {why}")


def _numbered(frame: pl.DataFrame, draw: int) -> pl.DataFrame:
    number = pl.repeat(draw, frame.height, eager=True).alias("draw")
    *given, last = beside(frame.get_columns(), [number])
    return pl.DataFrame([last, *given])


def _write_plain(
    files: Sequence[str], rules: FillRules, batches: FilledBatches, flags: dict[str, Any]
) -> None:
    """If the batches were drawn, each is the whole table, and gets its number."""
    output, drawn = flags["output"], flags["draws"] is not None
    table, erased = rules.table, Counter[str]()
    carrier = Carrier(files, table, output)

    def column(batch: Batch, name: str, fills: Fills | None) -> pl.Series:
        values, cells = unnamed(batch.values[name]), unnamed(batch.cells.frame[name])
        measured = values.dtype.is_numeric() or values.dtype.is_temporal()
        if drawn and measured and fills is not None and len(fills.at) and not carrier.typed:
            # Copies go to a statistics program, which needs one spelling in a column.
            written = patched(table.readings[name].spell(values), fills.at, fills.text)
        else:
            written = unnamed(carrier.column(batch, name, fills))
        if (bounds := rules.bounds(batch, name)) is not None:
            unfilled = written.is_null() & pl.Series(np.fmin(*bounds)).is_not_nan()
            if carrier.typed:
                erased[name] += int(unfilled.sum())
            else:
                written = cells.zip_with(unfilled, written)
        return written.alias(name)

    frames = (
        pl.DataFrame([column(batch, name, fills.get(name)) for name in table.columns])
        for batch, fills in batches
    )
    if drawn:
        frames = (_numbered(frame, number) for number, frame in enumerate(frames, 1))
    write_table(frames, output, _inputs(files, flags), marks=carrier.marks(table.columns))
    if erased.total():
        warn(
            f"{count(erased.total(), 'cell')} such as <0.7 in {listing(+erased)} got no fill, and "
            f"{output} has a gap there. To keep such cells, use -o NAME.csv."
        )
    if table.sheet is not None and table.sheet.others and not drawn:
        suffix = Path(files[0].lower().removesuffix(".gz")).suffix
        way = f"use --same-format -o NAME{suffix}"
        if suffix not in (".xlsx", ".xlsm"):
            way = "save it as .xlsx and use --same-format -o NAME.xlsx"
        warn(
            f"only the table of sheet {table.sheet.name!r} was written, and not "
            f"{listing(table.sheet.others)}. To keep every sheet, {way}."
        )


def _inputs(files: Sequence[str], flags: dict[str, Any]) -> list[str]:
    return [*files, *filter(None, [flags["model"]])]


def _check_flags(files: Sequence[str], flags: dict[str, Any]) -> None:
    output, log, inputs = flags["output"], flags["log"], _inputs(files, flags)
    if flags["draws"] is not None:
        for flag in ("same_format", "min_confidence", "scheduler"):
            if flags[flag] not in (None, False):
                raise ValueError(f"--draws does not go with --{flag.replace('_', '-')}. Drop one.")
    if flags["same_format"] or is_always_copied(output):
        check_copy_output(files, output, inputs)
    else:
        check_table_output(output, inputs)
    check_table_output(log, inputs)
    if log is not None and output is not None and Path(log).resolve() == Path(output).resolve():
        raise ValueError(f"--log and -o both name {log}. Give each its own file.")


def _rules(
    asked: Questions, files: Sequence[str], options: Options, where: Sequence[str], limits: bool
) -> FillRules:
    seen = {str(c) for s in asked.model.classes.values() if s.seen for c in s.columns}
    columns = [name for name in asked.table.columns if name in seen and name in asked.known]
    typed = asked.table
    alone = {text: name for text in where if (name := named_column(text, typed))}
    where = [text for text in where if text not in alone]
    if others := {Condition.parts(text, typed)[1] for text in where} - set(columns):
        # The network does not read these columns, so they may not have been typed.
        known = asked.known | dict.fromkeys(others, Known())
        typed = open_files(files, replace(options, known=known, ignore=()))
    conditions = [Condition.read(text, typed) for text in where]
    named = list(dict.fromkeys([*alone.values(), *(each.column for each in conditions)]))
    for name in (name for name in named if name not in columns):
        raise ValueError(f"--where names {name!r}, which the network does not fill.")
    for source in asked.model.classes.values() if limits else ():
        if (name := str(source.columns[0])) in options.numbers and source.kind == "label":
            raise ValueError(
                f"--limits needs {name!r} to be a number, and the model took it for a label. Fit "
                f"it with --numbers {shlex.quote(name)}, or leave out --model."
            )
    readings = {name: typed.readings[name] for name in others}
    return FillRules(asked.table, columns, named, conditions, limits, readings)


def run(files: Sequence[str], options: Options, where: Sequence[str], **flags: Any) -> None:
    _check_flags(files, flags)
    log, output, draws, least = map(flags.get, ("log", "output", "draws", "min_confidence"))
    remote = flags["scheduler"] is not None
    options = with_limits_missing(files, options) if flags["limits"] else options
    with cluster(flags["scheduler"]), tempfile.TemporaryDirectory() as folder:
        asked = network_for(flags["model"], files, options, remote)
        copied = flags["same_format"] or is_always_copied(output)
        copy = Copy(asked.table, output) if copied else None
        filler = Filler(asked, copy, _rules(asked, files, options, where, flags["limits"]))
        given: Iterable[tuple[Batch, Filled]]
        if draws is None:
            question = partial(impute, asked.model, least, log is not None)
            given = answers(asked.table, filler.ruled, question, "Filling", remote)
        else:
            whole = Batch.concat(list(asked.table.batches()))
            given = ((whole, drawn) for drawn in sample(asked.model, draws, filler.ruled(whole)))
        # The log of a large file waits on disk until the table is written.
        parts: list[Path] = []

        def batches() -> Iterator[tuple[Batch, dict[str, Fills]]]:
            for number, (batch, answer) in enumerate(given, 1):
                # The summary counts the fills of the first draw.
                counting = Filler(asked, copy, filler.rules) if draws and number > 1 else filler
                fills = counting(batch, answer)
                if log is not None:
                    changes = filler.changes(batch, fills, answer)
                    parts.append(Path(folder, str(number)))
                    parts[-1].write_bytes(
                        (_numbered(changes, number) if draws else changes).serialize()
                    )
                yield batch, fills

        if copy is None:
            _write_plain(files, filler.rules, batches(), flags)
        else:
            copy.write(batches(), _inputs(files, flags), first_draw=1 if draws else None)
        if log is not None:
            write_table(map(pl.DataFrame.deserialize, parts), log, _inputs(files, flags))
    filler.rules.notice_of_doubts(+filler.filled)
    _explain_gaps(filler, options, flags["model"] is None, least)
    asked.close("could get only typical values")
    _sum_up(filler, draws)


def _sum_up(filler: Filler, draws: int | None) -> None:
    filled, left = +filler.filled, filler.left + filler.locked + filler.barred
    where = f" in {listing(filled, 5)}" if filled else ""
    gaps = left.total() + sum(g.total() for own in filler.withheld.values() for g in own.values())
    rest = f", and left {gaps:,} missing" if gaps else ""
    say(f"Filled {count(filled.total(), 'cell')}{where}{rest}.")
    if draws and draws > 1:
        say(
            f"Analyse each of the {count(draws, 'draw')} by itself, and pool them by Rubin's rules."
        )
