"""Clustered rows, such as a patient's visits: finding the groups, and their design effect.

Rows of one group have correlated residuals and, in some columns, correlated values. The variance of
a slope is then larger than for independent rows by Moulton's factor, 1 + (D − 1)ρ. D is the design
effect of the mean residual, and ρ is the feature's intraclass correlation. So a patient's age
counts once, whereas a measurement that changes at each visit counts at each.

Each block of features has its penalty, its posterior variance and its test's threshold multiplied
by its own factor. Rows are not reweighted, since that would shift the base rate. A level that
occurs in one group only is dropped.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from graphlearn.additive._base import TrainingData
from graphlearn.additive.gam.columns._tables import ColumnBasis
from graphlearn.additive.gam.smoother import Dense, Group, Tabulated, TrainingRows, interpolate
from graphlearn.core import Array, generator, listing, warn
from graphlearn.records import Column, Table, as_column
from graphlearn.relations import (
    ObjectClass,
    group_rows,
    is_named_as_id,
    is_named_as_subject,
    trait_key,
    way_to_declare,
)

# A column is constant within subjects if its mean change of rank within a subject is under this
# share of that between subjects. It is not zero, to allow for typing errors.
_ERROR_RATE = 0.05
# Sorted values are evenly spaced if the mean step is under this many times the smallest.
_EVEN_STEPS = 1.25
# A leaf's ρ is estimated from this many leading features, or random contrasts of its levels.
_PROBES = 8


@dataclass
class DesignEffect:
    """By how much groups inflate the variance of each feature's slope.

    Attributes
    ----------
    members : (groups, rows) sparse
    alike : (cells, rows) sparse
        The sets of rows within which ρ is taken: the groups, or in a follow-up each group's rows of
        one period. Across periods, a term that changes with time would seem to vary within groups.
    icc : (grids,)
        Each column's ρ.
    of_mean : float
        D, which `measure` sets.
    """

    members: scipy.sparse.csr_array
    alike: scipy.sparse.csr_array
    icc: Array
    of_mean: float = 1.0

    @classmethod
    def of(
        cls, groups: Array, bases: Sequence[ColumnBasis], positions: Array, by_period: bool
    ) -> "DesignEffect":
        """With ``by_period``, the last column is the period of a follow-up."""
        cells = groups * bases[-1].size + positions[:, -1].astype(int) if by_period else groups
        entries = (
            (np.ones(len(codes)), (codes, np.arange(len(codes)))) for codes in (groups, cells)
        )
        members, alike = map(scipy.sparse.csr_array, entries)
        effect = cls(members, alike, np.zeros(len(bases)))
        for q, basis in enumerate(bases):
            table = basis.coordinates()[0] if basis.size > 1 else np.zeros((basis.grid.states, 1))
            if basis.grid.is_label:
                contrasts = generator(0, "contrasts").standard_normal((basis.size, _PROBES))
                table = basis.extended(contrasts)
            effect.icc[q] = effect.correlation(interpolate(table, positions[:, q]))
        return effect

    def correlation(self, features: Array) -> float:
        """The intraclass correlation ρ, pooled over the first few features."""
        centred = features[:, :_PROBES] - features[:, :_PROBES].mean(axis=0)
        sizes, squares = np.diff(self.alike.indptr), np.sum(np.square(centred))
        shared = np.sum(np.square(self.alike @ centred)) - squares
        whole = np.sum(sizes * (sizes - 1)) * squares / len(centred)
        return float(np.clip(shared / (whole or 1.0), 0, 1))

    def measure(self, residual: Array) -> None:
        """Estimate D as Σ_groups (Σ r)² / Σ r², from the weighted residuals r."""
        total = np.sum(np.square(self.members @ residual))
        self.of_mean = max(float(total / (np.sum(np.square(residual)) or 1.0)), 1.0)

    def factor(self, icc: Array | float) -> Array:
        return np.asarray(1 + (self.of_mean - 1) * icc)

    def factors(self, groups: Sequence[Group], rows: TrainingRows) -> Array:
        """The factor of each group of features."""
        dense, icc = iter(rows.dense), []
        for group in groups:
            if isinstance(group, Dense):
                icc.append(self.correlation(next(dense)))
            else:
                columns = [group.column] if isinstance(group, Tabulated) else list(group.columns)
                icc.append(float(self.icc[columns].prod()))
        return self.factor(np.array(icc))


def groups_of(table: Table) -> Array | None:
    """A code for each row: its group's, or else its duplicates'. None if no two rows share one."""
    if table.groups is None:
        return group_rows(table, table.names, None)
    return group_rows(table, (), as_column(table.groups, "groups"))


def with_subject_groups(
    training: TrainingData, table: Table, leaves: Sequence[ObjectClass]
) -> Table:
    """The sample with its subjects as groups, if none were given and no subject's target changes.

    If a subject's target does change, the id's term acts as a random effect, which absorbs the
    correlation.
    """
    subjects = training.subjects_in(table, leaves)
    if subjects is None and (traits := training.traits_in(table)):
        warn(
            f"rows with the same {listing(traits)} nearly always have the same target, as the "
            "visits of one patient do. They were taken as one subject, so the model is for new "
            "ones."
        )
        return replace(table, groups=group_rows(table, table.names, trait_key(table, traits)))
    declared = [leaf.name for leaf in training.star.leaves if leaf.kind == "label"]
    if subjects is None or subjects.name in declared or not _repeats_target(table, subjects):
        return table
    warn(
        f"rows with the same {subjects.name!r} nearly always have the same target, as the visits "
        "of one patient do. They were taken as one subject, so the model is for new ones. To learn "
        "the column's values by heart instead, " + way_to_declare(subjects.name, "label") + "."
    )
    return replace(table, groups=group_rows(table, table.names, subjects.given(table)[0]))


def _repeats_target(table: Table, subjects: ObjectClass) -> bool:
    """Whether the column identifies subjects, and each subject's target is constant.

    A predictor that determines the target looks the same, so the column must also be named like a
    subject's id, or hold unevenly spaced numbers. If those are whole, and so could be codes, some
    other column must be constant within them too.
    """
    column = subjects.given(table)[0]
    values, codes = column.distinct()
    rows = np.flatnonzero(column.observed)
    rows = rows[np.argsort(codes[rows], kind="stable")]
    equal = np.diff(codes[rows]) == 0

    def is_constant(other: Column | None) -> bool:
        assert other is not None
        changes = np.abs(np.diff(other.distinct()[1][rows]))
        return bool(changes[equal].mean() < _ERROR_RATE * changes[~equal].mean())

    if is_named_as_id(column) and is_named_as_subject(column.name):
        return len(table.names) > 1 and is_constant(table.y)
    if subjects.kind != "number" or column.dtype not in ("int", "float"):
        return False
    others = (table[other] for other in table.names if other != column.name)
    return bool(
        np.diff(values).mean() >= _EVEN_STEPS * np.diff(values).min()
        and is_constant(table.y)
        and ((values % 1).any() or any(map(is_constant, others)))
    )
