"""Records beyond the sample, which a network keeps if a class has sparse features.

Predictions from a text keep improving long past the sample's size, and a ridge regression on sparse
features takes linear time, so it can use all the records. They are kept as they came, and get their
features when a target is first predicted.
"""

import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from graphlearn.core import Array, cached, stored
from graphlearn.features import Encoder, blaming
from graphlearn.kernels import Kernel
from graphlearn.kernels.protocol import FeatureKernel, fit_kernel, has_features, is_users, prepare
from graphlearn.learners import ColumnInputs, Response
from graphlearn.learners.objects import (
    MOST_ENTRIES,
    ObjectRidge,
    row_entries,
    whole_kernel,
)
from graphlearn.networks.beliefs._belief import Evidence
from graphlearn.networks.beliefs._cache import Cache
from graphlearn.networks.beliefs._training_set import Estimate, TrainingSet
from graphlearn.networks.beliefs._whole_kernels import is_lossy, neighbours_of, no_estimate
from graphlearn.networks.encoding import SAMPLE_FLOOR, PreparedRecords
from graphlearn.records import Chunks, Column, Table, find_copies, matched_rows

# The kinds of target whose base learners use them.
_TARGET_KINDS = ("label", "number")


@cached
class SetCosine(FeatureKernel):
    """|A ∩ B| / √(|A| |B|), for the sets behind a ``kernel`` of overlaps such as Tanimoto's.

    Unlike that kernel, it has sparse features: one for each of the sorted ``members``.
    """

    def __init__(self, kernel: Kernel, members: Array) -> None:
        self.kernel, self.members = kernel, members

    def transform(self, objects: Any) -> Any:
        rows = prepare(self.kernel, objects)
        places = np.searchsorted(self.members, rows.indices).clip(max=len(self.members) - 1)
        values = rows.data / np.sqrt(np.repeat(sizes := np.diff(rows.indptr), sizes))
        entries = values * (self.members[places] == rows.indices), places, rows.indptr
        return scipy.sparse.csr_array(entries, (rows.shape[0], len(self.members)))


def _is_sparse(encoder: Encoder, column: Column) -> bool:
    """Whether a class's kernel prepares its objects as sparse rows.

    A user's kernel never counts, as a model file could not hold a second fit of it.
    """
    if not encoder.width or is_users(encoder.source.kernel):
        return False
    objects, _ = encoder.distinct(column.take(np.flatnonzero(column.observed)[:1]))
    return bool(scipy.sparse.issparse(prepare(encoder.source.kernel, objects)))


def _entries(encoder: Encoder, column: Column) -> float:
    """About how many numbers a class adds to a record."""
    if not _is_sparse(encoder, column):
        return encoder.width + int(np.prod(column.values.shape[1:]))
    entries = row_entries(encoder.source.kernel, encoder.distinct(column)[0])
    return 1 + entries * float(column.observed.mean())


def _refitted(encoder: Encoder, column: Column) -> Encoder:
    """A sparse class's encoder, refitted on a whole column; any other class's as it is."""
    if not _is_sparse(encoder, column):
        return encoder
    source, kernel = encoder.source, encoder.source.kernel
    with blaming(source):
        if source.kind != "label":
            fit_kernel(kernel := copy.deepcopy(kernel), column.objects(), None)
        if not has_features(kernel):
            kernel = SetCosine(kernel, np.unique(prepare(kernel, column.distinct()[0]).indices))
    return whole_kernel(source, kernel)


@stored("kept-records")
@dataclass
class KeptRecords:
    """All the training records, or a random part of them if they have too many entries.

    Attributes
    ----------
    columns : list of Column
        One for each class.
    sparse : list of int
        The classes that they were kept for.
    """

    columns: list[Column]
    sparse: list[int]
    cache: Cache = field(default_factory=Cache, init=False, repr=False, compare=False)

    @classmethod
    def of(cls, prepared: PreparedRecords, chunks: Chunks, seed: int) -> "KeptRecords | None":
        """None, unless a label or a number has a neighbour that would gain by them."""
        schema, sample = prepared.schema, prepared.sample
        if prepared.n <= len(prepared.table):
            return None
        encoders = schema.encoders
        sparse = [
            index
            for index, encoder in enumerate(encoders)
            if is_lossy(encoder)
            and _is_sparse(encoder, sample[index])
            and any(encoders[c].source.kind in _TARGET_KINDS for c in neighbours_of(schema, index))
        ]
        if not sparse:
            return None
        # Half is for the records themselves, and half for their features: a million short texts.
        most = int(MOST_ENTRIES / 2 / sum(map(_entries, encoders, sample)))
        if most <= len(prepared.table):
            return None
        table, _ = chunks.sample(schema.columns, most, seed, floor=SAMPLE_FLOOR)
        return cls([encoder.source.read(table).owned() for encoder in encoders], sparse)

    def can_improve(self, training: TrainingSet) -> bool:
        """Whether they hold the target more often than the sample, and the outputs fit."""
        held = self.columns[training.target].observed.sum()
        is_number = training.schema.encoders[training.target].source.kind == "number"
        fits = 2 * held * training.outputs.shape[1] <= MOST_ENTRIES
        return bool(
            held > len(training.rows) and fits and (is_number or training.levels is not None)
        )

    def learn(self, training: TrainingSet, ridge: ObjectRidge, weight: float) -> Estimate:
        """As `TrainingSet.learn`, on these records and the sparse features of the same classes."""
        rows = np.flatnonzero(self.columns[training.target].observed)
        columns = [column.take(rows) for column in self.columns]
        encoders = {
            c: self.cache.get(
                f"class {c}", partial(_refitted, training.schema.encoders[c], self.columns[c])
            )
            for c in ridge.shares or ()
        }
        inputs = ColumnInputs(columns, np.column_stack([column.observed for column in columns]))
        groups, asked = _groups(training, columns)
        outputs = _outputs(training, columns[training.target])
        response = Response(outputs, np.ones(len(rows)), groups, validation=np.isin(groups, asked))
        fit = replace(ridge, encoders=encoders).fit(inputs, response, training.rng)
        if fit is None:
            return no_estimate(training, weight)
        # Any kept record stands for its group. A group with none gets -1: no fit has seen it.
        member = np.full(max(groups.max(), asked.max()) + 1, -1)
        member[groups] = np.arange(len(groups))
        answers, start = [], 0
        for batch, belief in training.held_out.folds:
            places = member[asked[start : (start := start + len(batch))]]
            answers.append(fit.held_out(Evidence(batch, belief), places))
        return Estimate(fit.predictor, np.concatenate(answers), weight)


def _outputs(training: TrainingSet, column: Column) -> Array:
    """What the training set's outputs would be for a column of the target without gaps."""
    if training.levels is None:
        values = training.sample.columns[training.target].values[training.rows]
        order = np.argsort(values)
        return np.interp(column.values, values[order], training.outputs[order, 0])[:, None]
    domain = training.schema.domains[training.target]
    indicators = column.index_in(domain.levels)[:, None] == np.arange(len(domain.levels))
    return np.asarray(indicators - domain.level_counts / domain.level_counts.sum())


def _groups(training: TrainingSet, columns: list[Column]) -> tuple[Array, Array]:
    """The validation group of each kept record in ``columns``, and of each validation row.

    Records share a group if they have the same row id, are copies, or are of a subject that is held
    out whole. The partitions of a frame repeat each other's row ids, which only makes groups
    larger.
    """
    sample, n = training.sample.take(training.held_out.rows).columns, len(columns[0])
    ids = np.append(columns[training.target].rows, sample[training.target].rows)
    names = tuple(range(len(columns)))
    kept = Table(names, range(n), columns.__getitem__)
    # A shuffled frame numbers its rows anew in each pass, so a record is found by its cells.
    found = matched_rows(Table(names, range(len(ids) - n), sample.__getitem__), kept)
    ids[n:][found >= 0] = ids[found[found >= 0]]
    if (subjects := training.subjects) is not None:
        new = training.sample.columns[subjects.index].take(subjects.is_new).distinct()[0]
        subject = np.concatenate([each[subjects.index].index_in(new) for each in (columns, sample)])
        ids = np.where(subject >= 0, -1 - subject, ids)
    codes = np.unique(ids, return_inverse=True)[1]
    if (copies := find_copies(kept, names)) is not None:
        links = np.ones(n), (codes[:n], codes[copies.groups])
        codes = connected_components(scipy.sparse.coo_array(links, (len(ids),) * 2))[1][codes]
    return codes[:n], codes[n:]
