"""The perceptron's state, whose size does not grow with the stream."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import numpy as np

from graphlearn.core import Array, blocks, generator, parallel_map, track
from graphlearn.features._binning import NumberBins
from graphlearn.networks._cache import Cache
from graphlearn.networks._fitted import Fitted
from graphlearn.networks._max_margin import HYPEREDGE_WIDTH
from graphlearn.networks._operators import Operator, TensorOperator, narrowed
from graphlearn.networks._schema import Members, Schema
from graphlearn.networks._stream_class import StreamClass
from graphlearn.networks._stream_steps import Coded, along, leading, learn_block
from graphlearn.networks._voting import VotingModel
from graphlearn.records import Reservoir, Table
from graphlearn.solvers._online import Rates, step_weights

# From this many records in a batch, numbers are binned.
_BINNED_FROM = 10_000
_BLOCK_CELLS = 2**22
# Records are shuffled in runs of this many, which memory serves much faster than single ones.
_RUN = 32


@dataclass
class Stream:
    """Each relation's sum V_e over [1, φ] and its ``slack``, after ``steps`` on ``records``."""

    classes: list[StreamClass]
    relations: list[Members]
    hyperedges: dict[tuple[Hashable, ...], Hashable]
    array_width: int | None
    sums: list[Array]
    slack: Array
    steps: int
    records: int
    reservoir: Reservoir
    rates: Rates
    vote_cap: float
    scaled: bool
    seed: int
    cache: Cache = field(default_factory=Cache, init=False, repr=False, compare=False)

    def shape_of(self, members: Members) -> list[int]:
        widths = [self.classes[member].encoder.width for member in members]
        return [1 + width for width in narrowed(widths, HYPEREDGE_WIDTH)]

    def learn(self, table: Table, *, fresh: bool) -> None:
        """One shuffled pass over a table, in place. A ``fresh`` table also adds to the moments."""
        encoders = [member.encoder for member in self.classes]
        columns = [encoder.source.read(table) for encoder in encoders]
        bins = [
            self._bins(index) if len(table) >= _BINNED_FROM else None
            for index in range(len(columns))
        ]
        dense = sum(
            encoder.width
            for encoder, binned in zip(encoders, bins, strict=True)
            if binned is None and encoder.source.kind != "label"
        )
        widest = max(encoder.width for encoder in encoders)
        size = _BLOCK_CELLS // (dense + widest + len(self.relations) + 1)
        order = _shuffled(len(table), generator(self.seed, "order", self.steps))
        parts = blocks(len(table), max(size, 256))

        def code(rows: slice) -> list[Coded]:
            return [
                Coded.of(*each, order[rows], b)
                for *each, b in zip(encoders, columns, bins, strict=True)
            ]

        whitenings = None
        for coded in track(parallel_map(code, parts), "Streaming records", len(parts)):
            if fresh:
                self.classes = [
                    replace(member, moments=member.moments + part.moments())
                    for member, part in zip(self.classes, coded, strict=True)
                ]
            if fresh or whitenings is None:
                whitenings = [member.whitening(self.scaled) for member in self.classes]
            learn_block(
                coded, whitenings, self.relations, self.sums, self.slack, self.steps, self.rates,
                1.0 if self.scaled else self._largest_product(),
            )  # fmt: skip
            self.steps += len(coded[0].codes)

    def _bins(self, index: int) -> NumberBins | None:
        encoder = self.classes[index].encoder
        if encoder.source.kind != "number" or not encoder.width:
            return None
        return self.cache.get(
            ("bins", index),
            lambda: NumberBins.fit(
                encoder.map, encoder.source.read(self.reservoir.table).objects()[:2000]
            ),
        )

    def _largest_product(self) -> float:
        """The largest mean ‖Φ‖² of a relation, for features that are not scaled."""
        sizes = np.array(
            [np.trace(m.moments[1:, 1:]) / max(m.moments[0, 0], 1) for m in self.classes]
        )
        return max(float(sizes[list(members)].prod()) for members in self.relations) or 1.0

    @property
    def fitted(self) -> Fitted:
        """The network as it stands now."""
        return self.cache.get("fitted", self._freeze)

    def _freeze(self) -> Fitted:
        whitenings = [member.whitening(self.scaled) for member in self.classes]
        encoders = list(map(StreamClass.whitened, self.classes, whitenings))
        domains = [member.domain for member in self.classes]
        schema = Schema(encoders, domains, self.relations, self.hyperedges, self.array_width)
        operators: list[Operator | None] = []
        for members, total in zip(self.relations, self.sums, strict=True):
            tensor = along(
                total * (self.rates.gain / self.steps), leading(whitenings, members, total.shape)
            )
            operators.append(TensorOperator(tensor) if tensor.any() else None)
        norms = np.array([0.0 if op is None else op.norm() for op in operators])
        model = VotingModel(
            self.relations, operators, norms, np.zeros(0), self.records, self.vote_cap, self.scaled
        )
        sample = [encoder.source.read(self.reservoir.table) for encoder in encoders]
        fitted = Fitted(schema, model, sample, self.seed)
        # A record's α is not kept, but it is close to what the record would be given now.
        weights = step_weights(model.edge_scores(fitted.batch), self.slack, self.rates)
        model.duals = weights * (self.rates.gain / self.records)
        return fitted


def _shuffled(n: int, rng: np.random.Generator) -> Array:
    if n < 2048 * _RUN:
        return rng.permutation(n)
    whole = (rng.permutation(n // _RUN)[:, None] * _RUN + np.arange(_RUN)).ravel()
    order = np.append(whole, np.arange(len(whole), n))
    # The first steps are the largest, so those records are mixed one by one.
    rng.shuffle(order[: 512 * _RUN])
    return order


def resized(total: Array, shape: list[int]) -> Array:
    """A copy of a sum, cut or padded with zeros to a shape."""
    result = np.zeros(shape)
    shared = tuple(slice(min(pair)) for pair in zip(total.shape, shape, strict=True))
    result[shared] = total[shared]
    return result
