"""Records to what the self-tuning model reads: positions for grids, and features for the rest."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.base import clone

from graphlearn.additive.gam.columns._copula import Copula, fit_copula
from graphlearn.additive.gam.columns._states import (
    ColumnGrid,
    fit_grid,
    has_grid,
    is_unused,
    on_grid,
)
from graphlearn.additive.gam.smoother import Mixtures, interpolate
from graphlearn.core import Array, generator, parallel_map, stored, subsample, track
from graphlearn.features import Encoder, fit_encoder, tensor_product
from graphlearn.records import Chunks, Column, Table
from graphlearn.relations import ObjectClass

# Correlations from this many rows are within about 0.01.
_COPULA_ROWS = 16_384
# The training objects that each object leaf keeps for `measurement_values`.
_EXAMPLES = 32
# Threads pay only for columns longer than this.
_THREADED_ROWS = 10_000


@stored("object-leaf")
@dataclass
class ObjectLeaf:
    """A leaf that has no grid, and so enters the model through its kernel's features.

    Attributes
    ----------
    leaf : int
        Its position among the star's leaves.
    encoder : Encoder
        Gives centred features whose variances sum to 1.
    examples : (examples, width)
        The features of a few training objects, which stand for what a measurement may give.
    """

    leaf: int
    encoder: Encoder
    examples: Array


@stored("interaction")
@dataclass
class TensorInteraction:
    """A declared interaction that is not a pair of grids, as a tensor product of features.

    Attributes
    ----------
    columns : list of int
        The members that have a grid, by position among the grids.
    tables : list of (states, features)
        The features of each of them.
    objects : list of int
        The other members, by position among the object leaves.
    rank : int
        How many features each of those gives.
    """

    columns: list[int]
    tables: list[Array]
    objects: list[int]
    rank: int

    def __call__(self, positions: Array, features: Sequence[Array]) -> Array:
        tabled = map(interpolate, self.tables, positions.T[self.columns])
        return tensor_product([*tabled, *(features[k][:, : self.rank] for k in self.objects)])


@dataclass
class EncodedCells:
    """Rows as they were measured.

    Attributes
    ----------
    positions : (rows, grids)
        Each cell's place on its column's grid, or -1 at a gap.
    features : (objects,) of (rows, width)
        Zero where the object is missing.
    present : (rows, objects)
    table : Table
        The records that were read. A cell that was hidden or drawn since is unchanged there.
    """

    positions: Array
    features: list[Array]
    present: Array
    table: Table

    def take(self, rows: Array) -> "EncodedCells":
        features = [part[rows] for part in self.features]
        return EncodedCells(
            self.positions[rows], features, self.present[rows], self.table.take(rows)
        )

    def hiding(self, share: float, rng: np.random.Generator) -> "EncodedCells":
        """The rows with a random share of their cells made missing."""
        kept = rng.random(self.positions.shape) >= share
        present = self.present & (rng.random(self.present.shape) >= share)
        features = [part * present[:, [k]] for k, part in enumerate(self.features)]
        positions = np.where(kept, self.positions, np.float32(-1))
        return EncodedCells(positions, features, present, self.table)

    @property
    def empty(self) -> Array:
        """The rows with nothing in them."""
        rows = np.flatnonzero((self.positions[:, :1] < 0).all(axis=1))
        held = (self.positions[rows] >= 0).any(axis=1) | self.present[rows].any(axis=1)
        return rows[~held]


@dataclass
class CompletedCells:
    """Rows in which every gap has the state of its conditional distribution.

    Attributes
    ----------
    positions : (rows, grids)
    dense : tuple of (rows, width)
        The features of the object leaves, and then of the tensor interactions.
    variance : (rows,)
        What the gaps leave unknown of the score.
    cells : EncodedCells
        The rows as they were, which ``encoder`` completed.
    encoder : RowEncoder
    """

    positions: Array
    dense: tuple[Array, ...]
    variance: Array
    cells: EncodedCells
    encoder: "RowEncoder"


@stored(
    "leaves",
    scales="grids",
    doubts="gap_variances",
    classes="leaves",
    interactions="tensors",
)
@dataclass
class RowEncoder:
    """Reads records into `EncodedCells`, and completes their gaps.

    Attributes
    ----------
    leaves : (leaves,)
        The star's classes. One that training never showed has neither grid nor features.
    grids : (grids,)
    objects : (objects,)
    copula : Copula
        Over the grids.
    tensors : list of TensorInteraction
    gap_variances : (grids + objects,)
        The variance that each gap leaves in the score, where the copula does not account for it.
    monotone : list of int
        The grids from which no gap is inferred, for they could act through it in the wrong way.
    """

    leaves: list[ObjectClass]
    grids: list[ColumnGrid]
    objects: list[ObjectLeaf]
    copula: Copula
    tensors: list[TensorInteraction]
    gap_variances: Array
    monotone: list[int] = field(default_factory=list)

    @property
    def starts(self) -> Array:
        """Where each grid's states begin, among those of all."""
        return np.cumsum([0, *(grid.states for grid in self.grids)]).astype(np.uint32)

    def mixtures(self, grids: Collection[int]) -> Mixtures:
        """The distributions of some grids' gap states."""
        return Mixtures.of(self.starts, {q: self.grids[q].gaps() for q in grids})

    def with_objects(self, more: Sequence[ObjectLeaf]) -> "RowEncoder":
        """A copy with further object leaves, and as yet without interactions."""
        variances = np.append(self.gap_variances, np.zeros(len(more)))
        return replace(self, objects=[*self.objects, *more], tensors=[], gap_variances=variances)

    def read(self, table: Table) -> EncodedCells:
        return _read(self.leaves, self.grids, self.objects, table)

    def with_values(self, cells: EncodedCells, columns: Mapping[int, Column]) -> EncodedCells:
        """The cells with other values in some leaves of numbers or vectors."""
        positions, features = cells.positions.copy(), list(cells.features)
        for q, grid in enumerate(self.grids):
            if grid.leaf in columns:
                grid.locate(columns[grid.leaf], moved := np.empty(len(positions), np.float32))
                positions[:, q] = moved
        for k, part in enumerate(self.objects):
            if part.leaf in columns:
                features[k] = part.encoder.encode(columns[part.leaf])[0]
        return replace(cells, positions=positions, features=features)

    def complete(self, cells: EncodedCells) -> CompletedCells:
        positions = cells.positions.copy()
        variance = self.copula.complete(positions, self.monotone)
        if self.gap_variances.any():
            variance += np.hstack([cells.positions < 0, ~cells.present]) @ self.gap_variances
        tensors = [tensor(positions, cells.features) for tensor in self.tensors]
        return CompletedCells(positions, (*cells.features, *tensors), variance, cells, self)

    def measured(self, cells: EncodedCells) -> Array:
        """``(rows, leaves)``: which leaves each row holds."""
        held = np.zeros((len(cells.positions), len(self.leaves)), dtype=bool)
        held[:, [grid.leaf for grid in self.grids]] = cells.positions >= 0
        held[:, [objects.leaf for objects in self.objects]] = cells.present
        return held


def _read(
    leaves: Sequence[ObjectClass],
    grids: Sequence[ColumnGrid],
    objects: Sequence[ObjectLeaf],
    table: Table,
) -> EncodedCells:
    # Columns a power of two apart would evict one another from the cache when transposed.
    positions = np.empty((len(grids), len(table) + 16), np.float32)[:, :-16]
    for grid, row in zip(grids, positions, strict=True):
        source = leaves[grid.leaf]
        grid.locate(on_grid(source, source.read(table)), row)
    present = np.empty((len(table), len(objects)), dtype=bool)
    features = []
    for k, part in enumerate(objects):
        encoded, present[:, k] = part.encoder.encode(leaves[part.leaf].read(table))
        features.append(encoded)
    return EncodedCells(np.ascontiguousarray(positions.T), features, present, table)


def examples_of(present: Array, leaf: int, seed: int) -> Array:
    """A few of the rows that hold a leaf's object."""
    held = np.flatnonzero(present)
    return held[subsample(len(held), _EXAMPLES, generator(seed, "examples", leaf))]


def fit_row_encoder(
    leaves: list[ObjectClass],
    table: Table,
    target: Array,
    *,
    without: Collection[int],
    paired: Collection[int],
    max_rank: int | None,
    everywhere: Chunks | None,
    seed: int,
) -> tuple[RowEncoder, EncodedCells]:
    """Fit the leaves' kernels and the copula to some rows, and return those rows' cells too.

    The leaves at the positions ``without`` are left for the caller to add. If the table is a
    sample, ``everywhere`` holds all the records. A label none of whose levels is of use is left
    as if it were empty, unless it is ``paired``.
    """

    def fit(leaf: int) -> ColumnGrid | ObjectLeaf:
        source = leaves[leaf]
        if has_grid(source):
            return fit_grid(leaf, source, table, everywhere)
        column = source.read(table)
        encoder = fit_encoder(source, column, max_rank=max_rank, seed=seed, weight=table.weight)
        encoder = replace(
            encoder, map=encoder.map.scaled((encoder.map.variances.sum() or 1) ** -0.5)
        )
        drawn = examples_of(column.observed, leaf, seed)
        return ObjectLeaf(leaf, encoder, encoder.encode(column.take(drawn))[0])

    seen = [leaf for leaf, source in enumerate(leaves) if source.seen and leaf not in without]
    mapper = parallel_map if len(table) > _THREADED_ROWS else map
    parts = list(track(mapper(fit, seen), "Fitting kernels", len(seen)))
    for grid in (part for part in parts if isinstance(part, ColumnGrid)):
        if grid.leaf not in paired and is_unused(grid, leaves[grid.leaf], table):
            source = leaves[grid.leaf]
            source.kernel, source.seen = clone(source.kernel), False
    parts = [part for part in parts if leaves[part.leaf].seen]
    grids = [part for part in parts if isinstance(part, ColumnGrid)]
    objects = [part for part in parts if isinstance(part, ObjectLeaf)]
    cells = _read(leaves, grids, objects, table)
    rows = subsample(len(table), _COPULA_ROWS, generator(seed, "copula"))
    weight = np.ones(len(rows)) if table.weight is None else table.weight[rows]
    copula = fit_copula(grids, cells.positions[rows], target[rows], weight)
    return RowEncoder(leaves, grids, objects, copula, [], np.zeros(len(parts))), cells
