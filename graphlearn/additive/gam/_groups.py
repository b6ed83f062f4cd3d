"""Rows that are not independent: finding their groups, and what they cost in information.

The rows of a group have like residuals and, in some columns, like values. The variance of a slope
is then larger than for independent rows by Moulton's factor, 1 + (D − 1)ρ. D is the design effect
of the residuals' mean, and ρ is the feature's correlation within groups. So a patient's age counts
once, whereas a measurement that changes at each visit counts at each.

Each group of features has its penalty, its posterior variance and its test's threshold multiplied
by its own factor. Rows are not reweighted, since that would shift the base rate. A level that one
group alone holds is dropped.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from graphlearn.additive.gam.columns._encoder import EncodedCells
from graphlearn.additive.gam.columns._tables import ColumnBasis
from graphlearn.core import Array, generator
from graphlearn.relations import ObjectClass
from graphlearn.relations.leaks import Leaks, find_leaks, is_named_as_id
from graphlearn.solvers.smoothing import Dense, Group, Tabulated, TrainingRows, interpolate

# Equal rows are copies if they are this share of all, and this many times what chance would give.
_LEAST_COPIES, _OVER_CHANCE = 0.2, 10
# A table of fewer distinct rows is a list of cases, which are meant to be learned by heart.
_FEWEST_DISTINCT = 50
# Within a subject, a constant changes less than this share of the times that it does between two.
_SLIPS = 0.05
# Steps are even if their mean is under this many times the least.
_EVEN_STEPS = 1.25
# The random contrasts of a label's levels, or the leading features, that stand for a leaf.
_PROBES = 8


@dataclass
class DesignEffect:
    """By how much groups inflate the variance of each feature's slope.

    Attributes
    ----------
    members : (groups, rows) sparse
    alike : (grids,)
        Each column's ρ.
    of_mean : float
        D, which `measure` sets.
    """

    members: scipy.sparse.csr_array
    alike: Array
    of_mean: float = 1.0

    @classmethod
    def of(cls, groups: Array, bases: Sequence[ColumnBasis], positions: Array) -> "DesignEffect":
        entries = (np.ones(len(groups)), (groups, np.arange(len(groups))))
        effect = cls(scipy.sparse.csr_array(entries), np.zeros(len(bases)))
        for q, basis in enumerate(bases):
            table = basis.coordinates()[0] if basis.size > 1 else np.zeros((basis.grid.states, 1))
            if basis.grid.is_label:
                contrasts = generator(0, "contrasts").standard_normal((basis.size, _PROBES))
                table = basis.extended(contrasts)
            effect.alike[q] = effect.correlation(interpolate(table, positions[:, q]))
        return effect

    def correlation(self, features: Array) -> float:
        """ρ, pooled over some features."""
        centred = features[:, :_PROBES] - features[:, :_PROBES].mean(axis=0)
        sizes, squares = np.diff(self.members.indptr), np.sum(np.square(centred))
        shared = np.sum(np.square(self.members @ centred)) - squares
        whole = np.sum(sizes * (sizes - 1)) * squares / len(centred)
        return float(np.clip(shared / (whole or 1.0), 0, 1))

    def measure(self, residual: Array) -> None:
        """Set D from weighted residuals."""
        total = np.sum(np.square(self.members @ residual))
        self.of_mean = max(float(total / (np.sum(np.square(residual)) or 1.0)), 1.0)

    def factor(self, alike: Array | float) -> Array:
        return np.asarray(1 + (self.of_mean - 1) * alike)

    def factors(self, groups: Sequence[Group], rows: TrainingRows) -> Array:
        """The factor of each group of features."""
        dense, alike = iter(rows.dense), []
        for group in groups:
            if isinstance(group, Dense):
                alike.append(self.correlation(next(dense)))
            else:
                columns = [group.column] if isinstance(group, Tabulated) else list(group.columns)
                alike.append(float(self.alike[columns].prod()))
        return self.factor(np.array(alike))


def find_groups(
    cells: EncodedCells,
    leaves: Sequence[ObjectClass],
    bases: Sequence[ColumnBasis],
    target: Array,
    labels: bool,
    records: int,
) -> tuple[Array | None, Leaks]:
    """A code for each row's group, or None if rows are independent; and any leaks.

    Groups that were not given are copies of a row, or the rows that share a number which marks
    their subject, such as an exact age at entry. A label may be meant to be learned by heart.
    """
    table, given = cells.table, cells.table.groups
    values = target.argmax(axis=1) if target.shape[1] > 1 else target[:, 0]
    firsts, groups = _distinct_rows(cells, values)
    records = max(records * len(firsts) // len(table), 1)
    leaks = find_leaks(
        table.take(firsts), table.names, values[firsts], labels=labels, records=records
    )
    numbers = {leaf.columns[0] for leaf in leaves if leaf.kind == "number"}
    if given is not None:
        groups = given
    elif subjects := [n for n in leaks.ids if n in numbers and _marks_subjects(cells, n, values)]:
        marker, leaks = table[subjects[0]], replace(leaks, ids=subjects, taken_as_groups=True)
        groups = np.where(marker.observed, marker.distinct()[1], -1 - groups)
    elif not _are_copies(np.bincount(groups), bases, bool(cells.features)):
        return None, leaks
    distinct, codes = np.unique(groups, return_inverse=True)
    return codes if len(distinct) < len(codes) else None, leaks


def _marks_subjects(cells: EncodedCells, name: Hashable, target: Array) -> bool:
    """Whether a number's equal values repeat one outcome, and are no dates or codes with effects.

    Values that count up in even steps are codes, unless they are named as ids. Any other whole
    number could be one, unless another column is constant beside it too.
    """
    table, column = cells.table, cells.table[name]
    if column.dtype not in ("int", "float"):
        return False
    rows = np.flatnonzero(column.observed)
    rows = rows[np.argsort(column.values[rows], kind="stable")]
    steps = np.diff(column.values[rows])
    equal = steps == 0
    if steps[~equal].mean() < _EVEN_STEPS * steps[~equal].min() and not is_named_as_id(name):
        return False

    def is_constant(values: Array) -> bool:
        changes = values[rows][1:] != values[rows][:-1]
        return bool(changes[equal].mean() < _SLIPS * changes[~equal].mean())

    others = (table[other] for other in table.names if other != name)
    return is_constant(target) and bool(
        (column.values[rows] % 1).any()
        or any(is_constant(other.distinct()[1]) for other in others if not other.is_vectors)
    )


def _distinct_rows(cells: EncodedCells, values: Array) -> tuple[Array, Array]:
    """The first of each set of equal rows, and each row's set."""
    keys = np.zeros(len(values))
    for index, part in enumerate([values[:, None], cells.positions, *cells.features]):
        # Unlike a matrix product, this rounds equal rows alike.
        keys += np.einsum("ij,j->i", part, generator(0, "keys", index).random(part.shape[1]))
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _are_copies(sizes: Array, bases: Sequence[ColumnBasis], has_objects: bool) -> bool:
    rows = int(sizes.sum())
    chance = np.prod([np.sum(np.square(basis.grid.share)) for basis in bases]) * (not has_objects)
    return bool(
        _FEWEST_DISTINCT <= len(sizes) <= (1 - _LEAST_COPIES) * rows
        and np.sum(sizes > 1) >= _LEAST_COPIES * len(sizes)
        and np.sum(sizes * (sizes - 1)) >= _OVER_CHANCE * chance * rows**2
    )
