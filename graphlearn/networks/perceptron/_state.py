"""The perceptron's state, whose size does not grow with the stream."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from graphlearn.core import Array, blocks, generator, parallel_map, shuffled_in_runs, stored, track
from graphlearn.features import Encoder
from graphlearn.features.number_bins import NumberBins
from graphlearn.features.vector_bins import bin_vectors
from graphlearn.networks.beliefs import Cache
from graphlearn.networks.encoding import Members, Schema
from graphlearn.networks.margin._base import HYPEREDGE_WIDTH
from graphlearn.networks.margin._operators import Operator, TensorOperator, narrowed
from graphlearn.networks.margin.solver import Rates, step_weights
from graphlearn.networks.perceptron._model import SparseRegression, StreamModel
from graphlearn.networks.perceptron._running_features import RunningFeatures, with_constant
from graphlearn.networks.perceptron._sparse_sums import SparseSum, empty_sums, most_words
from graphlearn.networks.perceptron._steps import CodedFeatures, along, leading, learn_block
from graphlearn.networks.questions import FittedNetwork
from graphlearn.records import Column, Reservoir, Table
from graphlearn.relations import Relating

# From this many records in a batch, numbers are binned.
_BINNED_FROM = 10_000
_BLOCK_CELLS = 2**22
# In `steadied_by`, the sample weighs this many times as much as all the records.
_BALLAST = 4


@stored("stream", caches=("snapshot",))
@dataclass(kw_only=True)
class PerceptronState:
    """All that the perceptron has learned.

    Attributes
    ----------
    classes : list of RunningFeatures
    relations, hyperedges, array_width, unused, relating
        As in `Schema`.
    sums : list of arrays
        For each relation, V_e: the weighted sum of its records' tensor products. It has an axis
        for each class, over the constant 1 and then the raw features.
    sparse_sums : list of SparseSum
    slack : (relations,)
        ξ_e.
    steps, records : int
        The updates made, and the distinct records behind them. They differ after two epochs.
    reservoir : Reservoir
        A uniform sample of the records.
    rates : Rates
    vote_cap, scaled
        As in `VotingModel`.
    seed : int
    snapshot : FittedNetwork or None
        The network as it stands, once a question has needed it.
    """

    classes: list[RunningFeatures]
    relations: list[Members]
    hyperedges: dict[tuple[Hashable, ...], Hashable]
    array_width: int | None
    unused: tuple[Hashable, ...]
    relating: tuple[Relating, ...]
    sums: list[Array]
    sparse_sums: list[SparseSum]
    slack: Array
    steps: int
    records: int
    reservoir: Reservoir
    rates: Rates
    vote_cap: float
    scaled: bool
    seed: int
    snapshot: FittedNetwork | None = None
    cache: Cache = field(default_factory=Cache, init=False, repr=False, compare=False)

    def shape_of(self, members: Members) -> list[int]:
        widths = [self.classes[member].encoder.width for member in members]
        return [1 + width for width in narrowed(widths, HYPEREDGE_WIDTH)]

    def blank_sparse_sums(self) -> list[SparseSum]:
        """Those that the classes call for. The paper's own features, unscaled, get none."""
        encoders = [member.encoder for member in self.classes]
        return empty_sums(encoders, self.relations) if self.scaled else []

    def learn(
        self, table: Table, *, fresh: bool, again: bool = False, coarse: bool = False
    ) -> None:
        """One shuffled pass over a table, in place. A ``fresh`` table also adds to the moments.

        One that comes ``again`` adds nothing to the sparse sums. With ``coarse``, the features of
        many vectors may be approximate, as those of many numbers are.
        """
        encoders = [member.encoder for member in self.classes]
        columns = [encoder.source.read(table) for encoder in encoders]
        in_bins = partial(_binned, sample=self.reservoir.table, vectors=coarse)
        pairs = list(zip(encoders, columns, strict=True))
        binned = list(parallel_map(lambda pair: in_bins(*pair), pairs))
        dense = sum(
            encoder.width
            for encoder, whole in zip(encoders, binned, strict=True)
            if whole is None and encoder.source.kind != "label"
        )
        widest = max(encoder.width for encoder in encoders)
        size = _BLOCK_CELLS // (dense + widest + len(self.relations) + 1)
        order = _shuffled(len(table), generator(self.seed, "order", self.steps))
        parts = blocks(len(table), max(size, 256))
        rough = coarse and len(table) >= _BINNED_FROM

        def code(part: slice) -> list[CodedFeatures]:
            rows = order[part]
            return [
                CodedFeatures.of(encoder, column.take(rows), rough=rough)
                if whole is None
                else whole.take(rows)
                for encoder, column, whole in zip(encoders, columns, binned, strict=True)
            ]

        whitenings = None
        for coded in track(parallel_map(code, parts), "Streaming records", len(parts)):
            if fresh:
                self.classes = [
                    replace(member, moments=member.moments + part.moments())
                    for member, part in zip(self.classes, coded, strict=True)
                ]
            if not again:
                most = most_words(self.sparse_sums)
                self.sparse_sums = [
                    total.plus(coded[total.source], coded[total.partner], most)
                    for total in self.sparse_sums
                ]
            if fresh or whitenings is None:
                whitenings = [member.whitening(self.scaled) for member in self.classes]
            product = 1.0 if self.scaled else self._largest_product()
            run_length = partial(self.rates.run_length, size=product, records=self.records)
            learn_block(
                coded,
                whitenings,
                self.relations,
                self.sums,
                self.slack,
                self.steps,
                self.rates,
                run_length,
            )
            self.steps += len(coded[0].codes)

    @contextmanager
    def steadied_by(self, sample: Table) -> Iterator[None]:
        """Let a sample of all the records hold W near its solution while they pass in any order.

        Inside the block the sample's sums outweigh the records; after it, they are taken out.
        """
        for _ in range(2):
            self.learn(sample, fresh=False, again=True)
        weight = _BALLAST * self.records
        ballast = [total * (weight / self.steps) for total in self.sums]
        self.sums, self.steps = [total.copy() for total in ballast], weight
        yield
        self.sums = [total - extra for total, extra in zip(self.sums, ballast, strict=True)]
        self.steps -= weight

    def _largest_product(self) -> float:
        """The largest mean ‖Φ‖² of a relation, for features that are not scaled."""
        sizes = np.array(
            [np.trace(m.moments[1:, 1:]) / max(m.moments[0, 0], 1) for m in self.classes]
        )
        return max(float(sizes[list(members)].prod()) for members in self.relations) or 1.0

    @property
    def fitted(self) -> FittedNetwork:
        """The network as it stands now."""
        return self.cache.fill(self, "snapshot", self._freeze)

    def _freeze(self) -> FittedNetwork:
        whitenings = [member.whitening(self.scaled) for member in self.classes]
        table = self.reservoir.table
        encoders = list(
            map(partial(RunningFeatures.whitened, sample=table), self.classes, whitenings)
        )
        domains = [member.domain for member in self.classes]
        schema = Schema(
            encoders,
            domains,
            self.relations,
            self.hyperedges,
            self.array_width,
            self.unused,
            self.relating,
        )
        operators: list[Operator | None] = []
        for members, total in zip(self.relations, self.sums, strict=True):
            tensor = along(
                total * (self.rates.gain / self.steps), leading(whitenings, members, total.shape)
            )
            operators.append(TensorOperator(tensor) if tensor.any() else None)
        norms = np.array([0.0 if op is None else op.norm() for op in operators])
        model = StreamModel(
            self.relations, operators, norms, np.zeros(0), self.records, self.vote_cap, self.scaled
        )
        sample = [encoder.source.read(table) for encoder in encoders]
        fitted = FittedNetwork(schema, model, sample, self.seed)
        # A record's α is not kept, but it is close to what the record would be given now.
        weights = step_weights(model.edge_scores(fitted.batch), self.slack, self.rates)
        model.duals = weights * (self.rates.gain / self.records)
        model.regressions = [
            SparseRegression.of(
                total, encoders[total.source].source, whitenings[total.partner], fitted.batch
            )
            for total in self.sparse_sums
            if len(total.keys) and encoders[total.partner].width
        ]
        return fitted


def _binned(encoder: Encoder, column: Column, sample: Table, vectors: bool) -> CodedFeatures | None:
    """A long column of numbers or short vectors as bins, made in the order that memory holds it."""
    if vectors and (found := bin_vectors(encoder, column)):
        return CodedFeatures(with_constant(found[0]), found[1])
    if encoder.source.kind != "number" or not encoder.width or len(column) < _BINNED_FROM:
        return None
    known = encoder.source.read(sample).objects()
    bins = NumberBins.fit(encoder.map, known[:: max(1, len(known) // 1000)])
    return CodedFeatures(with_constant(bins.table), bins(column.values))


def _shuffled(n: int, rng: np.random.Generator) -> Array:
    run = min(n // 4096, 256)
    if run < 16:
        return rng.permutation(n)
    order = shuffled_in_runs(n, run, rng)
    # The first steps are the largest, so their records are mixed one by one.
    rng.shuffle(order[: 128 * run])
    return order


def resized(total: Array, shape: list[int]) -> Array:
    """A copy of a sum, cut or padded with zeros to a shape."""
    result = np.zeros(shape)
    shared = tuple(slice(min(pair)) for pair in zip(total.shape, shape, strict=True))
    result[shared] = total[shared]
    return result
