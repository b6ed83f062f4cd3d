"""The max-margin network, learned online."""

from collections.abc import Hashable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from operator import methodcaller
from typing import Any, Self

import networkx as nx
import numpy as np

from graphlearn.core import Array, as_seed, check_number, generator, listing, threaded, track, warn
from graphlearn.networks.encoding import (
    SAMPLE_FLOOR,
    SAMPLE_ROWS,
    DeclaredTarget,
    Domain,
    array_width,
    check_array_width,
    check_not_empty,
    live_relations,
    members_of,
    prepare,
    warn_of_idle_relations,
)
from graphlearn.networks.margin._base import MaxMarginNetwork
from graphlearn.networks.margin.solver import Rates
from graphlearn.networks.perceptron._running_features import FeatureSettings, RunningFeatures
from graphlearn.networks.perceptron._sparse_sums import SparseSum, most_words
from graphlearn.networks.perceptron._state import PerceptronState, resized
from graphlearn.networks.perceptron._steps import CodedFeatures, along
from graphlearn.records import Chunks, Reservoir, Table, as_chunks
from graphlearn.relations import Declaration, Node, find_ids, resolve_class, warn_of_ids


class PerceptronNetwork(MaxMarginNetwork):
    """The problem of `MarginNetwork`, solved online: for streams and millions of records.

    Its memory does not grow with the stream. Texts and sets keep their sparse features.

    Parameters
    ----------
    graph, C_edge, C_record, nugget, D, scale_features, kernels, max_rank, n_jobs, random_state
        As for `MarginNetwork`. In a stream, the defaults count the records seen so far.
    epochs : int
        The passes that ``fit`` makes. More of them approach `MarginNetwork`'s solution.

    Attributes
    ----------
    graph_, relations_, levels_, candidates_
        As for every network. A relation's ``strength`` is ‖W_e‖.

    Notes
    -----
    Its state is a sum for each relation and a reservoir of 8,000 records. Texts, strings and sets
    predict labels, numbers and vectors from their commonest words, grams or members, as many as
    64 MB hold. For all else they are hashed into 128 features, or ``max_rank``.

    One that was saved in mid-stream goes on as if it had not stopped. ``fit`` shuffles records in
    memory. Partitions cannot be shuffled together, so a sample from all of them holds the weights
    near their solution while they pass, and is then taken out.

    Examples
    --------
    >>> import graphlearn as gl
    >>> network = gl.PerceptronNetwork()
    >>> for fruit, grams in [("lime", 60), ("melon", 1500)]:
    ...     _ = network.partial_fit([{"fruit": fruit, "grams": grams + i} for i in range(20)])
    >>> network.predict([{"grams": 1600}], "fruit")
    array(['melon'], dtype=object)
    """

    def __init__(
        self,
        graph: nx.Graph | None = None,
        *,
        C_edge: float | str = "auto",
        C_record: float | str = "auto",
        nugget: float | str = "auto",
        D: float | str = "auto",
        epochs: int = 1,
        scale_features: bool = True,
        kernels: Any = None,
        max_rank: int | str | None = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.graph = graph
        self.C_edge = C_edge
        self.C_record = C_record
        self.nugget = nugget
        self.D = D
        self.epochs = epochs
        self.scale_features = scale_features
        self.kernels = kernels
        self.max_rank = max_rank
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _learn(
        self, chunks: Chunks, declaration: Declaration, target: DeclaredTarget | None, seed: int
    ) -> PerceptronState:
        self._check_parameters()
        check_number("epochs", self.epochs, least=1, whole=True)
        settings = FeatureSettings(self.max_rank, self.scale_features, seed)
        prepared = prepare(chunks, declaration, target, seed, self._ranks, settings.fit)
        schema, table = prepared.schema, prepared.table
        live = live_relations(prepared, chunks)
        if self.graph is not None:
            warn_of_idle_relations(schema, live)
        classes = list(
            map(RunningFeatures.from_sample, schema.encoders, schema.domains, prepared.sample)
        )
        priorities = generator(seed, "lots").random(len(table)) * len(table) / prepared.n
        stream = PerceptronState(
            classes=classes,
            relations=schema.relations,
            hyperedges=schema.hyperedges,
            array_width=schema.array_width,
            unused=schema.unused,
            relating=schema.relating,
            sums=[],
            sparse_sums=[],
            slack=np.zeros(len(live)),
            steps=0,
            records=prepared.n,
            reservoir=Reservoir.of(table, priorities),
            rates=self._rates(prepared.n, int(live.sum())),
            vote_cap=self._vote_cap,
            scaled=self.scale_features,
            seed=seed,
        )
        stream.slack += stream.rates.first_slack(int(live.sum()))
        stream.sums = [np.zeros(stream.shape_of(members)) for members in stream.relations]
        stream.sparse_sums, coarse = stream.blank_sparse_sums(), self.max_rank == "auto"
        # Partitions cannot be shuffled together, and may be sorted.
        with nullcontext() if chunks.whole() is not None else stream.steadied_by(table):
            for epoch in track(range(self.epochs), "Epochs"):
                for batch in _tables(chunks, declaration):
                    stream.learn(batch, fresh=False, again=epoch > 0, coarse=coarse)
        return stream

    @threaded
    def partial_fit(self, X: Any, y: None = None) -> Self:
        """Learn from one more batch of records, which may bring new levels and classes.

        A bad batch is refused whole, and leaves the model as it was. So does one that holds none
        of the model's columns, with a notice.
        """
        self._check_no_y(y)
        self._check_parameters()
        chunks, stream = as_chunks(X), getattr(self, "_state", None)
        known = [] if stream is None else [column.name for column in stream.reservoir.columns]
        check_array_width(chunks, None if stream is None else stream.array_width)
        unused = self._ids_in(chunks) if stream is None else stream.unused
        names = [name for name in chunks.names if self.graph is not None or name not in unused]
        declaration = self._declare(tuple(dict.fromkeys([*known, *names])), None, lenient=True)
        for batch in _tables(chunks, declaration):
            if len(batch) and (
                stream is None or _holds_known_columns(batch, known, self.graph, declaration)
            ):
                stream = self._advance(
                    stream or self._new_stream(chunks, unused), declaration, batch
                )
        check_not_empty(0 if stream is None else stream.records)
        self._state = stream
        return self

    def _ids_in(self, first: Chunks) -> tuple[Hashable, ...]:
        """The ids of a stream's first batch, which stay out for good."""
        if self.graph is not None:
            return ()
        table, _ = first.head(first.names, SAMPLE_ROWS)
        warn_of_ids(ids := find_ids(table, first.names, self.kernels or ()))
        return tuple(ids)

    def _rates(self, n: int, relations: int) -> Rates:
        return Rates.of(*self._constants(n, relations), n)

    def _new_stream(self, chunks: Chunks, unused: tuple[Hashable, ...]) -> PerceptronState:
        return PerceptronState(
            classes=[],
            relations=[],
            hyperedges={},
            array_width=array_width(chunks, None),
            unused=unused,
            relating=(),
            sums=[],
            sparse_sums=[],
            slack=np.zeros(0),
            steps=0,
            records=0,
            reservoir=Reservoir([], np.zeros(0)),
            rates=self._rates(1, 1),
            vote_cap=self._vote_cap,
            scaled=self.scale_features,
            seed=as_seed(self.random_state),
        )

    def _advance(
        self, old: PerceptronState, declaration: Declaration, batch: Table
    ) -> PerceptronState:
        """A new stream that has also learned the batch; the old one is not touched."""
        settings, before = FeatureSettings(self.max_rank, old.scaled, old.seed), old.reservoir.table
        earlier = {member.encoder.source.name: member for member in old.classes}
        # Reading first gives a bad cell its row in the batch.
        members = [
            earlier[node.name]
            if node.name in earlier and earlier[node.name].encoder.source.seen
            else self._unseen(node, before, batch, settings)
            for node in declaration.nodes
        ]
        domains = [
            m.domain + Domain.of(m.encoder.source, m.encoder.source.read(batch)) for m in members
        ]
        priorities = generator(old.seed, "lots", old.records).random(len(batch))
        reservoir = old.reservoir.after(
            batch, declaration.columns, priorities, SAMPLE_ROWS, SAMPLE_FLOOR
        )
        review = partial(
            RunningFeatures.after,
            before=before,
            sample=reservoir.table,
            batch=batch,
            settings=settings,
            ranks=self._ranks,
        )
        classes, changes = zip(*map(review, members, declaration.nodes, domains), strict=True)
        relations, records = members_of(declaration), old.records + len(batch)
        stream = replace(
            old,
            classes=list(classes),
            relations=relations,
            hyperedges=declaration.hyperedges,
            relating=declaration.relating,
            sums=[],
            slack=np.zeros(len(relations)),
            records=records,
            reservoir=reservoir,
            rates=self._rates(records, len(relations)),
            vote_cap=self._vote_cap,
            snapshot=None,
        )
        stream.slack += stream.rates.first_slack(len(relations))
        names = list(earlier)
        place = {tuple(names[m] for m in relation): e for e, relation in enumerate(old.relations)}
        for edge, relation in enumerate(relations):
            named = tuple(declaration.nodes[member].name for member in relation)
            total: Array = np.zeros([1] * len(relation))
            if named in place:
                total, stream.slack[edge] = old.sums[place[named]], old.slack[place[named]]
            if any(changes[member] is not None for member in relation):
                maps = zip(relation, total.shape, strict=True)
                total = along(
                    total, [np.eye(n) if changes[m] is None else changes[m][:n] for m, n in maps]
                )
            stream.sums.append(resized(total, stream.shape_of(relation)))
        stream.sparse_sums = _carried(old, stream, changes)
        stream.learn(batch, fresh=True, coarse=self.max_rank == "auto")
        return stream

    @staticmethod
    def _unseen(
        node: Node, before: Table, batch: Table, settings: FeatureSettings
    ) -> RunningFeatures:
        """A class that has had no object yet, resolved on the batch's if that has any."""
        source = replace(resolve_class(node, batch), seen=False)
        encoder = settings.fit(source, source.read(before), Domain(), 1)
        return RunningFeatures(encoder, Domain(), np.zeros((1, 1)), 0)


def _carried(
    old: PerceptronState, new: PerceptronState, changes: Sequence[Array | None]
) -> list[SparseSum]:
    """The old stream's sparse sums, over the new one's classes and their changed features.

    A sum that is new, or whose source is now read in another way, starts from the old reservoir.
    """
    was, now = ([member.encoder for member in each.classes] for each in (old, new))
    earlier = {(was[s.source].source.name, was[s.partner].source.name): s for s in old.sparse_sums}
    blanks, sums, before = new.blank_sparse_sums(), [], old.reservoir.table
    coded = cache(lambda index: CodedFeatures.of(now[index], now[index].source.read(before)))
    for blank in blanks:
        source, partner = blank.source, blank.partner
        total = earlier.get((now[source].source.name, now[partner].source.name))
        if total is None or changes[source] is not None:
            total = blank.plus(coded(source), coded(partner), most_words(blanks))
        elif (change := changes[partner]) is not None:
            total = total.changed(change)
        sums.append(replace(total, source=source, partner=partner))
    return sums


def _holds_known_columns(
    batch: Table, known: list[Hashable], graph: Any, declaration: Declaration
) -> bool:
    """Whether a batch holds anything of the model's. One that does not would only dilute it."""
    columns = known if graph is None and known else declaration.columns
    if any(batch[name].observed.any() for name in columns):
        return True
    warn(
        f"a batch of {len(batch):,} record(s) holds nothing in the model's columns "
        f"({listing(columns)}), and was left out. Its own columns are {listing(batch.names)}."
    )
    return False


def _tables(chunks: Chunks, declaration: Declaration) -> Any:
    """The records whole if they are in memory, and otherwise chunk by chunk."""
    whole = chunks.whole()
    return [whole] if whole is not None else chunks.map(methodcaller("select", declaration.columns))
