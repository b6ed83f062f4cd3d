"""The declared graph, checked and resolved against the records."""

from graphlearn.relations._classes import ObjectClass, resolve_class
from graphlearn.relations._description import Description, fitted_graph
from graphlearn.relations._graph import (
    KINDS,
    Declaration,
    Node,
    add_hyperedge,
    check_columns,
    parse_graph,
)
from graphlearn.relations._ids import is_named_as_id, names_rows
from graphlearn.relations._targets import check_labels, warn_of_one_class, warn_of_wild, with_target

__all__ = [
    "KINDS",
    "Declaration",
    "Description",
    "Node",
    "ObjectClass",
    "add_hyperedge",
    "check_columns",
    "check_labels",
    "fitted_graph",
    "is_named_as_id",
    "names_rows",
    "parse_graph",
    "resolve_class",
    "warn_of_one_class",
    "warn_of_wild",
    "with_target",
]
