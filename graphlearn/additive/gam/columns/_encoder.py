"""Records to what the self-tuning model reads: positions for scales, and features for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphlearn.additive.gam.columns._copula import Copula, fit_copula
from graphlearn.additive.gam.columns._states import Scale, fit_scale, has_scale, on_scale
from graphlearn.core import Array, generator, parallel_map, subsample, track
from graphlearn.features import Encoder, fit_encoder, tensor_product
from graphlearn.records import Table
from graphlearn.relations import ObjectClass
from graphlearn.solvers.smoothing import interpolate

_COPULA_ROWS = 16_384
_EXAMPLES = 32


@dataclass
class Objects:
    """A leaf that has no scale, with the features of a few training ``examples``."""

    leaf: int
    encoder: Encoder
    examples: Array


@dataclass
class Cross:
    """A declared interaction that is not a pair of scales, as a tensor product.

    Its factors are ``tables`` of the scales ``columns``, and ``rank`` features of each object.
    """

    columns: list[int]
    tables: list[Array]
    objects: list[int]
    rank: int

    def __call__(self, positions: Array, features: Sequence[Array]) -> Array:
        tabled = map(interpolate, self.tables, positions.T[self.columns])
        return tensor_product([*tabled, *(features[k][:, : self.rank] for k in self.objects)])


@dataclass
class Cells:
    """Rows as measured: positions with -1 at a gap, and each object's features and mask."""

    positions: Array
    features: list[Array]
    present: Array

    def take(self, rows: Array) -> "Cells":
        return Cells(self.positions[rows], [f[rows] for f in self.features], self.present[rows])

    def hiding(self, share: float, rng: np.random.Generator) -> "Cells":
        """The rows with a random share of their cells made missing."""
        kept = rng.random(self.positions.shape) >= share
        present = self.present & (rng.random(self.present.shape) >= share)
        features = [part * present[:, [k]] for k, part in enumerate(self.features)]
        return Cells(np.where(kept, self.positions, np.float32(-1)), features, present)

    @property
    def empty(self) -> Array:
        """The rows with nothing in them."""
        rows = np.flatnonzero((self.positions[:, :1] < 0).all(axis=1))
        held = (self.positions[rows] >= 0).any(axis=1) | self.present[rows].any(axis=1)
        return rows[~held]


@dataclass
class Coded:
    """Rows with a state for every gap, and the ``variance`` that the gaps leave in the score."""

    positions: Array
    dense: tuple[Array, ...]
    variance: Array


@dataclass
class Coder:
    """The leaves' scales and encoders. ``dense`` features are the objects', then the crosses'.

    ``doubts`` is the variance that a gap leaves in each scale and then each object, where the
    copula does not account for it.
    """

    leaves: list[ObjectClass]
    scales: list[Scale]
    objects: list[Objects]
    copula: Copula
    crosses: list[Cross]
    doubts: Array

    @property
    def starts(self) -> Array:
        """Where each scale's states begin, among those of all."""
        return np.cumsum([0, *(scale.states for scale in self.scales)]).astype(np.uint32)

    def read(self, table: Table) -> Cells:
        return _read(self.leaves, self.scales, self.objects, table)

    def complete(self, cells: Cells) -> Coded:
        positions = cells.positions.copy()
        variance = self.copula.complete(positions)
        if self.doubts.any():
            variance += np.hstack([cells.positions < 0, ~cells.present]) @ self.doubts
        crosses = [cross(positions, cells.features) for cross in self.crosses]
        return Coded(positions, (*cells.features, *crosses), variance)

    def measured(self, cells: Cells) -> Array:
        """``(rows, leaves)``: which leaves each row holds."""
        held = np.zeros((len(cells.positions), len(self.leaves)), dtype=bool)
        held[:, [scale.leaf for scale in self.scales]] = cells.positions >= 0
        held[:, [objects.leaf for objects in self.objects]] = cells.present
        return held


def _read(
    leaves: Sequence[ObjectClass], scales: Sequence[Scale], objects: Sequence[Objects], table: Table
) -> Cells:
    # Columns a power of two apart would evict one another from the cache when transposed.
    positions = np.empty((len(scales), len(table) + 16), np.float32)[:, :-16]
    for scale, row in zip(scales, positions, strict=True):
        source = leaves[scale.leaf]
        scale.locate(on_scale(source, source.read(table)), row)
    present = np.empty((len(table), len(objects)), dtype=bool)
    features = []
    for k, part in enumerate(objects):
        encoded, present[:, k] = part.encoder.encode(leaves[part.leaf].read(table))
        features.append(encoded)
    return Cells(np.ascontiguousarray(positions.T), features, present)


def fit_coder(
    leaves: list[ObjectClass],
    table: Table,
    target: Array,
    *,
    max_rank: int | None,
    sampled: bool,
    seed: int,
) -> tuple[Coder, Cells]:
    """Fit the leaves' kernels and the copula to some rows, and return those rows' cells too."""

    def fit(leaf: int) -> Scale | Objects:
        source = leaves[leaf]
        column = source.read(table)
        if has_scale(source):
            return fit_scale(leaf, source, column, table.weight, sampled=sampled)
        encoder = fit_encoder(source, column, max_rank=max_rank, seed=seed, weight=table.weight)
        encoder = replace(
            encoder, map=encoder.map.scaled((encoder.map.variances.sum() or 1) ** -0.5)
        )
        held = np.flatnonzero(column.observed)
        drawn = held[subsample(len(held), _EXAMPLES, generator(seed, "examples", leaf))]
        return Objects(leaf, encoder, encoder.encode(column.take(drawn))[0])

    seen = [leaf for leaf, source in enumerate(leaves) if source.seen]
    # Threads pay only for long columns.
    mapper = parallel_map if len(table) > 10_000 else map
    parts = list(track(mapper(fit, seen), "Fitting kernels", len(seen)))
    scales = [part for part in parts if isinstance(part, Scale)]
    objects = [part for part in parts if isinstance(part, Objects)]
    cells = _read(leaves, scales, objects, table)
    rows = subsample(len(table), _COPULA_ROWS, generator(seed, "copula"))
    weight = np.ones(len(rows)) if table.weight is None else table.weight[rows]
    copula = fit_copula(scales, cells.positions[rows], target[rows], weight)
    return Coder(leaves, scales, objects, copula, [], np.zeros(len(parts))), cells
