"""From a declared graph and training records to a `Schema` and a sample."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, combinations, compress
from typing import Any

import networkx as nx
import numpy as np

from graphlearn.core import Array, Remedy, listing, parallel_map, track, warn
from graphlearn.features import Encoder, fit_encoder, warn_of_empty
from graphlearn.networks.encoding._domain import Domain
from graphlearn.networks.encoding._schema import Members, Schema, column_of_levels, observers
from graphlearn.records import Chunks, Column, Table, target_fence
from graphlearn.relations import (
    RELATING,
    Declaration,
    ObjectClass,
    parse_graph,
    resolve_class,
    screen,
    warn_of_wild,
    with_target,
)

# The records that a network keeps for its base learners, and the fewest for any one column.
SAMPLE_ROWS = 8000
SAMPLE_FLOOR = 500
_FEW_RELATIONS = 10

Ranks = Callable[[list[ObjectClass]], list[int | None]]


@dataclass(frozen=True)
class DeclaredTarget:
    """The class that an adapter fills with ``y``."""

    name: Hashable
    kind: str


def declare(
    graph: Any,
    kernels: Any,
    names: Sequence[Hashable],
    target: DeclaredTarget | None,
    star_above: int | None,
) -> Declaration:
    """The user's graph or the default one, with any target joined to it.

    A network that fits each relation by itself gives ``star_above``: the most classes that it
    takes on a complete graph. With a target, it prefers a star at any size. A graph that only
    relates records gets the default one for the other columns.
    """
    if _only_relates_records(graph):
        graph, spare = nx.create_empty_copy(graph), object()
        read = parse_graph(nx.compose(graph, nx.empty_graph([spare]))).columns
        others = [name for name in names if name not in read and name not in graph]
        graph.add_nodes_from(others)
        if star_above is not None and target is None:
            declare(None, None, others, None, star_above)
        elif star_above is None and target is not None:
            graph.add_node(target.name)
    elif graph is None:
        if len(names) < (1 if star_above is None else 2):
            raise ValueError(
                f"X has {len(names)} feature(s), and this network needs two to relate."
            )
        if star_above is not None and target is None and len(names) > star_above:
            raise ValueError(
                f"graph=None would relate all pairs of {len(names)} columns, and this network "
                f"takes at most {star_above} that way. Declare a star, as in "
                "nx.star_graph([target, *others]), or use GaussianNetwork."
            )
        if star_above is None or target is None:
            # Thousands of columns have millions of pairs, which `members_of` lists when needed.
            path = nx.path_graph([*names, object()])
            if target is not None:
                path.add_node(target.name, kind=target.kind)
            return Declaration(parse_graph(path, kernels).nodes[:-1], (), {})
        graph = nx.empty_graph(names)
        graph.add_edges_from((target.name, name) for name in names if name != target.name)
    if target is not None and isinstance(graph, nx.Graph):
        graph = with_target(graph, target.name)
        graph.add_node(target.name, columns=None, kind=target.kind)
    return parse_graph(graph, kernels)


def _only_relates_records(graph: Any) -> bool:
    kinds = [kind for _, kind in graph.nodes(data="kind")] if isinstance(graph, nx.Graph) else []
    return bool(kinds) and all(isinstance(kind, str) and kind in RELATING for kind in kinds)


def screened(
    chunks: Chunks,
    declared: Callable[[Sequence[Hashable]], Declaration],
    graph: Any,
    target: DeclaredTarget | None,
) -> tuple[Chunks, Declaration]:
    """Leave out duplicated rows, and the id columns that the user's graph does not name."""
    declaration = declared(chunks.names)
    named = [
        column
        for node in declaration.nodes
        if (graph is not None and node.name in graph)
        or node.kernel is not None
        or (target and target.name == node.name)
        for column in node.columns
    ]
    named += [column for node in declaration.relating for column in node.columns]
    chunks, used = screen(chunks, declaration.columns, named)
    if len(used) < len(declaration.columns):
        declaration = declared(sorted(used, key=chunks.names.index))
    return chunks, declaration


def members_of(declaration: Declaration) -> list[Members]:
    """The relations as positions of classes. To declare none is to relate all pairs.

    A group or a time is related to every class.
    """
    place = {node.name: index for index, node in enumerate(declaration.nodes)}
    if not declaration.relations:
        return list(combinations(place.values(), 2))
    declared = [tuple(place[name] for name in relation) for relation in declaration.relations]
    hubs = [place[node.name] for node in declaration.relating if node.name in place]
    spokes = [(min(hub, q), max(hub, q)) for hub in hubs for q in place.values() if q != hub]
    return list(dict.fromkeys(declared + spokes))


def array_width(records: Chunks | Table, target: DeclaredTarget | None) -> int | None:
    """The number of columns without any target, if the records have no headers."""
    return len(records.names) - bool(target) if records.naming == "position" else None


def unused_columns(names: Sequence[Hashable], declaration: Declaration) -> tuple[Hashable, ...]:
    used = set(declaration.columns)
    return tuple(name for name in names if name not in used)


def check_not_empty(n: int) -> None:
    if not n:
        raise ValueError("X has no records (0 samples). Pass at least one.")


def fit_class(
    source: ObjectClass,
    column: Column,
    domain: Domain,
    rank: int | None,
    *,
    centre: bool = True,
    seed: int,
) -> Encoder:
    """A class's features, from a sample of its objects or, for a label, from all its levels."""
    weight = None
    if len(domain.values):
        column, weight = column_of_levels(source, domain), domain.level_counts
    return fit_encoder(source, column, max_rank=rank, seed=seed, weight=weight, centre=centre)


def _domain(table: Table, source: ObjectClass) -> Domain:
    return Domain.of(source, source.read(table))


def _domains(sources: list[ObjectClass], table: Table) -> tuple[Domain, ...]:
    return tuple(parallel_map(partial(_domain, table), sources))


def _observed_relations(relations: list[Members], columns: list[Column]) -> Array:
    observed = np.array([column.observed for column in columns]).T
    return _held_together(observed, relations)


def _held_together(observed: Array, relations: list[Members]) -> Array:
    """Whether some row of a mask holds all of each relation. Pairs may number millions."""
    is_pair, pairs, others = split_pairs(relations)
    counts = observed.astype(np.float32)
    held = np.empty(len(relations), bool)
    held[is_pair] = (counts.T @ counts)[pairs] > 0
    held[~is_pair] = [rows.any() for rows in observers(observed, others)]
    return held


def split_pairs(relations: list[Members]) -> tuple[Array, tuple[Array, Array], list[Members]]:
    """A mask of the relations of two classes, their first and second members, and the others."""
    is_pair = np.fromiter(map(len, relations), int, len(relations)) == 2
    members = np.fromiter(chain.from_iterable(compress(relations, is_pair)), int)
    return is_pair, (members[::2], members[1::2]), list(compress(relations, ~is_pair))


@dataclass
class PreparedRecords:
    """What every batch fit starts from.

    Attributes
    ----------
    schema : Schema
    table : Table
        A sample of the records.
    sample : list of Column
        Each class's objects in that sample.
    n : int
        The number of all the records.
    """

    schema: Schema
    table: Table
    sample: list[Column]
    n: int


def prepare(
    chunks: Chunks,
    declaration: Declaration,
    target: DeclaredTarget | None,
    seed: int,
    ranks: Ranks,
    make_encoder: Callable[[ObjectClass, Column, Domain, int | None], Encoder],
    max_features: float = math.inf,
) -> PreparedRecords:
    """Resolve the classes on a sample, survey all the records, and fit each class's features."""
    table, n = chunks.sample(declaration.columns, SAMPLE_ROWS, seed, floor=SAMPLE_FLOOR)
    check_not_empty(n)
    sources = [resolve_class(node, table) for node in declaration.nodes]
    sample = [source.read(table).owned() for source in sources]
    everything, rank, survey = chunks.whole(), ranks(sources), partial(_domains, sources)
    domains = chunks.total(survey, "Reading records") if everything is None else survey(everything)

    for node, source, own in zip(declaration.nodes, sources, sample, strict=True):
        if (
            own.codes is None
            and source.kind != "label"
            and (node.target or (target and target.name == node.name))
        ):
            others = (column for column in sample if column is not own)
            fence = target_fence(own.values.reshape(len(own), -1), others)
            warn_of_wild(source.read(everything or table), fence)

    def fit(index: int) -> Encoder:
        source, column = sources[index], sample[index]
        if rank[index] is None and everything is not None:
            column = source.read(everything)
        return make_encoder(source, column, domains[index], rank[index])

    encoders, features = [], 0
    for encoder in track(parallel_map(fit, range(len(sources))), "Fitting kernels", len(sources)):
        encoders.append(encoder)
        if (features := features + encoder.width) > max_features:
            narrow = ", or give max_rank a small number such as 1" * (len(sources) <= max_features)
            raise ValueError(
                f"the first {len(encoders):,} of the {len(sources):,} classes have "
                f"{features:,} features, and the limit for all of them is {max_features:,}. "
                "Gather columns into vector classes in a graph"
                + Remedy(f"{narrow}.", " file, or leave some out with --ignore.")
            )
    relations, width = members_of(declaration), array_width(chunks, target)
    unused = unused_columns(chunks.names, declaration)
    hyperedges, relating = declaration.hyperedges, declaration.relating
    schema = Schema(encoders, list(domains), relations, hyperedges, width, unused, relating)
    warn_of_idle_classes(schema)
    return PreparedRecords(schema, table, sample, n)


def warn_of_idle_classes(schema: Schema) -> None:
    warn_of_empty(encoder.source for encoder in schema.encoders)
    if constant := [n for n, d in zip(schema.names, schema.domains, strict=True) if d.is_constant]:
        warn(
            f"{listing(constant, 50)}: constant in training, and so always predicted as that value."
        )


def warn_of_idle_relations(schema: Schema, live: Sequence[bool] | Array) -> None:
    """Name the declared relations that no record observes, unless their class is to blame."""
    if len(schema.relations) == math.comb(len(schema.encoders), 2) > _FEW_RELATIONS:
        return  # A complete graph singles out no relation.
    idle = [
        schema.named(members)
        for members, alive in zip(schema.relations, live, strict=True)
        if not alive and all(schema.encoders[member].width for member in members)
    ]
    if idle:
        warn(f"no record observes the relation {listing(idle)}, which so contributes nothing.")


def live_relations(prepared: PreparedRecords, chunks: Chunks) -> Array:
    """Which relations some record observes. A pair that the sample lacks is sought in them all."""
    schema = prepared.schema
    possible = _held_together(np.diff(schema.bounds)[None] > 0, schema.relations)
    live = _observed_relations(schema.relations, prepared.sample)
    pairs = np.array([len(members) == 2 for members in schema.relations], bool)
    if (possible & pairs & ~live).any() and prepared.n > len(prepared.table):
        sources = [encoder.source for encoder in schema.encoders]
        live |= pairs & chunks.total(partial(_observed_in, schema.relations, sources))
    return np.asarray(live & possible)


def _observed_in(relations: list[Members], sources: list[ObjectClass], table: Table) -> Array:
    return _observed_relations(relations, [source.read(table) for source in sources])
