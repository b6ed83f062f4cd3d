"""From flags and files to the plan of a fit."""

import shlex
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import networkx as nx
import polars as pl

import graphlearn as gl
from graphlearn.cli._data import Recoded, head, open_files, require_rows
from graphlearn.cli._images import image_paths
from graphlearn.cli._terminal import say
from graphlearn.cli.planning._columns import usable
from graphlearn.cli.planning._event import Event, add_survival
from graphlearn.cli.planning._graph_file import apply_flags, keep_star, open_for_graph
from graphlearn.cli.planning._plan import FitPlan
from graphlearn.cli.planning._related import as_flags, declare
from graphlearn.cli.planning._study import Study
from graphlearn.cli.planning._target import advise_on_kind, settle_target
from graphlearn.io.tables import Options, TableFile, find_column, match_names, unnamed
from graphlearn.networks import MAX_FEATURES, is_built
from graphlearn.relations import Relating, parse_graph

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
    table: TableFile, options: Options, target: str | None, study: Study, relating: list[Relating]
) -> nx.Graph:
    """A node for each column to learn from."""
    keys = [str(node.key) for node in relating if node.kind == "links"]
    kept = [*filter(None, [target]), *study.apart, *keys, *(str(node.name) for node in relating)]
    encoders = study.encoders(table.columns)
    nodes = usable(table, head(table).values, options, [*kept, *encoders])
    nodes |= {
        name: nodes[name] | {"kernel": own} for name, own in encoders.items() if name in nodes
    }
    nodes = {name: node for name, node in nodes.items() if name not in (*study.apart, *keys)}
    if target is not None and target not in nodes:
        raise ValueError(
            f"the target {target!r} cannot also go to --ignore, --on, --weights or --event, or be "
            "the key of --links."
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


def _mark_target(graph: nx.Graph, table: TableFile, target: str, timed: bool) -> str | None:
    """Declare the target, and return its kind. If it is ``timed``, it is a follow-up."""
    for _, node in graph.nodes(data=True):
        node.pop("target", None)
    graph.add_node(target, target=True, **{"kind": "number"} if timed else {})
    return "survival" if timed else settle_target(table, target, graph.nodes[target])


def _relate_classes(graph: nx.Graph, table: TableFile, centre: str | None) -> None:
    """Make a star around a ``centre``, or else relate every class to every other."""
    classes = [name for name, kind in graph.nodes(data="kind") if kind != "links"]
    if centre is not None:
        graph.add_edges_from((centre, name) for name in classes if name != centre)
    else:
        _check_width(table, [name for name in classes if name in table.columns])
        graph.add_edges_from(combinations(classes, 2))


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
    options = study.related.reading(files, options)
    if graph_file is None:
        table = require_rows(open_files(files, options))
    else:
        graph = gl.read_graph(graph_file)
        named = [*filter(None, [target]), *study.apart, *study.related.named]
        table = require_rows(open_for_graph(files, options, graph, named))
    study, relating = study.matched(table.columns), study.related.nodes(table, options)
    event = None if study.event is None else Event.read(study.event, table, "--event")
    pair: list[str] = []
    if graph_file is None:
        target = None if target is None else find_column(target, table.columns, "--target")
        graph = _classes(table, options, target, study, relating)
        pair = _pair(table, options, target, method)
    else:
        graph.remove_nodes_from([event.column] if event else [])
        target = apply_flags(graph, table, options, target, study)
    if study.survival is not None:
        event = add_survival(graph, table, study.survival)
    for node in (node for node in relating if node.name == target):
        raise ValueError(f"the target {target!r} cannot also go to {as_flags([node]).split()[0]}.")

    kind = None if target is None else _mark_target(graph, table, target, study.event is not None)
    schema = next(table.batches()).values.schema
    dated = target is not None and schema.get(target, pl.Null).is_temporal()
    groups = [str(node.name) for node in relating if node.kind == "group"]
    plain = graph_file is None and kind in ("label", "number") and not dated
    additive = kind == "survival" or (plain and len(groups) == len(relating) < 2)
    method = method or ("additive" if additive else "gaussian")
    group = groups[0] if len(groups) == 1 else None
    if method == "additive" and group is not None:
        # It only deals the folds, though a pair needs both its ids.
        relating = [node for node in relating if node.name != group]
        graph.remove_nodes_from([group] if graph_file is None and group not in pair else [])
    declare(graph, relating)
    if graph_file is None:
        graph.graph["inferred"] = method == "gaussian"
        _relate_classes(graph, table, None if method == "gaussian" else target)
        if pair and plain:
            gl.add_hyperedge(graph, [target, *pair])
            say(f"Each row is taken as a pair of {pair[0]!r} and {pair[1]!r}.")
    elif method in _CLASSIFIERS and target is not None:
        keep_star(graph, target)

    declaration = parse_graph(graph)
    columns = [find_column(name, table.columns, "the graph") for name in declaration.columns]
    related = any(not node.inferred for node in declaration.relating)
    estimator = _estimator(method, graph, target, kind)
    y = None if method in _NETWORKS else graph.nodes[target].get("columns", target)
    study.settle(estimator, graph)
    coded = {event.column: event} if event is not None and event.codes else {}
    recoded: Recoded = {**coded, **image_paths(table, files, declaration.nodes)}
    plan = FitPlan(table, estimator, columns, target, y, study, event, group, recoded, related)
    plan.notice_of_idle_rows()
    return plan
