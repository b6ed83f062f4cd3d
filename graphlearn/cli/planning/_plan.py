"""From flags and a table to an estimator that is ready to fit."""

import inspect
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import networkx as nx
import polars as pl

import graphlearn as gl
from graphlearn import kernels, records
from graphlearn.cli._data import FileRows, head, open_files, require_rows
from graphlearn.cli._terminal import count, say
from graphlearn.cli.planning._columns import declared_nodes, target_kind, usable
from graphlearn.cli.planning._lookalikes import advice_on_kind
from graphlearn.cli.planning._study import Study
from graphlearn.core import warn
from graphlearn.io.tables import Batch, Known, Options, TableFile, find_column, match_names, unnamed
from graphlearn.networks import MAX_FEATURES, is_built
from graphlearn.relations import Node, parse_graph, resolve_class, with_target

_NETWORKS = {
    "gaussian": "GaussianNetwork",
    "margin": "MarginNetwork",
    "perceptron": "PerceptronNetwork",
}
_CLASSIFIERS = {"additive": "AdditiveClassifier", "svc": "AdditiveSVC", "lssvc": "AdditiveLSSVC"}
# Whole numbers may be either labels or amounts, if they have from three values to so many.
_AMBIGUOUS_VALUES = 30
_KERNELS_OF = {"label": (kernels.Categorical, kernels.Ordinal), "number": (kernels.Numeric,)}
_OF_TEXT = (
    kernels.Molecule,
    kernels.Positional,
    kernels.Spectrum,
    kernels.Subsequence,
    kernels.Text,
)


@dataclass(frozen=True)
class FitPlan:
    """An estimator and the columns that it learns from. ``y`` is an additive model's target."""

    table: TableFile
    estimator: Any
    columns: list[str]
    target: str | None
    y: str | None
    n_rows: int
    study: Study

    def labelled(self, batch: Batch) -> Batch:
        """The rows that the estimator can learn from."""
        if self.y is None:
            return batch
        return batch.filter(unnamed(batch.values[self.y]).is_not_null())

    def fit(self, remote: bool = False) -> Any:
        def tables(batches: Iterator[Batch]) -> Iterator[records.Table]:
            for batch in map(self.labelled, batches):
                if batch.values.height:
                    rows = FileRows.of(
                        batch.values[self.columns], batch.cells.lines, self.table.units
                    )
                    yield replace(rows.table(self.y), weight=self.study.read_weights(batch))

        taken = inspect.signature(self.estimator.fit).parameters
        for flag, argument in (("groups", "groups"), ("weights", "sample_weight")):
            if getattr(self.study, flag) is not None and argument not in taken:
                methods = "additive" if flag == "groups" else "additive, svc or lssvc"
                raise ValueError(f"--{flag} is for --method {methods}, with a --target.")
        if self.study.groups is not None:
            if remote:
                raise ValueError("--groups needs the rows on this machine. Leave --scheduler out.")
            whole = Batch.concat(list(map(self.labelled, self.table.batches())))
            groups = self.study.read_groups(whole)
            return self.estimator.fit(next(tables(iter([whole]))), None, groups=groups)
        if self.table.in_memory:
            chunks = records.as_chunks(next(tables(iter([head(self.table)]))))
        else:
            chunks = records.stream_chunks(lambda: tables(self.table.batches()))
        chunks = records.on_cluster(chunks) if remote else chunks
        return self.estimator.fit(chunks, None) if self.y else self.estimator.fit(chunks)


def _open_for_graph(
    files: Sequence[str], options: Options, graph: nx.Graph, also: Sequence[str]
) -> TableFile:
    """Only the graph's columns are typed, so that one it leaves out cannot stop the work."""
    known = {name: Known() for name in also if name not in graph}
    for node in parse_graph(graph).nodes:
        text = isinstance(node.kernel, _OF_TEXT) or getattr(node.kernel, "separator", None)
        holds = Known("tokens" if is_built(node.kind) else "text" if text else "any")
        known |= dict.fromkeys(map(str, node.columns), holds)
    return open_files(files, replace(options, known=known))


def _declared(graph: nx.Graph, table: TableFile, options: Options, target: str | None) -> Any:
    """Apply the flags to the user's graph; the target's node is returned."""
    nodes = parse_graph(graph).nodes
    single = {str(node.columns[0]): node.name for node in nodes if not node.stacked}
    flagged = declared_nodes(table.columns, options)
    for name, column in match_names(single, flagged).items():
        graph.nodes[single[name]].pop("kernel", None)
        graph.nodes[single[name]].update(flagged[column])
    for column in match_names(options.ignore, [str(c) for n in nodes for c in n.columns]):
        raise ValueError(f"--ignore names {column!r}, which the graph uses. Remove it from there.")
    marked = [node.name for node in nodes if node.target]
    if target is None or target in graph:
        return target or next(iter(marked), None)
    column = find_column(target, table.columns, "--target")
    if column not in single:
        graph.update(with_target(graph, column))
        graph.nodes[column].update(flagged.get(column, {}))
    return single.get(column, column)


def _settle_target(table: TableFile, name: str, node: dict[str, Any]) -> str | None:
    """Say whether the target is labels or numbers, and declare it on its node."""
    column = node.get("columns", name)
    if not isinstance(column, str):
        return None
    column = find_column(column, table.columns, "--target")
    if table.gaps[column] == table.n_rows:
        raise ValueError(f"{table.name}: the target {column!r} is missing in every row.")
    kind, advice = node.get("kind"), ""
    if kind is None and "kernel" in node:
        kind = next(
            (k for k, types in _KERNELS_OF.items() if isinstance(node["kernel"], types)), None
        )
    elif kind is None and (kind := target_kind(table, column)):
        node["kind"] = kind
        first = unnamed(next(table.batches()).values[column])
        if first.dtype.is_integer() and 2 < first.drop_nulls().n_unique() <= _AMBIGUOUS_VALUES:
            other = "numbers" if kind == "label" else "labels"
            advice = f" For {other}, add --{other} {shlex.quote(column)}."
    say(f"The target {name!r} is taken as {kind or 'object'}s.{advice}")
    return kind


def _advise_on_kind(table: TableFile, target: str) -> None:
    first = head(table)
    if first.values[target].dtype.is_numeric() or table.gaps[target] == table.n_rows:
        return
    rows = FileRows.of(first.values[[target]], first.cells.lines).table()
    if advice := advice_on_kind(first.values[target], resolve_class(Node(target, (target,)), rows)):
        warn(advice)


def _keep_star(graph: nx.Graph, target: str) -> None:
    classes = [name for name, wide in graph.nodes(data="hyperedge") if not wide and name != target]
    if edges := list(graph.subgraph(classes).edges):
        graph.remove_edges_from(edges)
        warn(f"left out {count(len(edges), 'edge')} between other classes: this model is a star.")


def _check_width(table: TableFile, columns: list[str]) -> None:
    """Refuse a table that is too wide for a network, before listing its millions of pairs."""
    if 2 * len(columns) <= MAX_FEATURES:
        return
    values = head(table).values
    # A column of two values has one feature, and a column of more has at least two.
    fewest = sum(min(max(unnamed(values[c]).drop_nulls().n_unique() - 1, 0), 2) for c in columns)
    if fewest > MAX_FEATURES:
        raise ValueError(
            f"{table.name}: its {len(columns):,} columns have at least {fewest:,} features, and "
            f"a network's limit is {MAX_FEATURES:,}. Gather columns into vector classes in a "
            "graph file, or leave some out with --ignore."
        )


def _count_rows(table: TableFile, columns: list[str], y: str | None) -> int:
    """How many rows the estimator gets, with a notice of those that teach it nothing."""
    if y is not None and table.gaps[y]:
        warn(
            f"left out {count(table.gaps[y], 'row')} where the target {y!r} is missing. "
            "A network (--method gaussian) learns from such rows too."
        )
        return table.n_rows - table.gaps[y]
    if all(table.gaps[name] for name in columns):

        def blank(batch: Batch) -> int:
            gaps = [unnamed(batch.values[name]).is_null() for name in columns]
            return pl.select(pl.all_horizontal(gaps).sum()).item()

        if empty := sum(map(blank, table.batches())):
            warn(f"{table.name}: {count(empty, 'empty row')} had nothing to teach.")
    return table.n_rows


def prepare(
    files: Sequence[str],
    options: Options,
    target: str | None = None,
    graph_file: str | None = None,
    method: str | None = None,
    study: Study | None = None,
) -> FitPlan:
    """Read the files, and choose and declare the estimator."""
    study = study or Study()
    named = [name for name in (target, *study.columns) if name is not None]
    if graph_file is None:
        table = require_rows(open_files(files, options))
        target = None if target is None else find_column(target, table.columns, "--target")
        nodes = usable(table, head(table).values, options, kept=named)
        # Two ids that both repeat name a pair, which needs them even if one marks the groups.
        pair = [name for name in options.on if name in nodes and name != target]
        pair = pair if len(pair) == 2 and method in (None, "additive", "gaussian") else []
        for name in set(study.matched(table.columns).columns) - set(pair):
            nodes.pop(name, None)
        if target is not None and target not in nodes:
            raise ValueError(
                f"the target {target!r} cannot also go to --ignore, --on, --groups or --weights."
            )
        # A set or a sequence can be finished from its own members.
        if len(nodes) < 2 and not any(is_built(node.get("kind")) for node in nodes.values()):
            raise ValueError(
                f"{table.name}: a model needs two or more columns, and it has {len(nodes)} to use. "
                "If the columns were not split, name the separator with --separator."
            )
        if target is not None and not nodes[target]:
            _advise_on_kind(table, target)
        graph = nx.Graph()
        graph.add_nodes_from(nodes.items())
    else:
        graph = gl.read_graph(graph_file)
        table = require_rows(_open_for_graph(files, options, graph, named))
        target = _declared(graph, table, options, target)
        if (weights := study.matched(table.columns).weights) in graph:
            warn(f"{weights!r} weighs the rows, and is learned from too unless the graph omits it.")

    kind = None
    if target is not None:
        for name, node in graph.nodes(data=True):
            node.pop("target", None)
            if name == target:
                node["target"] = True
        kind = _settle_target(table, target, graph.nodes[target])
    schema = next(table.batches()).values.schema
    dated = target is not None and schema.get(target, pl.Null).is_temporal()
    plain = graph_file is None and kind in ("label", "number") and not dated
    method = method or ("additive" if plain else "gaussian")
    if graph_file is None:
        if target is not None and method != "gaussian":
            graph.add_edges_from([(target, name) for name in graph if name != target])
        else:
            _check_width(table, list(graph))
            graph.add_edges_from(combinations(list(graph), 2))
        if pair and target is not None and plain:
            gl.add_hyperedge(graph, [target, *pair])
            say(f"Each row is taken as a pair of {pair[0]!r} and {pair[1]!r}.")
    elif method in _CLASSIFIERS and target is not None:
        _keep_star(graph, target)

    declaration = parse_graph(graph)
    columns = [find_column(name, table.columns, "the graph") for name in declaration.columns]
    y = None
    if method in _NETWORKS:
        estimator = getattr(gl, _NETWORKS[method])(graph)
    elif target is None:
        raise ValueError(f"--method {method} predicts one column. Name it with --target.")
    elif kind != "label" and (kind != "number" or method != "additive"):
        raise ValueError(
            f"--method {method} cannot predict {kind or 'object'}s. Leave --method out or, "
            f"if the target holds labels, add --labels {shlex.quote(target)}."
        )
    else:
        name = _CLASSIFIERS[method] if kind == "label" else "AdditiveRegressor"
        estimator, y = getattr(gl, name)(graph), graph.nodes[target].get("columns", target)
    study.settle(estimator, graph)
    n_rows = _count_rows(table, columns, y)
    return FitPlan(table, estimator, columns, target, y, n_rows, study.matched(table.columns))
