"""From flags and files to the plan of a fit."""

import shlex
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any

import networkx as nx
import polars as pl

import graphlearn as gl
from graphlearn.cli._data import head, open_files, require_rows
from graphlearn.cli._terminal import say
from graphlearn.cli.planning._columns import usable
from graphlearn.cli.planning._event import Event
from graphlearn.cli.planning._graph_file import apply_flags, keep_star, open_for_graph
from graphlearn.cli.planning._plan import FitPlan
from graphlearn.cli.planning._study import Study
from graphlearn.cli.planning._target import advise_on_kind, settle_target
from graphlearn.core import warn
from graphlearn.io.tables import Options, TableFile, find_column, match_names, unnamed
from graphlearn.networks import MAX_FEATURES, is_built
from graphlearn.relations import parse_graph

_NETWORKS = {
    "gaussian": "GaussianNetwork",
    "margin": "MarginNetwork",
    "perceptron": "PerceptronNetwork",
}
_CLASSIFIERS = {"additive": "AdditiveClassifier", "svc": "AdditiveSVC", "lssvc": "AdditiveLSSVC"}
_OF_AMOUNTS = {"number": "AdditiveRegressor", "survival": "AdditiveSurvival"}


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


def _classes(
    table: TableFile, options: Options, target: str | None, apart: Collection[str]
) -> nx.Graph:
    """A node for each column to learn from. Those ``apart`` only describe the rows."""
    nodes = usable(table, head(table).values, options, kept=[*filter(None, [target]), *apart])
    nodes = {name: node for name, node in nodes.items() if name not in apart}
    if target is not None and target not in nodes:
        raise ValueError(
            f"the target {target!r} cannot also go to --ignore, --on, --groups, --weights or "
            "--event."
        )
    # A set or a sequence can be finished from its own members.
    if len(nodes) < 2 and not any(is_built(node.get("kind")) for node in nodes.values()):
        raise ValueError(
            f"{table.name}: a model needs two or more columns, and it has {len(nodes)} to use. "
            "If the columns were not split, name the separator with --separator."
        )
    if target is not None and not nodes[target]:
        advise_on_kind(table, target)
    graph = nx.Graph()
    graph.add_nodes_from(nodes.items())
    return graph


def _pair(table: TableFile, options: Options, target: str | None, method: str | None) -> list[str]:
    """The two ids that name a pair, if both repeat."""
    values = head(table).values
    ignored = match_names(options.ignore, table.columns).values()
    ids = [name for name in options.on if name != target and name not in ignored]
    pair = [name for name in ids if not unnamed(values[name]).is_unique().all()]
    return pair if len(pair) == 2 and method in (None, "additive", "gaussian") else []


def _estimator(method: str, graph: nx.Graph, target: str | None, kind: str | None) -> Any:
    if method in _NETWORKS:
        return getattr(gl, _NETWORKS[method])(graph)
    if target is None:
        raise ValueError(f"--method {method} predicts one column. Name it with --target.")
    if kind == "label":
        return getattr(gl, _CLASSIFIERS[method])(graph)
    if method == "additive" and kind in _OF_AMOUNTS:
        return getattr(gl, _OF_AMOUNTS[kind])(graph)
    raise ValueError(
        f"--method {method} cannot predict {kind or 'object'}s. Leave --method out or, "
        f"if the target holds labels, add --labels {shlex.quote(target)}."
    )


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
    if study.event is not None and (target is None or method not in (None, "additive")):
        raise ValueError("--event is for --method additive, with the time as the --target.")
    if graph_file is None:
        table = require_rows(open_files(files, options))
    else:
        graph = gl.read_graph(graph_file)
        named = [*filter(None, [target]), *study.columns]
        table = require_rows(open_for_graph(files, options, graph, named))
    study = study.matched(table.columns)
    event = None if study.event is None else Event.read(study.event, table, "--event")
    if graph_file is None:
        target = None if target is None else find_column(target, table.columns, "--target")
        # A pair needs both its ids, even if one marks the groups.
        pair = _pair(table, options, target, method)
        graph = _classes(table, options, target, [n for n in study.columns if n not in pair])
    else:
        graph.remove_nodes_from([event.column] if event else [])
        target = apply_flags(graph, table, options, target)
        if study.weights in graph:
            warn(
                f"{study.weights!r} weighs the rows, and is learned from too unless the graph "
                "omits it."
            )

    kind = None
    if target is not None:
        for _, node in graph.nodes(data=True):
            node.pop("target", None)
        graph.add_node(target, target=True, **{"kind": "number"} if event else {})
        kind = "survival" if event else settle_target(table, target, graph.nodes[target])
    schema = next(table.batches()).values.schema
    dated = target is not None and schema.get(target, pl.Null).is_temporal()
    plain = graph_file is None and kind in ("label", "number") and not dated
    method = method or ("additive" if plain or event else "gaussian")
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
        keep_star(graph, target)

    columns = [find_column(name, table.columns, "the graph") for name in parse_graph(graph).columns]
    estimator = _estimator(method, graph, target, kind)
    y = None if method in _NETWORKS else graph.nodes[target].get("columns", target)
    study.settle(estimator, graph)
    plan = FitPlan(table, estimator, columns, target, y, study, event)
    plan.notice_of_idle_rows()
    return plan
