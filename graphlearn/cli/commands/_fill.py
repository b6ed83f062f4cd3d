"""``graphlearn fill``."""

import shlex
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from graphlearn.cli._data import answers, carried, cluster, open_files, whole
from graphlearn.cli._model import Questions
from graphlearn.cli.commands._fill_draws import Draws, with_number
from graphlearn.cli.commands._fill_output import in_own_batches, write_filled
from graphlearn.cli.commands._fill_rules import (
    Condition,
    FillRules,
    named_column,
    with_limits_missing,
)
from graphlearn.cli.commands._fill_summary import explain_gaps, sum_up
from graphlearn.cli.commands._filler import Filled, Filler, impute
from graphlearn.cli.planning._event import Event
from graphlearn.cli.planning._network import network_for
from graphlearn.cli.planning._study import Study
from graphlearn.io.tables import (
    Batch,
    Copy,
    Fills,
    Known,
    Options,
    check_copy_output,
    check_table_output,
    is_always_copied,
    write_table,
)


def _check_outputs(
    files: Sequence[str],
    options: Options,
    inputs: Sequence[str],
    output: str | None,
    log: str | None,
    copied: bool,
) -> None:
    if copied:
        check_copy_output(files, options, output, inputs)
    else:
        check_table_output(output, inputs)
    check_table_output(log, inputs)
    if log is not None and output is not None and Path(log).resolve() == Path(output).resolve():
        raise ValueError(f"--log and -o both name {log}. Give each its own file.")


def _rules(
    asked: Questions, files: Sequence[str], options: Options, where: Sequence[str], limits: bool
) -> FillRules:
    seen = {str(c) for s in asked.model.classes.values() if s.seen for c in s.columns}
    columns = [name for name in carried(asked.table) if name in seen and name in asked.known]
    columns = [name for name in columns if not isinstance(asked.recoded.get(name), Event)]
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


def run(
    files: Sequence[str],
    options: Options,
    model: str | None,
    min_confidence: float | None,
    where: Sequence[str],
    limits: bool,
    log: str | None,
    same_format: bool,
    output: str | None,
    scheduler: str | None,
    **flags: Any,
) -> None:
    study, remote = Study.take(flags), scheduler is not None
    draws = Draws(**flags, survival=study.survival)
    clashing = {"same-format": same_format, "min-confidence": min_confidence, "scheduler": remote}
    for flag in (flag for flag, value in clashing.items() if draws and value):
        raise ValueError(f"--draws does not go with --{flag}. Drop one.")
    inputs, copied = [*files, *filter(None, [model])], same_format or is_always_copied(output)
    _check_outputs(files, options, inputs, output, log, copied)
    options = with_limits_missing(files, options) if limits else options
    with cluster(scheduler), tempfile.TemporaryDirectory() as folder:
        asked = network_for(model, files, options, study, remote)
        copy = Copy(asked.table, output) if copied else None
        filler = Filler(asked, copy, _rules(asked, files, options, where, limits))
        given: Iterable[tuple[Batch, Filled]]
        if draws:
            rows = whole(asked.table)
            given = [(rows, drawn) for drawn in draws.sample(filler, rows)]
        else:
            question = partial(impute, asked.model, min_confidence, log is not None)
            given = answers(
                asked.together(inferred=True), filler.ruled, question, "Filling", remote
            )
        # The log of a large file waits on disk until the table is written.
        parts: list[Path] = []

        def batches() -> Iterator[tuple[Batch, dict[str, Fills]]]:
            if draws.original:
                yield rows, {}
            for number, (batch, answer) in enumerate(given, 1):
                # The summary counts the fills of the first draw.
                counting = Filler(asked, copy, filler.rules) if draws and number > 1 else filler
                fills = counting(batch, answer)
                if log is not None:
                    changes = filler.changes(batch, fills, answer)
                    parts.append(Path(folder, str(number)))
                    parts[-1].write_bytes(
                        (with_number(changes, number) if draws else changes).serialize()
                    )
                yield batch, fills

        if copy is None:
            write_filled(files, filler.rules, batches(), draws, output, inputs)
        else:
            copy.write(
                in_own_batches(asked.table, batches()),
                inputs,
                first_draw=draws.first if draws else None,
            )
        if log is not None:
            write_table(map(pl.DataFrame.deserialize, parts), log, inputs)
    filler.rules.notice_of_doubts(+filler.filled)
    explain_gaps(filler, options, model is None, min_confidence)
    asked.close("could get only typical values")
    sum_up(filler)
    draws.advise()
