"""Rows that are not independent: finding their groups, and what they cost in information.

The rows of a group have like residuals and, in some columns, like values. The variance of a slope
is then larger than for independent rows by Moulton's factor, 1 + (D − 1)ρ. D is the design effect
of the residuals' mean, and ρ is the feature's correlation within groups. So a patient's age counts
once, whereas a measurement that changes at each visit counts at each.

Each group of features has its penalty, its posterior variance and its test's threshold multiplied
by its own factor. Rows are not reweighted, since that would shift the base rate. A level that one
group alone holds is dropped.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse

from graphlearn.additive._base import TrainingData
from graphlearn.additive.gam.columns._tables import ColumnBasis
from graphlearn.core import Array, generator, warn
from graphlearn.records import Column, Table, as_column
from graphlearn.relations import ObjectClass, group_rows, is_named_as_id
from graphlearn.relations.leaks import warn_of_leak
from graphlearn.solvers.smoothing import Dense, Group, Tabulated, TrainingRows, interpolate

# Within a subject, a constant's rank changes by less than this share of what it does between two.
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


def groups_of(training: TrainingData, table: Table, leaves: Sequence[ObjectClass]) -> Array | None:
    """A code for the group of each row of the sample, or None if rows are independent.

    Groups that were not given are copies of a row, or the rows that share a number which marks
    their subject, such as an exact age at entry. A label that marks them needs none: its term is a
    random effect, which takes in what a subject's rows share.
    """
    assert table.y is not None
    warn_of_leak(table, table.names, table.y, labels=training.targets.classes is not None)
    if table.groups is not None:
        return group_rows(table, (), as_column(table.groups, "groups"))
    subjects = training.subjects_in(table, leaves)
    column = subjects.given(table)[0] if subjects and subjects.kind == "number" else None
    if column is None or not _marks_subjects(table, column):
        return group_rows(table, table.names, None)
    warn(
        f"rows with the same {column.name!r} nearly always have the same target, as the visits of "
        "one patient do, and were taken as one subject. If you can, pass their ids as groups. "
        "To learn the column's values by heart instead, declare them as labels "
        "(kind='label' in Python)."
    )
    return group_rows(table, table.names, column)


def _marks_subjects(table: Table, column: Column) -> bool:
    """Whether a number's equal values repeat one outcome, and are no dates or codes with effects.

    Values that count up in even steps are codes, unless they are named as ids. Any other whole
    number could be one, unless another column is constant beside it too.
    """
    if column.dtype not in ("int", "float") or table.y is None:
        return False
    rows = np.flatnonzero(column.observed)
    rows = rows[np.argsort(column.values[rows], kind="stable")]
    steps = np.diff(column.values[rows])
    equal = steps == 0
    if steps[~equal].mean() < _EVEN_STEPS * steps[~equal].min() and not is_named_as_id(column):
        return False

    def is_constant(other: Column) -> bool:
        changes = np.abs(np.diff(other.distinct()[1][rows]))
        return bool(changes[equal].mean() < _SLIPS * changes[~equal].mean())

    others = (table[other] for other in table.names if other != column.name)
    return is_constant(table.y) and bool(
        (column.values[rows] % 1).any() or any(map(is_constant, others))
    )
