"""The whole fit of the self-tuning model.

The model is grown on a sample, which for most tables is all the rows. If there are more, they are
coded once, chunk by chunk, and a few passes of histograms refine the weights on all of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from graphlearn.additive._base import Training, importances
from graphlearn.additive._coder import Cells, Coded, Coder, Cross, fit_coder
from graphlearn.additive._doubt import fit_doubts, standard_errors
from graphlearn.additive._growth import Growth
from graphlearn.additive._joint import Joint
from graphlearn.additive._predictor import Predictor, Slots
from graphlearn.additive._scale_basis import ScaleBasis
from graphlearn.additive._star import Term, unused_name
from graphlearn.additive._targets import Targets
from graphlearn.core import Array, generator, subsample
from graphlearn.features import warn_of_empty
from graphlearn.records import Table
from graphlearn.solvers._design import Dense, Group, Rows
from graphlearn.solvers._lookup import Lookup
from graphlearn.solvers._losses import Logistic, Loss, Multinomial, Squared
from graphlearn.solvers._mixing import fit_mixing

SAMPLE_ROWS = 50_000
_SAMPLE_CELLS = 8_000_000
_CHECK_ROWS = 3000
_REFINING_HESSIAN_ROWS = 24_000
_DECLARED_RANK = 6
_CROSS_FEATURES = 256
_MULTI = "mix"


@dataclass(frozen=True)
class Options:
    """What may be added to the star's own terms, and how objects are made finite."""

    most_pairs: int
    joint: bool
    max_rank: Any
    seed: int


@dataclass(frozen=True)
class Fit:
    """A fitted model, with some training ``cells`` and their leave-one-out ``residuals``.

    ``optimism`` is how much nearer the model itself comes to each of those targets.
    """

    predictor: Predictor
    terms: list[Term]
    importances: Array
    cells: Cells
    target: Array
    optimism: Array


@dataclass(frozen=True)
class _Response:
    """Targets as a matrix, and weights that average 1. A number is (y − ``centre``) / ``unit``."""

    targets: Targets
    centre: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, targets: Targets, table: Table) -> "_Response":
        if targets.classes is not None:
            return cls(targets)
        apart = targets.read(table) - targets.mean[0]
        size = np.abs(apart).max()
        unit = size * np.sqrt(np.average(np.square(apart / (size or 1)), weights=table.weight))
        return cls(targets, float(targets.mean[0]), float(unit) or 1.0)

    def matrix(self, table: Table) -> Array:
        values, classes = self.targets.read(table)[:, None], self.targets.classes
        if classes is None:
            return (values - self.centre) / self.unit
        wanted = np.arange(len(classes)) if len(classes) > 2 else 1
        return (values == wanted).astype(np.float32)

    def weight(self, table: Table) -> Array:
        if table.weight is None:
            return np.ones(len(table))
        return table.weight * (self.targets.rows / self.targets.weight)

    @property
    def prior(self) -> Array:
        """The classes' shares, of which none is quite zero."""
        shares = np.maximum(self.targets.mean, 0.01 / self.targets.rows)
        return shares / shares.sum()

    def start(self) -> tuple[Loss, Array]:
        """The loss to grow the model under, and the best score without features."""
        count = 0 if self.targets.classes is None else len(self.targets.classes)
        if count == 2:
            return Logistic(), np.diff(np.log(self.prior))
        if count > 2 and _MULTI == "soft":
            return Multinomial(), np.log(self.prior)
        return Squared(), self.targets.mean if count > 2 else np.zeros(1)


def fit_additive(training: Training, options: Options) -> Fit:
    star, seed = training.star, options.seed
    size = int(np.clip(_SAMPLE_CELLS // len(star.columns), 8192, SAMPLE_ROWS))
    table, count = training.chunks.sample(star.columns, size, seed)
    sampled = len(table) < count
    response = _Response.of(training.targets, table := _weighted(table))
    if table.weight is not None:
        table = replace(table, weight=table.weight / table.weight.mean())
    leaves = star.resolve(table)
    warn_of_empty(leaves)

    target = response.matrix(table)
    auto = options.max_rank == "auto"
    rank = (64 if sampled else int(np.clip(len(table) // 8, 64, 256))) if auto else options.max_rank
    coder, cells = fit_coder(leaves, table, target, max_rank=rank, sampled=sampled, seed=seed)
    bases = [
        ScaleBasis(q, scale, leaves[scale.leaf].kernel, None if auto else rank)
        for q, scale in enumerate(coder.scales)
    ]
    terms = star.terms
    slots, pairs = _declare(coder, bases, terms)
    weight = np.ones(len(table)) if table.weight is None else table.weight
    rows = _rows(coder.complete(cells), target, weight)

    growth = Growth(bases, coder.starts, rows, *response.start(), seed)
    kinds = ["object"] * len(coder.objects) + ["pair"] * len(coder.crosses)
    declared: list[Group] = [Dense(k, d.shape[1]) for k, d in zip(kinds, rows.dense, strict=True)]
    declared += [growth.product(a, b, _DECLARED_RANK) for a, b in pairs]
    growth.start(np.count_nonzero(cells.positions < 0, axis=0), declared)
    growth.enrich(options.most_pairs, joint=options.joint, taken=pairs)
    _name_terms(growth, coder, terms, slots, star.target)

    checked = subsample(len(rows), _CHECK_ROWS, generator(seed, "checks"))
    smoother = growth.smoother
    leverage = np.zeros(len(checked))
    if smoother.loss.quadratic:
        leverage = smoother.leverage(growth.rows.take(checked))
    residual = target[checked] - growth.rows.take(checked).scores(smoother.lookup)
    optimism = residual * (leverage / (1 - leverage))[:, None]
    matrix, shift = np.eye(target.shape[1]) * response.unit, np.full(1, response.centre)
    if target.shape[1] > 1 and smoother.loss.quadratic:
        held_out = target[checked] - residual - optimism
        matrix, shift = fit_mixing(held_out, target[checked], weight[checked], response.prior)
        if _MULTI == "both":
            smoother.weights = smoother.weights @ matrix
            smoother.weights[0] += shift
            gain = np.square(matrix).sum() / len(matrix)
            smoother.penalties /= gain
            smoother.levels = {k: v / gain for k, v in smoother.levels.items()}
            smoother.loss, smoother.noise = Multinomial(), 1.0
            matrix, shift = np.eye(target.shape[1]), 0 * shift
            growth.fit("x", _UM, refresh=[2])
    errors = standard_errors(smoother, bases)
    growth.settle_joint()
    if sampled:
        _refine(growth, training, coder, response)
        errors = standard_errors(smoother, bases)
        optimism *= len(table) / count

    lookup, joint = _transformed(smoother.lookup, growth.joint, matrix, shift)
    gain = np.sqrt(np.square(matrix).sum() / len(matrix))
    centres = np.zeros((len(terms), target.shape[1]))
    predictor = Predictor(
        coder, lookup, joint, slots, centres, training.targets.mean, 0.0, [e * gain for e in errors]
    )
    cells = cells.take(checked)
    strengths = _summarise(predictor, terms, cells, weight[checked], training.targets)
    observed = target[checked] * response.unit + response.centre
    return Fit(predictor, terms, strengths, cells, observed, optimism * response.unit)


_UM = 2


def _weighted(table: Table) -> Table:
    """The rows that count."""
    if table.weight is None or table.weight.all():
        return table
    if not table.weight.any():
        raise ValueError("sample_weight is zero in nearly every row. Leave those rows out.")
    return table.take(np.flatnonzero(table.weight))


def _rows(coded: Coded, target: Array, weight: Array) -> Rows:
    return Rows(coded.positions, tuple(d.astype(np.float32) for d in coded.dense), target, weight)


def _declare(
    coder: Coder, bases: Sequence[ScaleBasis], terms: Sequence[Term]
) -> tuple[Slots, list[tuple[int, int]]]:
    """Sort the declared interactions into pairs of scales, and crosses that the coder gains."""
    scales = {scale.leaf: q for q, scale in enumerate(coder.scales)}
    objects = {part.leaf: k for k, part in enumerate(coder.objects)}
    slots, pairs = Slots(list(scales), [], list(objects)), []
    for index, term in enumerate(terms):
        columns = sorted(scales[leaf] for leaf in term.members if leaf in scales)
        others = [objects[leaf] for leaf in term.members if leaf in objects]
        widths = [bases[q].size - 1 for q in columns]
        widths += [coder.objects[k].encoder.width for k in others]
        if len(term.members) < 2 or len(widths) < len(term.members) or not all(widths):
            continue
        if len(columns) == 2 and not others:
            pairs.append((columns[0], columns[1]))
            slots.surfaces.append(index)
        else:
            rank = int(_CROSS_FEATURES ** (1 / len(widths)) + 1e-9)
            coder.crosses.append(
                Cross(columns, [bases[q].factor(rank) for q in columns], others, rank)
            )
            slots.slopes.append(index)
    return slots, pairs


def _name_terms(growth: Growth, coder: Coder, terms: list[Term], slots: Slots, target: Any) -> None:
    """Append the terms that the growth found."""

    def append(columns: Sequence[int], name: str | None = None) -> None:
        members = tuple(coder.scales[q].leaf for q in columns)
        name = name or "*".join(str(coder.leaves[leaf].name) for leaf in members)
        terms.append(Term(unused_name(name, [target, *(term.name for term in terms)]), members))

    for pair in growth.pairs:
        slots.surfaces.append(len(terms))
        append(pair)
    if growth.joint is not None:
        append(growth.joint.columns, "joint")


def _code_chunk(coder: Coder, joint: Joint | None, response: _Response, table: Table) -> Rows:
    rows = _rows(coder.complete(coder.read(table)), response.matrix(table), response.weight(table))
    return rows if joint is None else replace(rows, offset=joint.scores(rows.positions, np.float32))


def _refine(growth: Growth, training: Training, coder: Coder, response: _Response) -> None:
    """Refit all but the joint term to all the rows."""
    coded = training.chunks.map(partial(_code_chunk, coder, growth.joint, response), keep=True)
    count = training.targets.rows
    growth.smoother.fit(
        coded.total,
        growth.rows,
        count,
        updates=2,
        refresh=(),
        hessian_rows=_REFINING_HESSIAN_ROWS,
        tolerance=2e-5 * count,
        most_steps=16,
        task="Refining on all records",
    )


def _transformed(
    lookup: Lookup, joint: Joint | None, matrix: Array, shift: Array
) -> tuple[Lookup, Joint | None]:
    """The model whose scores are the old ones times ``matrix``, plus ``shift``."""
    surfaces = [replace(s, right=np.ascontiguousarray(matrix.T @ s.right)) for s in lookup.surfaces]
    slopes = [part @ matrix for part in lookup.slopes]
    intercept = lookup.intercept @ matrix + shift
    lookup = Lookup(intercept, lookup.starts, lookup.values @ matrix, surfaces, slopes)
    return lookup, joint and replace(joint, maps=[part @ matrix for part in joint.maps])


def _summarise(
    predictor: Predictor, terms: Sequence[Term], cells: Cells, weight: Array, targets: Targets
) -> Array:
    """Centre the terms, learn what gaps leave unknown, and return the importances."""
    few = slice(0, None, -(-len(weight) * predictor.centres.size // 2**22))
    cells, weight = cells.take(np.arange(len(weight))[few]), weight[few]
    parts = predictor.raw_contributions(predictor.coder.complete(cells))
    strengths = importances(parts, weight)
    predictor.centres = np.average(parts, axis=0, weights=weight)
    if targets.classes is None:
        # The terms share what is left, so that the intercept is exactly the training mean.
        excess = predictor.intercept - targets.mean
        predictor.centres -= excess * (strengths / (strengths.sum() or np.inf))[:, None]
    fit_doubts(predictor, terms, strengths)
    variance = predictor.coder.complete(cells).variance
    predictor.typical_variance = float(np.average(variance, weights=weight))
    return strengths
