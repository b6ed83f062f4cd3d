"""What the command line takes each column of a plain table for."""

import shlex
from collections.abc import Collection
from typing import Any

import polars as pl

from graphlearn.cli._data import FileRows
from graphlearn.cli.planning._lookalikes import advice_on_links
from graphlearn.core import listing, warn
from graphlearn.io.tables import (
    Options,
    TableFile,
    match_names,
    with_settings,
)
from graphlearn.relations import find_ids


def declared_nodes(columns: Collection[str], options: Options) -> dict[str, dict[str, Any]]:
    """The attributes of a node that the flags give each column."""
    flags = {"label": options.labels, "number": options.numbers}
    nodes: dict[str, dict[str, Any]] = {
        column: {"kind": kind}
        for kind, names in flags.items()
        for column in match_names(names, columns).values()
    }
    for kind, entries in (("set", options.sets), ("sequence", options.sequences)):
        for column, separator in with_settings(entries, columns, f"--{kind}s").items():
            if column in nodes:
                raise ValueError(f"{column!r} cannot be both {nodes[column]['kind']}s and {kind}s.")
            nodes[column] = {"kind": kind} | ({"separator": separator} if separator else {})
    for column, gap in with_settings(options.gap, columns, "--gap").items():
        if not gap or column not in with_settings(options.sequences, columns, "--sequences"):
            raise ValueError(
                f"--gap takes a sequence and its token, as in --sequences {shlex.quote(column)} "
                f"--gap {shlex.quote(column + '=N')}."
            )
        nodes[column]["gap"] = gap
    return nodes


def left_out(values: pl.DataFrame, options: Options, kept: Collection[str] = ()) -> dict[str, str]:
    """The columns that no model should learn from, each with the reason."""
    reasons = dict.fromkeys(match_names(options.ignore, values.columns).values(), "ignored")
    # An id that repeats is a label, such as the user who gave a rating.
    reasons |= {name: "id" for name in options.on if values[name].is_unique().all()}
    wanted = {
        *match_names(kept, values.columns).values(),
        *reasons,
        *options.on,
        *declared_nodes(values.columns, options),
    }
    table = FileRows.of(values, pl.int_range(values.height, eager=True)).table()
    return reasons | dict.fromkeys(map(str, find_ids(table, table.names, wanted)), "id")


def usable(
    table: TableFile, values: pl.DataFrame, options: Options, kept: Collection[str] = ()
) -> dict[str, dict[str, Any]]:
    """The columns to learn from, each with the attributes of its node."""
    reasons = left_out(values, options, kept)
    ids = [name for name, why in reasons.items() if why == "id" and name not in options.on]
    if ids:
        flag = "--labels" if values[ids[0]].dtype == pl.String else "--numbers"
        warn(
            f"left out {listing(ids)}: an id only names its row. "
            f"To use it all the same, add {flag} {shlex.quote(ids[0])}."
        )
    declared = declared_nodes(table.columns, options)
    for name, advice in advice_on_links(values, ids).items():
        if name not in (*declared, *reasons):
            warn(advice)
    # An id that joins files is a label, even if it is written in digits.
    declared |= {
        name: {"kind": "label"}
        for name in options.on
        if name not in declared and values[name].str.contains(r"^[\d.-]+$").any()
    }
    return {name: declared.get(name, {}) for name in values.columns if name not in reasons}
