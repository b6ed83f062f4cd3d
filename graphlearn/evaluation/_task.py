"""What an evaluation asks: the target, its kind, and the classes that may tell of it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import networkx as nx
import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from graphlearn.additive import (
    AdditiveModel,
    AdditiveSurvival,
    declared_columns,
    is_table_of_counts,
    named_columns,
    unused_name,
)
from graphlearn.core import Array, cached_property, nearest
from graphlearn.evaluation._follow_up import with_follow_up
from graphlearn.networks import Network
from graphlearn.networks.encoding import DeclaredTarget, declare
from graphlearn.records import (
    Column,
    Table,
    as_column,
    as_table,
    group_codes,
    is_dask,
    sorted_levels,
    with_named,
)
from graphlearn.relations import (
    Declaration,
    Node,
    ObjectClass,
    Relating,
    check_columns,
    find_ids,
    parse_graph,
    resolve_class,
    warn_of_ids,
)


@dataclass
class Task:
    """``table`` holds the columns that the model may see, the target's among them.

    ``inputs`` are the classes that the baselines get: those that the model has, less the target.
    ``groups`` is a code for each row, and ``weight`` its weight. ``records`` is the user's own
    container. ``relating`` are the model's declared groups, time and links. If the groups were not
    given, ``found`` says what they are.
    """

    records: Any
    table: Table
    target: ObjectClass
    truth: Column
    inputs: list[ObjectClass]
    groups: Array | None
    weight: Array | None = None
    relating: tuple[Relating, ...] = ()
    found: str | None = None

    def knowing(self, rows: Array) -> "Task":
        """The task with the target hidden in all but some rows."""
        hidden, table = np.ones(len(self.table), dtype=bool), self.table
        hidden[rows] = False
        for name in self.target.columns:
            table = with_named(table, table[name].without(hidden))
        return replace(self, table=table, truth=self.truth.without(hidden))

    def weight_of(self, rows: Array) -> Array:
        """Some rows' weights, which average 1."""
        weight = np.ones(len(rows)) if self.weight is None else self.weight[rows]
        return weight / weight.mean()

    @cached_property
    def scored(self) -> Array:
        """Which rows hold the whole target, and have any weight."""
        truth = self.truth
        whole = ~np.isnan(truth.values).any(axis=1) if truth.is_vectors else truth.observed
        return np.asarray(whole if self.weight is None else whole & (self.weight > 0))

    @property
    def outcomes(self) -> list[tuple[Column, bool]]:
        """The target's single numbers and labels, each with whether it is a label."""
        if self.target.survival:
            time, event = map(self.table.__getitem__, self.target.columns)
            return [(time, False), (event, True)]
        kind = self.target.kind
        return [(self.truth, kind == "label")] if kind in ("label", "number") else []

    @cached_property
    def levels(self) -> Array:
        return sorted_levels(self.truth.distinct()[0].tolist())

    @cached_property
    def codes(self) -> Array:
        return self.truth.index_in(self.levels)

    @cached_property
    def features(self) -> Table:
        """The table without the target."""
        names = (name for name in self.table.names if name not in self.target.columns)
        return replace(self.table, names=tuple(names))


def pose(model: Any, X: Any, target: Any, groups: Any, sample_weight: Any = None) -> Task:
    """Check the arguments of `evaluate` against each other."""
    supervised = isinstance(model, BaseEstimator) and (is_classifier(model) or is_regressor(model))
    if not supervised and not isinstance(model, Network | AdditiveSurvival):
        raise TypeError(
            "model must be a network, a classifier or a regressor, such as GaussianNetwork() or "
            f"AdditiveClassifier(); got {model!r}."
        )
    if is_dask(X):
        raise TypeError("evaluate needs records in memory. Pass X.compute(), or a sample of X.")
    table = as_table(X)
    lenient = table.naming == "keys"
    table = replace(table, naming="keys" if lenient else "header", y=None, weight=None)
    follow_up = None
    if isinstance(model, AdditiveSurvival):
        declared = parse_graph(graph).nodes if len(graph := graph_of(model)) else ()
        table, follow_up = with_follow_up(table, target, list(declared))
        target = follow_up.name
    elif not is_name(target):
        name = getattr(model, "target", None) or unused_name("target", table.names)
        table, target = with_named(table, _column(target, name, "target", table)), name
    groups = None if groups is False else groups
    codes = None if groups is None else _group_codes(groups, table)
    weight = None if sample_weight is None else _weights(sample_weight, table)
    grouping = [given for given in (groups, sample_weight) if given is not None and is_name(given)]
    own = (target,) if follow_up is None else follow_up.columns
    for name in (name for name in own if name in grouping):
        option = "groups" if is_name(groups) and groups == name else "sample_weight"
        raise ValueError(f"{option} and target are both {name!r}. Use another column.")

    apart = [*grouping, *(own if follow_up else ())]
    declaration = _declaration(model, [name for name in table.names if name not in apart], target)
    nodes, relating = list(declaration.nodes), [n for n in declaration.relating if not n.inferred]
    asked = follow_up or next((node for node in nodes if node.name == target), None)
    if asked is None and not supervised:
        names = [node.name for node in nodes]
        raise ValueError(f"target {target!r} is not a class. {nearest(target, names)}")
    asked = asked or Node(target, (target,))
    if asked.kind == "survival" and follow_up is None:
        raise ValueError(f"target {target!r} is a follow-up time. Evaluate AdditiveSurvival().")
    if supervised:
        if asked.stacked or asked.columns[0] not in table.names:
            raise ValueError(f"target {target!r} is not a column. {nearest(target, table.names)}")
        asked = Node(target, asked.columns, kind="label" if is_classifier(model) else "number")
    if isinstance(model, AdditiveModel):
        # The centre of its star stands for the target, whatever its name.
        nodes = [node for node in nodes if not node.target]
    others = [node for node in nodes if set(node.columns).isdisjoint(asked.columns)]
    if not others and not any(node.kind == "links" for node in relating):
        raise ValueError(f"X has no column but the target {target!r} to predict it from.")
    check_columns([asked, *others, *relating], table.names, lenient=lenient)

    read = [column for node in [asked, *nodes] for column in node.columns]
    # A table estimator may name its components by position, so it keeps every other column.
    unused = (
        [name for name in table.names if name not in grouping] if supervised or follow_up else []
    )
    kept = {*read, *unused, *(column for node in relating for column in node.columns)}
    table = replace(table, names=tuple(name for name in table.names if name in kept))
    source = resolve_class(asked, table)
    inputs = [resolve_class(node, table, mixed=True) for node in others]
    inputs = _without_ids(model, table, source, inputs)
    cells = replace(table, y=source.read(table), weight=weight)
    if (
        weight is not None
        and codes is None
        and is_table_of_counts(cells, [c for s in inputs for c in s.columns])
    ):
        raise ValueError(
            "the rows are the cells of a table of counts, and a fold would hold a whole cell out. "
            "Repeat each row as often as its count, and leave the weights out."
        )
    return Task(X, table, source, source.read(table), inputs, codes, weight, tuple(relating))


def _without_ids(
    model: Any, table: Table, target: ObjectClass, inputs: list[ObjectClass]
) -> list[ObjectClass]:
    """The classes but for the ids that the model does not declare."""
    names = [column for source in [target, *inputs] for column in source.columns]
    ids = find_ids(table, names, [*target.columns, *_declared(model, table, target, inputs)])
    if isinstance(model, Network | AdditiveModel) or hasattr(model, "network"):
        warn_of_ids(ids)
    return [source for source in inputs if source.columns[0] not in ids]


def _declared(
    model: Any, table: Table, target: ObjectClass, inputs: list[ObjectClass]
) -> list[Hashable]:
    if isinstance(model, AdditiveModel):
        return named_columns(model, [name for name in table.names if name not in target.columns])
    named = [column for each in inputs if each.name in graph_of(model) for column in each.columns]
    return [*named, *(getattr(getattr(model, "network", model), "kernels", None) or ())]


def graph_of(model: Any) -> nx.Graph:
    graph = getattr(getattr(model, "network", model), "graph", getattr(model, "components", None))
    return graph if isinstance(graph, nx.Graph) else nx.Graph()


def is_name(argument: Any) -> bool:
    """Whether an argument names a column, and is not its values."""
    return isinstance(argument, str | tuple) or not np.iterable(argument)


def _column(values: Any, name: Hashable, argument: str, table: Table) -> Column:
    if getattr(values, "shape", ())[1:] == (1,):
        values = np.asarray(values)[:, 0]
    column = as_column(values, name)
    if len(column) != len(table):
        raise ValueError(f"{argument} has {len(column)} values, but X has {len(table)} records.")
    return column


def _weights(given: Any, table: Table) -> Array | None:
    if is_name(given):
        if given not in table.names:
            raise ValueError(
                f"sample_weight {given!r} is not a column. {nearest(given, table.names)}"
            )
        if not table[given].is_numbers:
            raise ValueError(f"sample_weight {given!r} must be a column of numbers.")
        given = table[given].values
    return as_table(table, sample_weight=given).weight


def _group_codes(groups: Any, table: Table) -> Array:
    if is_name(groups) and groups not in table.names:
        raise ValueError(f"groups {groups!r} is not a column. {nearest(groups, table.names)}")
    column = table[groups] if is_name(groups) else _column(groups, "groups", "groups", table)
    return group_codes(column)


def _declaration(model: Any, names: Sequence[Hashable], target: Hashable) -> Declaration:
    """The classes that the model declares, and by default every column."""
    if isinstance(model, AdditiveModel) and isinstance(model.components, nx.Graph):
        return parse_graph(model.components)
    if isinstance(model, AdditiveModel):
        names = declared_columns(model, [name for name in names if name != target])
    network = model if isinstance(model, Network) else getattr(model, "network", None)
    if not isinstance(network, Network) or (network.graph is None and len(names) < 2):
        return Declaration(tuple(Node(name, (name,)) for name in names), (), {})
    joined = None if network is model or network.graph is None else DeclaredTarget(target, "label")
    found = declare(network.graph, network.kernels, names, joined, None)
    # An adapter's own name for the target stands for no column.
    own = getattr(model, "target", target)
    nodes = (n for n in found.nodes if n.name == target or n.name != own or n.name in names)
    return replace(found, nodes=tuple(nodes))
