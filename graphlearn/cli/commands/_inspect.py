"""``graphlearn inspect``."""

import difflib
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np
import polars as pl

import graphlearn as gl
from graphlearn.cli._data import FileRows, head, open_files
from graphlearn.cli._terminal import count, say, show
from graphlearn.cli.planning._columns import declared_nodes, left_out, usable
from graphlearn.cli.planning._lookalikes import advice_on_kind
from graphlearn.core import for_command, listing, warn
from graphlearn.io import check_output
from graphlearn.io.graphs import write_found_graph
from graphlearn.io.tables import Options, TableFile, check_table_output, spell, unnamed
from graphlearn.networks import MAX_CLASSES
from graphlearn.relations import Node, parse_graph, resolve_class

_PLACEHOLDERS = [-9999, -999, -99, 999, 9999, 99999]
# A number is doubtful this many times the width of the central 90% away from it.
_FAR = 10
# A graph is suggested from at most about this many rows, spread evenly over the file.
_SUGGESTING_ROWS = 50_000
# Among too many classes, so many numbers whose names start with the same word are one view.
_PREFIX, _VIEW_COLUMNS = re.compile(r"[^\W\d_]+"), 10


def _summary(column: pl.Series, kind: str) -> str:
    present = column.drop_nulls()
    if present.is_empty():
        return ""
    if kind == "number":
        return " to ".join(spell(present.sort().gather([0, -1])))
    text = spell(present.head(1) if kind in ("object", "vector") else present)
    levels = [cell[:30] + "..." * (len(cell) > 30) for cell, _ in Counter(text).most_common()]
    return listing(levels, 3 if kind == "label" else 1)


def _doubtful_numbers(name: str, column: pl.Series, lines: pl.Series) -> str | None:
    values = column.cast(pl.Float64).to_numpy()
    ordinary = values[~np.isnan(values) & ~np.isin(values, _PLACEHOLDERS)]
    if len(ordinary) < 10:
        return None
    low, high = np.quantile(ordinary, [0.05, 0.95], method="nearest")
    reach = np.where(np.isin(values, _PLACEHOLDERS), 1, _FAR) * (high - low)
    far = np.flatnonzero((values < low - reach) | (values > high + reach))
    if high == low or not len(far):
        return None
    cell, more = spell(column.gather(far[:1]))[0], f" (and {len(far) - 1} more)" * (len(far) > 1)
    advice = f"; if it means missing, use --missing {shlex.quote(f'{name}={cell}')}"
    return f"row {lines[int(far[0])]} has {cell}{more}, far from the rest" + advice * (
        values[far[0]] in _PLACEHOLDERS
    )


def _doubtful_levels(column: pl.Series, lines: pl.Series) -> str | None:
    counts = Counter(column.drop_nulls())
    common = [level for level, n in counts.most_common(100) if n >= 10]
    for level in [level for level, n in counts.items() if n == 1][:200]:
        for meant in difflib.get_close_matches(level, common, n=1, cutoff=0.8):
            if (
                len(level) > 3
                and abs(len(level) - len(meant)) < 2
                and not any(map(str.isdigit, level))
            ):
                return f"row {lines.filter(column == level)[0]} has {level!r}, much like {meant!r}"
    return None


def _doubt(name: str, column: pl.Series, kind: str, lines: pl.Series) -> str | None:
    if kind not in ("label", "number"):
        return None
    if column.drop_nulls().n_unique() == 1 and len(column) > 1:
        return "only one value"
    if column.dtype.is_numeric():
        return _doubtful_numbers(name, column, lines)
    return _doubtful_levels(column, lines) if column.dtype == pl.String else None


def _gather_views(classes: nx.Graph) -> None:
    """Make one vector of the numbers whose names start alike, as ``mrna_TP53`` and ``mrna_MYC``."""
    views: dict[str, list[str]] = defaultdict(list)
    for name, kind in classes.nodes(data="kind"):
        if kind == "number" and (found := _PREFIX.match(name)) and found[0] not in classes:
            views[found[0]].append(name)
    for prefix, columns in views.items():
        if len(columns) >= _VIEW_COLUMNS:
            classes.remove_nodes_from(columns)
            classes.add_node(prefix, columns=columns, kind="vector")
            say(f"The {len(columns):,} numbers named {prefix!r}... are taken as one vector.")


def _write_suggestion(table: TableFile, classes: nx.Graph, path: str, files: Sequence[str]) -> None:
    if doubtful := [name for name, kind in classes.nodes(data="kind") if kind is None]:
        warn(f"left out {listing(doubtful)}: correct the doubtful cells first.")
        classes.remove_nodes_from(doubtful)
    if len(classes) > MAX_CLASSES:
        _gather_views(classes)
    step = table.n_rows // _SUGGESTING_ROWS + 1
    parts = [
        (b.values.gather_every(step), b.cells.lines.gather_every(step)) for b in table.batches()
    ]
    values, lines = zip(*parts, strict=True)
    graph = gl.suggest_graph(
        FileRows.of(pl.concat(values), pl.concat(lines)).table(), graph=classes
    )
    if not len(graph):
        raise ValueError(f"{table.name}: its rows support no relation, so no graph was written.")
    write_found_graph(graph, path, files)
    found = parse_graph(graph)
    edges, wide = len(found.relations) - len(found.hyperedges), len(found.hyperedges)
    say(f"Wrote {path}, with {count(edges, 'edge')} and {count(wide, 'hyperedge')}.")


def run(
    files: Sequence[str],
    options: Options,
    write_graph: str | None,
    suggest: bool,
    gaps: bool,
    output: str | None,
) -> None:
    if suggest and write_graph is None:
        raise ValueError("--suggest needs a file for its graph. Add --write-graph graph.json.")
    check_table_output(output, files)
    if write_graph is not None:
        check_output(write_graph, [*files, *filter(None, [output])])
    table = open_files(files, replace(options, lenient=True))
    first = head(table)
    counts = [table.gaps.get(column.name, column.null_count()) for column in first.values]
    nodes, reasons = usable(table, first.values, options), left_out(first.values, options)
    records = FileRows.of(first.values, first.cells.lines).table()
    graph, declared = nx.Graph(), declared_nodes(table.columns, options)
    advice: list[str | None] = []
    lines: list[tuple[Any, ...]] = []
    for column, missing in zip(first.values, counts, strict=True):
        name, kernel, doubt = column.name, None, table.doubts.get(column.name)
        kind = "doubtful" if doubt else reasons.get(name, "empty")
        if name in nodes and not doubt and missing < table.n_rows:
            try:
                source = resolve_class(Node(name, (name,), **nodes[name]), records)
            except ValueError as error:
                kind, doubt = "doubtful", for_command(error)
                say(f"Note: {table.name}: {doubt}")
            else:
                kind, kernel = source.kind, type(source.kernel).__name__
                advice.append(None if name in declared else advice_on_kind(column, source))
                # Sets that differ in one member are alike, but no slips.
                if advice[-1] is None:
                    doubt = _doubt(name, unnamed(column), kind, first.cells.lines)
                graph.add_node(name, **nodes[name] | {"kind": kind, "kernel": source.kernel})
        elif name in nodes and doubt:
            graph.add_node(name)
        share = round(100 * missing / max(table.n_rows, 1), 1)
        summary = _summary(unnamed(column), kind) or None
        lines.append(
            (
                name,
                kind,
                kernel,
                missing,
                share,
                summary,
                doubt and for_command(doubt),
            )
        )

    text, number = pl.String, pl.Float64
    schema = {"column": text, "kind": text, "kernel": text, "missing": pl.Int64}
    schema |= {"percent_missing": number, "values": text, "doubtful": text}
    if gaps:
        found = gl.explain_gaps(
            replace(records, names=tuple(name for name in nodes if name not in table.doubts))
        )
        show(found.with_columns(pl.col(pl.Float64).round(3)), output, files)
    else:
        show(pl.DataFrame(lines, schema, orient="row"), output, files)
    size = f"{count(table.n_rows, 'row')} and {count(len(lines), 'column')}"
    say(f"{table.name} has {size}, with {count(sum(counts), 'gap')}.")
    if first.values.height < table.n_rows:
        say(f"Kinds and values are those of its first {first.values.height:,} rows.")
    for sentence in filter(None, advice):
        say(sentence)
    if write_graph is not None and suggest:
        _write_suggestion(table, graph, write_graph, files)
    elif write_graph is not None:
        graph.add_edges_from(combinations(list(graph), 2))
        write_found_graph(graph, write_graph, files)
        say(f"Wrote {write_graph}, in which every class is related to every other.")
