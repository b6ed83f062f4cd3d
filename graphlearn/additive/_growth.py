"""Growing the self-tuning model on rows in memory: main effects, then what the residuals ask for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from graphlearn.additive._joint import GAMMAS, Joint, fit_joint
from graphlearn.additive._scale_basis import ScaleBasis
from graphlearn.additive._screening import Residuals
from graphlearn.core import Array, blocks, generator, parallel_map
from graphlearn.records._chunks import add
from graphlearn.solvers._design import Dense, Group, Product, Rows
from graphlearn.solvers._lookup import histogram
from graphlearn.solvers._losses import Loss
from graphlearn.solvers._smoothing import Smoother

HESSIAN_ROWS = 4000
_BLOCK_ROWS = 16_384
# Past this many columns, only those that the residuals ask for get a curve or an indicator.
_WIDE = 100
_WIDE_CURVES = 40
_LEVEL_HEADS = 1200
_MOST_FINE = 12
_LANDMARKS = 300
_START = {
    "line": 10.0,
    "levels": 10.0,
    "object": 3.0,
    "curve": 30.0,
    "indicator": 30.0,
    "fine": 30.0,
    "pair": 30.0,
}
_START_JOINT = 30.0
_SQ = 4.0
_U1 = 4
_U2 = 4
_STRONG = 200
_PAIR = 4


class Growth:
    """The smoother, with the rows that it is fitted to and the terms that it has gained."""

    def __init__(
        self,
        bases: Sequence[ScaleBasis],
        starts: Array,
        rows: Rows,
        loss: Loss,
        intercept: Array,
        seed: int,
    ) -> None:
        self.bases, self.rows, self._seed = bases, rows, seed
        self.pairs: list[tuple[int, int]] = []
        self.joint: Joint | None = None
        self._rough: set[int] = set()
        self._deferred: list[Any] = []
        levels = _START | {f"joint {gamma:g}": _START_JOINT for gamma in GAMMAS}
        noise = 1.0
        if loss.quadratic:
            squares = np.square(rows.target - intercept).mean(axis=1)
            noise = float(np.average(squares, weights=rows.weight)) or 1.0
            levels = {kind: _SQ * level / noise for kind, level in levels.items()}
        self.smoother = Smoother(starts, loss, intercept, levels, noise)

    def fit(self, task: str, updates: int, refresh: Sequence[int] = ()) -> None:
        parts = [self.rows.take(rows) for rows in blocks(len(self.rows), _BLOCK_ROWS)]

        def total(function: Callable[[Rows], Any]) -> Any:
            return reduce(add, parallel_map(function, parts))

        self.smoother.fit(
            total,
            self.rows,
            float(self.rows.weight.sum()),
            updates=updates,
            refresh=refresh,
            hessian_rows=HESSIAN_ROWS,
            tolerance=0.02 + 1e-5 * len(self.rows),
            most_steps=updates + 16,
            task=task,
        )

    def start(self, gaps: Array, declared: Sequence[Group]) -> None:
        """Fit the main effects and the ``declared`` groups; ``gaps`` counts each column's."""
        labels = sum(basis.scale.is_label and basis.size > 2 for basis in self.bases)
        head = int(np.clip(_LEVEL_HEADS // max(labels, 1), 2, 64))
        groups = [group for basis in self.bases for group in basis.main(head)]
        extras = [group for basis in self.bases for group in basis.curve()]
        for basis, count in zip(self.bases, gaps, strict=True):
            extras += basis.indicator(count, len(self.rows))
        if len(self.bases) > _WIDE:
            self._deferred, extras = extras, []
        self.smoother.add([*groups, *extras, *declared])
        self.fit("Fitting main effects", _U1, refresh=[2])

    def enrich(self, most_pairs: int, *, joint: bool, taken: Sequence[tuple[int, int]]) -> None:
        """Add fine effects, at most ``most_pairs`` pairs that are not ``taken``, and the joint term."""
        residuals, importance = Residuals(self.smoother, self.rows), self._importance()
        groups: list[Group] = []
        for kind, level in (("curve", 1.0), ("indicator", 0.01 / max(len(self.bases), 1))):
            deferred = [group for group in self._deferred if group.kind == kind]
            groups += residuals.best(deferred, _WIDE_CURVES, level=level)
        groups += [basis.fine() for basis in residuals.rough(self.bases)[:_MOST_FINE]]
        found = residuals.pairs(self.bases, importance) if most_pairs else []
        for a, b, statistic in [pair for pair in found if pair[:2] not in taken][:most_pairs]:
            self.pairs.append((a, b))
            groups.append(self.product(a, b, 8 if statistic > _STRONG else _PAIR))
        if joint:
            groups += self._joint_groups(residuals, importance)
        if groups:
            self.smoother.add(groups)
            self.fit("Fitting interactions", _U2)

    def product(self, a: int, b: int, rank: int) -> Product:
        return Product("pair", (a, b), self.bases[a].factor(rank), self.bases[b].factor(rank))

    def _joint_groups(self, residuals: Residuals, importance: Array) -> list[Group]:
        positions, count = self.rows.positions, min(_LANDMARKS, len(self.rows) // 2)
        rng = generator(self._seed, "landmarks")
        self.joint = fit_joint(self.bases, importance, positions, residuals.values, count, rng)
        if self.joint is None:
            return []
        features = self.joint.features(positions)
        self.rows = replace(self.rows, dense=(*self.rows.dense, *features))
        return [Dense(f"joint {g:g}", f.shape[1]) for g, f in zip(GAMMAS, features, strict=True)]

    def _importance(self) -> Array:
        """The spread of each column's term."""
        if not self.bases:
            return np.zeros(0)
        lookup = self.smoother.lookup
        mass = histogram(self.rows.positions, lookup.starts, self.rows.weight[:, None])
        mass /= self.rows.weight.sum()
        first, second = (
            np.add.reduceat(mass * lookup.values**power, lookup.starts[:-1]) for power in (1, 2)
        )
        return np.sqrt(np.maximum(second - np.square(first), 0).mean(axis=1))

    def settle_joint(self) -> None:
        """Fix the joint term as it stands, as an offset to the rows' scores."""
        if self.joint is None:
            return
        count = len(self.joint.gammas)
        slopes = self.smoother.lookup.slopes[-count:]
        offset = sum(
            part @ w.astype(np.float32)
            for part, w in zip(self.rows.dense[-count:], slopes, strict=True)
        )
        self.joint.maps = [matrix @ w for matrix, w in zip(self.joint.maps, slopes, strict=True)]
        self.rows = replace(self.rows, dense=self.rows.dense[:-count], offset=offset)
        self.smoother.keep(len(self.smoother.design.groups) - count)
