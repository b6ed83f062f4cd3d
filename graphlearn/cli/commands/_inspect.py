"""``graphlearn inspect``."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import networkx as nx
import polars as pl

import graphlearn as gl
from graphlearn.cli._data import FileRows, head, open_files
from graphlearn.cli._images import image_paths
from graphlearn.cli._terminal import count, say, show
from graphlearn.cli.commands._inspect_doubts import doubt_of
from graphlearn.cli.planning._columns import declared_nodes, left_out, usable
from graphlearn.cli.planning._lookalikes import advice_on_kind, advice_on_links
from graphlearn.cli.planning._related import as_flags, declare, in_words
from graphlearn.cli.planning._study import Study
from graphlearn.core import for_command, listing, warn
from graphlearn.io import check_output
from graphlearn.io.graphs import write_found_graph
from graphlearn.io.tables import Batch, Options, TableFile, check_table_output, spell, unnamed
from graphlearn.networks import MAX_CLASSES
from graphlearn.records import Table
from graphlearn.relations import (
    RELATING,
    Node,
    ObjectClass,
    Relating,
    find_relating,
    parse_graph,
    resolve_class,
)

_SCHEMA = {
    **dict.fromkeys(["column", "kind", "kernel"], pl.String),
    "missing": pl.Int64,
    "percent_missing": pl.Float64,
    **dict.fromkeys(["values", "doubtful"], pl.String),
}
# A graph is suggested from at most about this many rows, spread evenly over the file.
_SUGGESTING_ROWS = 50_000
# Among too many classes, so many numbers whose names start with the same word are one view.
_PREFIX, _VIEW_COLUMNS = re.compile(r"[^\W\d_]+"), 10


def _summary(column: pl.Series, kind: str) -> str:
    present = column.drop_nulls()
    if present.is_empty():
        return ""
    if isinstance(present.dtype, pl.List) and isinstance(child := present.dtype.inner, pl.Struct):
        sizes, names = present.list.len(), listing([field.name for field in child.fields], 5)
        return f"{sizes.min()!s} to {sizes.max()!s} rows of {names}"
    if kind == "number":
        return "from " + " to ".join(spell(present.sort().gather([0, -1])))
    text = spell(present.head(1) if kind in ("object", "vector") else present)
    levels = [cell[:30] + "..." * (len(cell) > 30) for cell, _ in Counter(text).most_common()]
    return listing(levels, 3 if kind == "label" else 1)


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


def _write_suggestion(
    table: TableFile, classes: nx.Graph, relating: list[Relating], path: str, files: Sequence[str]
) -> None:
    if doubtful := [name for name, kind in classes.nodes(data="kind") if kind is None]:
        warn(f"left out {listing(doubtful)}: correct the doubtful cells first.")
        classes.remove_nodes_from(doubtful)
    if len(classes) > MAX_CLASSES:
        _gather_views(classes)
    step = table.n_rows // _SUGGESTING_ROWS + 1
    some = Batch.concat(
        [b.filter(pl.int_range(b.values.height, eager=True) % step == 0) for b in table.batches()]
    )
    nodes = [Node(name, (name,), kernel=kernel) for name, kernel in classes.nodes(data="kernel")]
    images = {name: located(some) for name, located in image_paths(table, files, nodes).items()}
    rows = FileRows.of(some.values.to_dict() | images, some.cells.lines)
    declare(classes, relating)
    graph = gl.suggest_graph(rows.table(), graph=classes)
    if not graph.number_of_edges():
        raise ValueError(f"{table.name}: its rows support no relation, so no graph was written.")
    write_found_graph(graph, path, files)
    found = parse_graph(graph)
    edges, wide = len(found.relations) - len(found.hyperedges), len(found.hyperedges)
    say(f"Wrote {path}, with {count(edges, 'edge')} and {count(wide, 'hyperedge')}.")


def _line(
    table: TableFile, first: Batch, records: Table, name: str, node: dict[str, Any] | None
) -> tuple[dict[str, Any], ObjectClass | None]:
    """What is to be said of a column; and its class, if it has a ``node`` that can be resolved."""
    column, source = unnamed(first.values[name]), None
    missing, doubt = table.gaps.get(name, column.null_count()), table.doubts.get(name)
    if node is not None and not doubt and missing < table.n_rows:
        try:
            source = resolve_class(Node(name, (name,), **node), records)
        except ValueError as error:
            say(f"Note: {table.name}: {(doubt := for_command(error))}")
    return {
        "column": name,
        "kind": source.kind if source else "doubtful" if doubt else None,
        "kernel": source and type(source.kernel).__name__,
        "missing": missing,
        "percent_missing": round(100 * missing / max(table.n_rows, 1), 1),
        "doubtful": doubt and for_command(doubt),
    }, source


def run(
    files: Sequence[str],
    options: Options,
    write_graph: str | None,
    suggest: bool,
    gaps: bool,
    output: str | None,
    **flags: Any,
) -> None:
    if suggest and write_graph is None:
        raise ValueError("--suggest needs a file for its graph. Add --write-graph graph.json.")
    check_table_output(output, files)
    if write_graph is not None:
        check_output(write_graph, [*files, *filter(None, [output])])
    study = Study.take(flags)
    options = study.related.reading(files, options)
    table = open_files(files, replace(options, lenient=True))
    first, relating = head(table), study.related.nodes(table, options)
    encoders = study.encoders(table.columns)
    roles = {str(node.key): "key" for node in relating if node.kind == "links"}
    roles |= {str(node.column): node.kind for node in relating}
    nodes = usable(table, first.values, options, [*roles, *encoders])
    nodes = {name: node for name, node in nodes.items() if roles.get(name) not in ("key", "links")}
    nodes |= {str(n.column): {"kind": RELATING[n.kind]} for n in relating if n.kind != "links"}
    # An encoder would take long to go through its objects, and would tell nothing of them.
    reasons = left_out(first.values, options, encoders) | dict.fromkeys(encoders, "object")
    records = FileRows.of(first.values, first.cells.lines).table()
    graph, declared = nx.Graph(), {*declared_nodes(table.columns, options), *roles}
    declared |= set(advice_on_links(first.values, [n for n in reasons if reasons[n] == "id"]))
    advice: list[str] = []
    lines: list[dict[str, Any]] = []
    classes: list[ObjectClass] = []
    for column in first.values:
        name, node = column.name, None if column.name in encoders else nodes.get(column.name)
        line, source = _line(table, first, records, name, node)
        kind = line["kind"] or reasons.get(name, "empty")
        if source is not None:
            classes.append(source)
            graph.add_node(name, **nodes[name] | {"kind": kind, "kernel": source.kernel})
            # Sets that differ in one member are alike, but no slips.
            if name not in declared and (sentence := advice_on_kind(column, source)):
                advice.append(sentence)
            else:
                line["doubtful"] = doubt_of(name, unnamed(column), kind, first.cells.lines)
        elif name in encoders:
            line["kernel"] = type(encoders[name]).__name__
            graph.add_node(name, kind="object", kernel=encoders[name])
        elif name in nodes and name in table.doubts:
            graph.add_node(name)
        values = _summary(unnamed(column), kind) or None
        lines.append(line | {"kind": roles.get(name, kind), "values": values})

    if gaps:
        names = (name for name in nodes if name not in table.doubts and name not in encoders)
        found = gl.explain_gaps(replace(records, names=tuple(names)))
        show(found.with_columns(pl.col(pl.Float64).round(3)), output, files)
    else:
        show(pl.DataFrame(lines, _SCHEMA), output, files)
    size = f"{count(table.n_rows, 'row')} and {count(len(lines), 'column')}"
    say(f"{table.name} has {size}, with {count(sum(line['missing'] for line in lines), 'gap')}.")
    if first.values.height < table.n_rows:
        say(f"Kinds and values are those of its first {first.values.height:,} rows.")
    if found_relating := find_relating(records, classes, relating):
        say(
            f"Its rows may be related by {in_words(found_relating)}, which fill and audit will "
            f"try. If you know that they are, add {as_flags(found_relating)}."
        )
    for sentence in advice:
        say(sentence)
    if write_graph is not None and suggest:
        _write_suggestion(table, graph, relating, write_graph, files)
    elif write_graph is not None:
        graph.add_edges_from(combinations(list(graph), 2))
        declare(graph, relating)
        write_found_graph(graph, write_graph, files)
        say(f"Wrote {write_graph}, in which every class is related to every other.")
