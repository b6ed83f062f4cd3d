"""The declared graph, checked and resolved against the records."""

from graphlearn.relations._description import Description, fitted_graph
from graphlearn.relations._graph import (
    KINDS,
    Declaration,
    Node,
    add_hyperedge,
    check_columns,
    parse_graph,
    way_to_declare,
)
from graphlearn.relations._ids import find_ids, is_named_as_id, is_named_as_subject, names_rows
from graphlearn.relations._relating import RELATING, Relating, check_only_groups
from graphlearn.relations.classes._class import ObjectClass, resolve_class
from graphlearn.relations.classes._inference import MAX_MEMBERS, NoKernel
from graphlearn.relations.classes._names import check_names
from graphlearn.relations.classes._text import as_read, without_blanks
from graphlearn.relations.groups._finding import find_relating
from graphlearn.relations.groups._subjects import find_subjects
from graphlearn.relations.groups._traits import find_traits, trait_key
from graphlearn.relations.groups._validation import (
    chief_group,
    group_rows,
    half_held_whole,
    stretches_of,
    with_group_columns,
)
from graphlearn.relations.screening._screen import SCREENING_NOTICES, screen, warn_of_ids
from graphlearn.relations.screening._targets import (
    check_labels,
    warn_of_one_class,
    warn_of_wild,
    with_target,
)

__all__ = [
    "KINDS",
    "MAX_MEMBERS",
    "RELATING",
    "SCREENING_NOTICES",
    "Declaration",
    "Description",
    "NoKernel",
    "Node",
    "ObjectClass",
    "Relating",
    "add_hyperedge",
    "as_read",
    "check_columns",
    "check_labels",
    "check_names",
    "check_only_groups",
    "chief_group",
    "find_ids",
    "find_relating",
    "find_subjects",
    "find_traits",
    "fitted_graph",
    "group_rows",
    "half_held_whole",
    "is_named_as_id",
    "is_named_as_subject",
    "names_rows",
    "parse_graph",
    "resolve_class",
    "screen",
    "stretches_of",
    "trait_key",
    "warn_of_ids",
    "warn_of_one_class",
    "warn_of_wild",
    "way_to_declare",
    "with_group_columns",
    "with_target",
    "without_blanks",
]
