"""``components`` as a star: its leaves, and the interactions among them."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import networkx as nx
import numpy as np
from sklearn.base import clone

from graphlearn.core import listing, nearest, pulse, stored
from graphlearn.kernels import Kernel
from graphlearn.records import Table
from graphlearn.relations import (
    Node,
    ObjectClass,
    Relating,
    check_columns,
    parse_graph,
    resolve_class,
)

_FORMS = "None, 'joint', a list of column lists, or a star graph whose centre has target=True"


@stored("term")
@dataclass(frozen=True)
class Term:
    """One summand of a model.

    Attributes
    ----------
    name : hashable
    members : tuple of int
        The positions of the leaves that it is a function of.
    """

    name: Hashable
    members: tuple[int, ...]


@dataclass(frozen=True)
class DeclaredStar:
    """The centre's name, the leaves as declared, and the declared interactions.

    The ``relating`` nodes are the graph's groups, times and links.
    """

    target: Hashable
    leaves: tuple[Node, ...]
    interactions: tuple[Term, ...] = ()
    relating: tuple[Relating, ...] = ()

    @property
    def columns(self) -> list[Hashable]:
        return list(dict.fromkeys(column for leaf in self.leaves for column in leaf.columns))

    @property
    def terms(self) -> list[Term]:
        """A term for each leaf, in order, and then the interactions."""
        return [*(Term(leaf.name, (q,)) for q, leaf in enumerate(self.leaves)), *self.interactions]

    def resolve(self, table: Table, kernel: Kernel | None = None) -> list[ObjectClass]:
        """The leaves' classes, with kernels unfitted; ``kernel`` is the default for numbers."""
        if not isinstance(kernel, Kernel | None):
            raise TypeError(f"kernel must be one from graphlearn.kernels; got {kernel!r}.")
        classes = []
        for leaf in self.leaves:
            pulse()
            source = resolve_class(leaf, table, mixed=True)
            numbers = source.kind in ("number", "vector") or (
                leaf.kind is None and table[leaf.columns[0]].is_numbers
            )
            if kernel is not None and leaf.kernel is None and numbers:
                source = resolve_class(replace(leaf, kernel=clone(kernel)), table, mixed=True)
            classes.append(source)
        return classes


def unused_name(name: str, taken: Iterable[Hashable]) -> str:
    """``name``, with underscores added until it is not taken."""
    spelled = set(map(str, taken))
    while name in spelled:
        name += "_"
    return name


def as_star(components: Any, names: Sequence[Hashable], *, lenient: bool = False) -> DeclaredStar:
    """Check ``components`` against the columns ``names``; see `check_columns` for ``lenient``."""
    if isinstance(components, nx.Graph):
        star = _from_graph(components)
    else:
        leaves = _leaves(components, names)
        star = DeclaredStar(
            unused_name("target", [*names, *(leaf.name for leaf in leaves)]), leaves
        )
    check_columns([*star.leaves, *star.relating], names, lenient=lenient)
    return star


def _leaves(components: Any, names: Sequence[Hashable]) -> tuple[Node, ...]:
    if components is None:
        return tuple(Node(name, (name,)) for name in names)
    if isinstance(components, str):
        if components != "joint":
            raise ValueError(f"components must be {_FORMS}; got {components!r}.")
        return (Node("joint", tuple(names), len(names) > 1),)
    if not isinstance(components, list | tuple | np.ndarray) or not len(components):
        raise TypeError(f"components must be {_FORMS}; got {components!r}.")
    leaves: dict[Hashable, Node] = {}
    for part in components:
        listed = part if isinstance(part, list | tuple | range | np.ndarray) else [part]
        columns = tuple(column_named(column, names) for column in listed)
        if not columns or len(set(columns)) < len(columns):
            raise ValueError(f"a component lists one or more columns, each once; got {part!r}.")
        name = columns[0] if len(columns) == 1 else "+".join(map(str, columns))
        if name in leaves:
            raise ValueError(f"components lists {listing(columns)} twice. Remove one.")
        leaves[name] = Node(name, columns, len(columns) > 1)
    return tuple(leaves.values())


def column_named(column: Any, names: Sequence[Hashable]) -> Hashable:
    """The name that ``column`` stands for: itself or, among text headers, a position."""
    column = column.item() if isinstance(column, np.generic) else column
    if column in names:
        return column
    by_position = isinstance(column, int) and all(isinstance(name, str) for name in names)
    if by_position and 0 <= column < len(names):
        return names[column]
    raise ValueError(f"X has no column {column!r}. {nearest(column, names)}")


def _from_graph(graph: nx.Graph) -> DeclaredStar:
    declared = parse_graph(graph)
    centres = [node.name for node in declared.nodes if node.target]
    if len(centres) != 1:
        raise ValueError(
            f"components must have one centre, but {len(centres)} of its nodes have target=True. "
            "Mark it: graph.add_node('label', target=True)."
        )
    relating = tuple(node for node in declared.relating if not node.inferred)
    # A group without an edge only deals the folds.
    apart = {node.name for node in relating}.difference(*declared.relations)
    leaves = tuple(node for node in declared.nodes if not node.target and node.name not in apart)
    if not leaves:
        raise ValueError(f"components has no leaf. Join a column to {centres[0]!r} by an edge.")
    place = {leaf.name: q for q, leaf in enumerate(leaves)}
    interactions: dict[tuple[int, ...], Term] = {}
    for relation in declared.relations:
        members = tuple(place[name] for name in relation if name in place)
        if len(relation) > 2:
            interactions.setdefault(members, Term(declared.hyperedges[relation], members))
        elif len(members) == 2:
            raise ValueError(
                f"components must be a star, but it joins the leaves {listing(relation)}. For an "
                f"interaction use graphlearn.add_hyperedge(graph, {[centres[0], *relation]!r})."
            )
    return DeclaredStar(centres[0], leaves, tuple(interactions.values()), relating)


def with_pairs(star: DeclaredStar, pairs: Iterable[Any], names: Sequence[Hashable]) -> DeclaredStar:
    """The star with more interactions, whose members are given as leaves or as their columns."""
    place = {column: q for q, leaf in enumerate(star.leaves) for column in leaf.columns}
    place |= {leaf.name: q for q, leaf in enumerate(star.leaves)}
    terms = {term.members: term for term in star.interactions}
    for pair in pairs:
        listed = pair if isinstance(pair, list | tuple | np.ndarray) else [pair]
        found = [name if name in place else column_named(name, names) for name in listed]
        members = tuple(sorted({place[name] for name in found if name in place}))
        if len(members) < max(2, len(found)):
            raise ValueError(
                "interactions must list pairs of columns from different components, such as "
                f"[('a', 'b')]; got {pair!r}."
            )
        taken = [star.target, *place, *(term.name for term in terms.values())]
        name = unused_name("*".join(str(star.leaves[q].name) for q in members), taken)
        terms.setdefault(members, Term(name, members))
    return replace(star, interactions=tuple(terms.values()))
