"""Any records as the plain matrix that a baseline needs, learned from a fold's training rows."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse
from sklearn.base import clone

from graphlearn.core import Array, deal, generator
from graphlearn.evaluation._folds import Fold
from graphlearn.evaluation._task import Task
from graphlearn.features import Encoder, fit_encoder
from graphlearn.kernels import Subsequence
from graphlearn.kernels.protocol import prepare
from graphlearn.records import Column
from graphlearn.relations import ObjectClass

# scikit-learn's boosting takes 255 categories, and one stands for all the rare levels.
_LEVELS = 254
_FEW_LEVELS = 10
_INNER_FOLDS = 5
_COMPONENTS = 32
_PARTS = 256
_KERNEL_ROWS = 20_000


@dataclass
class InputBlock:
    """A class's columns, NaN where it is missing: numbers, or the codes of so many ``levels``.

    The first ``smooth`` columns suit a linear model or a distance, and those of an object are
    ``scaled`` against each other already. A label of many levels also keeps the ``codes`` of all.
    """

    values: Array
    smooth: int
    levels: int = 0
    scaled: bool = False
    codes: Array | None = None


@dataclass
class BaselineInputs:
    """Blocks whose first ``n`` rows are for training, and the rest for the test.

    ``parts`` deals the training rows into inner folds, which keep each group whole, and
    ``weight`` weighs them.
    """

    blocks: list[InputBlock]
    n: int
    rows: int
    parts: Array
    weight: Array

    def for_trees(self, outputs: Array) -> tuple[Array, Array]:
        """The columns that vary in training, and which of them are categories.

        Trees ignore a category of few rows, so many levels also enter by their mean ``outputs``.
        """
        blocks = self.blocks + [
            InputBlock(_level_means(block.codes, output, self.parts)[:, None], 1)
            for block in self.blocks
            if block.codes is not None
            for output in outputs.T
        ]
        values = np.hstack([np.zeros((self.rows, 0)), *(block.values for block in blocks)])
        coded = np.array([b.levels > 0 for b in blocks for _ in b.values.T], dtype=bool)
        train = values[: self.n]
        gaps = np.isnan(train)
        varies = np.fmax.reduce(train) > np.fmin.reduce(train)
        varies |= gaps.any(axis=0) & ~gaps.all(axis=0)
        if not varies.any():
            return np.zeros((self.rows, 1)), np.zeros(1, dtype=bool)
        return values[:, varies], coded[varies]

    def for_lines(self, *, balanced: bool = False) -> Array:
        """Standardised, with gaps at the mean: marked as well or, if ``balanced``, with each class
        given the same total variance."""
        parts: list[Array] = [np.zeros((self.rows, 1))]
        for block in self.blocks:
            values = block.values[:, : block.smooth]
            gaps = np.asarray(np.isnan(values).all(axis=1, keepdims=True))
            if block.levels:
                values = np.where(gaps, np.nan, values == np.arange(block.levels))
            values = values[:, ~np.isnan(values[: self.n]).all(axis=0)]
            train = values[: self.n]
            if not values.size:
                continue
            if not block.levels and not block.scaled:
                values = values.clip(*np.nanquantile(train, [0.005, 0.995], axis=0))
                train = values[: self.n]
                varies = np.nanmax(train, axis=0) > np.nanmin(train, axis=0)
                values = values / np.where(varies, np.nanstd(train, axis=0), np.inf)
            values = np.nan_to_num(values - np.nanmean(values[: self.n], axis=0))
            if balanced or block.scaled:
                size = np.sqrt(values[: self.n][~gaps[: self.n, 0]].var(axis=0).sum())
                values = values * (1 if balanced else 2) / (size or 1)
            parts += [values] if balanced or not gaps[: self.n].any() else [values, gaps]
        return np.hstack(parts)


def design(task: Task, fold: Fold, seed: int) -> BaselineInputs:
    table, n = task.table.take(np.append(fold.labelled, fold.test)), len(fold.labelled)
    blocks = [_block(source, source.read(table), n, seed) for source in task.inputs]
    units = np.arange(n)
    if task.groups is not None and np.ptp(task.groups[fold.labelled]):
        units = task.groups[fold.labelled]
    parts = deal(units, _INNER_FOLDS, generator(seed, "inner folds"))
    kept = [block for block in blocks if block is not None]
    return BaselineInputs(kept, n, len(table), parts, task.weight_of(fold.labelled))


def _block(source: ObjectClass, column: Column, n: int, seed: int) -> InputBlock | None:
    if not column.observed[:n].any():
        return None
    if column.codes is None and (source.kind != "label" or len(column.distinct()[0]) <= 2):
        values = column.values.reshape(len(column), -1)
        return InputBlock(values, values.shape[1])
    if source.order is not None:
        places = column.index_in(source.order)
        return InputBlock(np.where(places < 0, np.nan, places)[:, None], 1)
    if source.kind == "label":
        return _of_levels(column, n)
    encoder = fit_object_features(source, column.take(slice(n)), _COMPONENTS, seed)
    features, held = encoder.encode(column)
    values = np.hstack([features, _common_parts(encoder, column, n)])
    return InputBlock(np.where(held[:, None], values, np.nan), features.shape[1], scaled=True)


def _of_levels(column: Column, n: int) -> InputBlock | None:
    """The commonest levels by their rank, and one code for all the others.

    None if every level of the fold is new, as a group's is: all would pass for rare ones.
    """
    levels, codes = column.distinct()
    counts = np.bincount(codes[:n] + 1, minlength=len(levels) + 1)[1:]
    if not np.append(counts, 0)[codes[n:]].any():
        return None
    kept = min(_LEVELS, int(np.sum(counts > 1)))
    rank = np.argsort(np.argsort(-counts, kind="stable")).clip(max=kept)
    many = codes if kept > _FEW_LEVELS else None
    return InputBlock(np.append(rank, np.nan)[codes][:, None], 1, levels=kept + 1, codes=many)


def _level_means(codes: Array, output: Array, parts: Array) -> Array:
    """Target encoding: a level's shrunk mean of the centred output, out of fold in training."""
    n, means, centred = len(output), np.zeros(len(codes)), output - output.mean()
    part = np.append(parts, np.full(len(codes) - n, _INNER_FOLDS))
    for held_out in range(_INNER_FOLDS + 1):
        known = part[:n] != held_out
        sums, counts = (
            np.bincount(codes[:n][known] + 1, weights, codes.max() + 2)
            for weights in (centred[known], None)
        )
        means[part == held_out] = (sums / (counts + 3))[codes[part == held_out] + 1]
    return means


def fit_object_features(source: ObjectClass, column: Column, rank: int, seed: int) -> Encoder:
    """The leading components of a class's own kernel, which is left as it was."""
    held = np.flatnonzero(column.observed)
    held = held[:: -(-len(held) // _KERNEL_ROWS)]
    source = replace(source, kernel=clone(source.kernel))
    return fit_encoder(source, column.take(held), max_rank=rank, seed=seed)


def _common_parts(encoder: Encoder, column: Column, n: int) -> Array:
    """The commonest words, grams or fragments, on which trees split better than on components."""
    kernel, (objects, codes) = encoder.source.kernel, encoder.distinct(column)
    sparse = not isinstance(kernel, Subsequence) and scipy.sparse.issparse(
        prepare(kernel, objects[:1])
    )
    if not sparse:
        return np.zeros((len(column), 0))
    # The rows may be far too wide to index by column.
    rows = prepare(kernel, objects)
    parts, holders = np.unique(rows[codes[:n][codes[:n] >= 0]].indices, return_counts=True)
    commonest = np.argsort(-holders, kind="stable")[:_PARTS]
    parts = np.sort(parts[commonest[holders[commonest] >= 5]])
    owners = np.repeat(np.arange(len(objects)), np.diff(rows.indptr))
    kept = np.isin(rows.indices, parts)
    table = np.zeros((len(objects) + 1, len(parts)))
    table[owners[kept], np.searchsorted(parts, rows.indices[kept])] = rows.data[kept]
    return table[codes]
