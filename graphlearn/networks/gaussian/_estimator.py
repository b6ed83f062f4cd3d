"""The Gaussian network."""

from dataclasses import replace
from functools import partial, reduce
from itertools import combinations, compress
from operator import add
from typing import Any

import networkx as nx
import numpy as np

from graphlearn.core import Array, generator, track
from graphlearn.features import Encoder
from graphlearn.networks._base import Network
from graphlearn.networks.beliefs import KeptRecords, SampledModel, Target, find_groups
from graphlearn.networks.encoding import (
    DeclaredTarget,
    Domain,
    Members,
    Schema,
    fit_class,
    live_relations,
    prepare,
    split_pairs,
    warn_of_idle_relations,
)
from graphlearn.networks.gaussian._hyperedges import ProductBlock, extended
from graphlearn.networks.gaussian._many_levels import (
    count_cooccurrences,
    tally_levels,
    with_all_levels,
)
from graphlearn.networks.gaussian._model import GaussianModel
from graphlearn.networks.gaussian._pairs import FoundPair, find_pairs, fit_pair
from graphlearn.networks.gaussian._related import relate_records
from graphlearn.networks.questions import FittedNetwork
from graphlearn.numerics.gaussian import BlockGaussian, Moments, Structure, expected_moments
from graphlearn.records import Chunks, Column, Table
from graphlearn.relations import Declaration, ObjectClass

# For each kind: the most features of one class, the fewest, and how many all such classes share.
_RANKS = {
    "number": (6, 2, 600),
    "vector": (128, 8, 1024),
    "object": (384, 16, 1024),
    "label": (512, 16, 8192),
}
# Their covariance takes half a gigabyte.
MAX_FEATURES = 8000
# The EM steps over all the records, which follow those on the sample.
_PASSES = 2
# The most features of a class that a pair model reads, as the Gaussian then adds little.
_PAIRED_RANK = 48
# A label's levels times its features stay within this, if it has more levels than a domain holds.
_LEVEL_CELLS = 2**21


class GaussianNetwork(Network):
    """A Gaussian model of all the classes' features: the most accurate of the networks.

    The relations are fitted jointly, by EM, so correlated neighbours do not count twice. Labels,
    numbers and vectors are predicted by kernel ridge regression, and other objects are ranked by
    their mutual information with the record. It tunes itself.

    Parameters
    ----------
    graph : networkx.Graph, optional
        The classes and their relations. Two classes without an edge are related only through
        others. By default every column, each related to every other, which predicts best unless
        records are few. Nodes of the kinds "group", "time" and "links" relate the records of a call
        to each other; by default a repeating id and a date do, in all but predictions.
    kernels : dict, optional
        Class to kernel, overriding the graph. Tune one as ``kernels__name__k``.
    max_rank : int, "auto" or None
        The most features of a class: by default 6 for a number, 128 for a vector, 384 for another
        object and 512 for a label, and fewer if there are many classes or the class is one of a
        pair. None is exact.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    random_state : int

    Attributes
    ----------
    graph_, relations_, levels_, candidates_
        As for every network. A relation's ``strength`` is the mutual information of its classes
        given all the others, in nats, as far as held-out records confirm it.

    Notes
    -----
    Labels and numbers find interactions without a hyperedge; ranking objects needs one. A
    hyperedge's ``strength`` is the mean, over its members, of that between the member and the
    others' product. A target uses only its first pair model, in which its other neighbours get a
    slope on each feature. On Dask, ``fit`` makes three passes to count, sample and survey, and two
    of EM (one without gaps), in which a partition returns 8·D² bytes for D features. Beside a text,
    string, set or molecule, two more bring up to a million short texts to the client.

    Examples
    --------
    >>> import graphlearn as gl
    >>> fruit = {
    ...     "fruit": ["lime", "melon"] * 10,
    ...     "grams": [60, 1500, 70, 1800, None, 2100, 80, None, 65, 1700] * 2,
    ...     "taste": ["sour", "sweet", "sour", None] * 5,
    ... }
    >>> gl.GaussianNetwork().fit(fruit).impute([{"grams": 1600}])
    [{'grams': 1600, 'fruit': 'melon', 'taste': 'sweet'}]
    """

    _relates_records = True

    def __init__(
        self,
        graph: nx.Graph | None = None,
        *,
        kernels: Any = None,
        max_rank: int | str | None = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.graph = graph
        self.kernels = kernels
        self.max_rank = max_rank
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _ranks(self, sources: list[ObjectClass], paired: set[int]) -> list[int | None]:
        if self.max_rank != "auto":
            return [self.max_rank] * len(sources)
        kinds = [source.kind if source.kind in _RANKS else "object" for source in sources]
        limits = [(*_RANKS[kind], kinds.count(kind)) for kind in kinds]
        ranks = [
            int(np.clip(shared // count, least, most)) for most, least, shared, count in limits
        ]
        return [min(rank, _PAIRED_RANK) if q in paired else rank for q, rank in enumerate(ranks)]

    def _learn(
        self, chunks: Chunks, declaration: Declaration, target: DeclaredTarget | None, seed: int
    ) -> FittedNetwork:
        pairs: list[FoundPair] = []

        def ranks(sources: list[ObjectClass]) -> list[int | None]:
            pairs.extend(find_pairs(chunks, declaration, sources, seed))
            return self._ranks(sources, {index for pair in pairs for index in pair.covered})

        encoder = partial(_encoder, chunks, seed)
        prepared = prepare(chunks, declaration, target, seed, ranks, encoder, MAX_FEATURES)
        schema, size = prepared.schema, prepared.schema.bounds[-1]
        sample = schema.encode_columns(prepared.sample)
        live = live_relations(prepared, chunks)
        if self.graph is not None:
            warn_of_idle_relations(schema, live)
        groups, declared = find_groups(schema, prepared.sample, seed), schema.relating
        related, idle = relate_records(
            prepared, chunks, groups[1], declaration.is_open and not pairs, seed
        )
        if schema.relating != declared:
            groups = find_groups(schema, prepared.sample, seed)
        # An id or a date that tells nothing would only blur the learners' distances.
        idle = idle.difference(*(members for members in schema.relations if len(members) > 2))
        relations = [
            members for members in compress(schema.relations, live) if idle.isdisjoint(members)
        ]
        factors = (rest for r in relations if len(r) > 2 for rest in combinations(r, len(r) - 1))
        products = [ProductBlock.fit(schema, sample, members) for members in dict.fromkeys(factors)]
        widths = np.cumsum([len(product.picks) for product in products], dtype=int)
        linked = _links(len(schema.encoders), relations, products)
        structure = Structure(np.append(schema.bounds, size + widths), linked)

        features, observed = extended(sample, products)
        copies, subjects = groups
        ridge, gaussian = structure.tune(
            features,
            observed,
            len(schema.encoders),
            generator(seed, "ridge"),
            copies if subjects is None else subjects.mixed,
        )
        steps = structure.affordable_steps(observed)
        gaussian = structure.fit(features, observed, ridge, steps, gaussian)
        # Where a pair model reads every other class, it learns what the passes would.
        is_read = any(len(pair.covered) == len(schema.encoders) - 1 for pair in pairs)
        n = len(sample) if is_read else prepared.n
        if n > len(sample):
            # With nothing to fill, a second pass would repeat the first.
            is_complete = all(domain.held == prepared.n for domain in schema.domains)
            for _ in track(range(1 if is_complete else _PASSES), "Passes over all records"):
                moments = chunks.total(
                    partial(_moments, schema, products, gaussian), "Filling records"
                )
                gaussian = structure.maximise(moments, ridge)
        model = GaussianModel(
            gaussian,
            linked,
            products,
            schema.relations,
            ridge,
            n,
            KeptRecords.of(prepared, chunks, seed),
            tally_levels(chunks, schema, sample, gaussian, linked, products),
            count_cooccurrences(chunks, schema, linked),
        )
        unpaired = SampledModel(schema, model, prepared.sample, seed)
        for pair in pairs:
            neighbours = model.neighbours(pair.target)[: len(schema.encoders)]
            model.pairs.append(fit_pair(pair, Target(unpaired, pair.target), neighbours))
        fitted = FittedNetwork(schema, model, prepared.sample, seed, self._declared(schema, target))
        fitted.related = related
        fitted.cache.get("batch", lambda: sample)
        fitted.cache.get("groups", lambda: groups)
        return fitted


def _encoder(
    chunks: Chunks, seed: int, source: ObjectClass, column: Column, domain: Domain, rank: int | None
) -> Encoder:
    """Every class gets the same total variance, so that one ridge suits them all."""
    if rank is not None and (whole := with_all_levels(chunks, source, domain, seed)) is not domain:
        domain, rank = whole, min(rank, _LEVEL_CELLS // len(whole.values) + 1)
    encoder = fit_class(source, column, domain, rank, seed=seed)
    total = float(encoder.map.variances.sum()) or 1.0
    return replace(encoder, map=encoder.map.scaled(1 / np.sqrt(total)))


def _links(classes: int, relations: list[Members], products: list[ProductBlock]) -> Array:
    """A mask of the blocks of the precision matrix that may differ from zero.

    Classes are linked if they share a relation, and a product to whatever is linked to all its
    factors.
    """
    linked = np.eye(classes, dtype=bool)
    _, pairs, hyperedges = split_pairs(relations)
    linked[pairs] = linked.T[pairs] = True
    for members in hyperedges:
        linked[np.ix_(members, members)] = True
    made_of = np.vstack([np.eye(classes), np.zeros((len(products), classes))])
    for row, product in zip(made_of[classes:], products, strict=True):
        row[list(product.members)] = 1
    return np.asarray(made_of @ ~linked @ made_of.T == 0)


def _moments(
    schema: Schema, products: list[ProductBlock], gaussian: BlockGaussian, table: Table
) -> Moments:
    batches = (extended(schema.encode(block), products) for block in schema.blocks(table))
    return reduce(add, (expected_moments(gaussian, *batch) for batch in batches))
