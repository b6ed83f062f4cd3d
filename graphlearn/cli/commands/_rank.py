"""``graphlearn rank``."""

import os
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from graphlearn.cli._data import (
    FileRows,
    answers,
    beside,
    head,
    require_rows,
    with_unreadable_missing,
)
from graphlearn.cli._images import encoded_columns, image_paths, open_folder
from graphlearn.cli._model import FittedModel, Questions
from graphlearn.cli._terminal import count, say
from graphlearn.core import listing, message_of, warn
from graphlearn.io.tables import (
    Batch,
    Carrier,
    Options,
    TableFile,
    as_series,
    check_table_output,
    open_table,
    spell,
    unnamed,
    write_table,
)


def _candidates(
    model: FittedModel, target: Hashable, path: str, options: Options, skip_unreadable: bool
) -> tuple[TableFile, Batch, Any]:
    """The file, its rows that hold a candidate, and their objects."""
    source = model.classes[target]
    known = {str(name): model.columns()[str(name)] for name in source.columns}
    # The other flags name columns, sheets and rows of the main file.
    shared = Options(known=known, decimal=options.decimal, date_order=options.date_order)
    if os.path.isdir(path):
        table = open_folder(path, encoded_columns([source]), shared)
    else:
        table = require_rows(open_table(path, shared))
    names = {name: str(name) for name in source.columns}
    if not set(known) <= set(table.columns):
        alone = {"smiles", "sequence", *table.columns[: len(table.columns) == 1]}
        if source.stacked or len(found := [n for n in table.columns if n in alone]) != 1:
            raise ValueError(
                f"{path}: candidates need the column(s) {listing(known)}, "
                f"and it has {listing(table.columns)}."
            )
        names = {source.columns[0]: found[0]}
        shared = replace(shared, known={found[0]: next(iter(known.values()))})
        table = open_table(path, shared)
    if skip_unreadable:
        table = open_table(path, with_unreadable_missing([path], shared, list(names.values())))
    batch = head(table)
    values = batch.values.to_dict()
    images = image_paths(table, [path], [replace(source, columns=tuple(names.values()))])
    values |= {name: located(batch) for name, located in images.items()}
    rows = FileRows.of({name: values[there] for name, there in names.items()}, batch.cells.lines)
    try:
        column = source.read(rows.table())
    except ValueError as error:
        raise ValueError(f"{path}: " + message_of(error)) from error
    if not column.observed.any():
        raise ValueError(f"{path}: it has no candidates in {listing(names.values())}.")
    if gaps := int((~column.observed).sum()):
        warn(f"{path}: left out {count(gaps, 'row')} without a candidate.")
    objects = column.objects() if column.is_vectors else column.cells()[column.observed]
    return table, batch.filter(pl.Series(column.observed)), objects


def run(
    model: str,
    files: Sequence[str],
    options: Options,
    target: str,
    candidates: str | None,
    partial: bool,
    k: int,
    skip_unreadable: bool,
    output: str | None,
) -> None:
    check_table_output(output, inputs := [model, *filter(None, [candidates]), *files])
    fitted = FittedModel.load(model, needs_network="rank")
    wanted = fitted.find(target)
    objects, details = None, None
    marks = ""
    if candidates is not None:
        offered, stock, objects = _candidates(fitted, wanted, candidates, options, skip_unreadable)
        supplier = Carrier([candidates], offered, output)
        details = supplier.columns(stock, offered.columns)
        marks = supplier.marks(offered.columns)
    asked = Questions.open(fitted, files, options, fitted.hidden(wanted, partial))
    carrier = Carrier(files, asked.table, output)

    def question(rows: FileRows) -> Any:
        return fitted.ask("rank", rows.table(), wanted, candidates=objects, k=k, partial=partial)

    def ranked(ranking: Any) -> list[pl.Series]:
        """The columns of the candidates' file, or else the objects themselves."""
        if details is None:
            return [spell(as_series(str(wanted), ranking.objects.ravel()))]
        return [unnamed(c).gather(ranking.indices.ravel()).alias(c.name) for c in details]

    tied: list[int] = []

    def frames() -> Iterator[pl.DataFrame]:
        for batch, ranking in answers(asked.together(), asked.rows, question, "Ranking"):
            if ranking.scores.shape[1] > 1:
                tied.append(int(np.sum(ranking.scores[:, -1] == ranking.scores[:, 0])))
            rows, places = np.indices(ranking.indices.shape).reshape(2, -1)
            ours = [
                batch.cells.lines.gather(rows).alias("row"),
                pl.Series("rank", places + 1),
                pl.Series("score", ranking.scores.ravel()).round_sig_figs(6),
            ]
            taken = {*asked.others, *(column.name for column in ours)}
            ours += [
                c.alias(f"candidate_{c.name}") if c.name in taken else c for c in ranked(ranking)
            ]
            given = carrier.columns(batch, asked.others)
            frame = beside([unnamed(c).gather(rows).alias(c.name) for c in given], ours)
            # A partial set or sequence may have fewer than k completions.
            yield frame.filter(pl.Series(ranking.scores.ravel() > -np.inf))

    write_table(frames(), output, inputs, marks=carrier.marks(asked.others) or marks)
    asked.close("got an arbitrary order")
    if sum(tied) > asked.empty:
        warn(
            f"in {count(sum(tied), 'row')} the listed candidates tie, so their order is arbitrary. "
            "To order them by a predicted number, give predict a row for each candidate."
        )
    if output is not None:
        among = "" if objects is None else f" of {count(len(objects), 'candidate')}"
        say(f"Wrote the best{among} for each row to {output}.")
