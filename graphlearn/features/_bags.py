"""A bag of child rows as one vector: the means of its rows' features, and its size."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from graphlearn.core import Array, message_of, stored
from graphlearn.features._encoder import Encoder, fit_encoder
from graphlearn.records import Column, Table
from graphlearn.relations import Node, ObjectClass, check_names, find_ids, names_rows, resolve_class

# The features of all the child columns together, and the fewest that one is cut to.
_FEATURES, _LEAST_RANK = 1024, 16
# The most for a column that is no label, whose features take a decomposition of its kernel.
_MOST_RANK = 128
# A label is the parent's key if it is constant within bags, and tells this share of them apart.
_DISTINCT, _FEWEST_BAGS = 0.9, 10
# A level needs so many rows for a number to have a scale within it, which has so many knots.
_LEVEL_ROWS, _KNOTS = 20, 33
# The means within levels, for all the pairs of a label and a number together.
_MOST_CELLS = 512
# The variance of those means together, where that of one column's features is 1.
_WITHIN = 2.0


@contextmanager
def _in_a_bag() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError("in one of its bags, " + message_of(error)) from error


def _means(owners: Array, codes: Array, shape: tuple[int, int]) -> scipy.sparse.csr_array:
    """The share of each distinct object among each bag's rows that hold one."""
    owners, codes = owners[codes >= 0], codes[codes >= 0]
    return scipy.sparse.csr_array((1 / np.bincount(owners)[owners], (owners, codes)), shape)


@stored("number-by-level")
@dataclass
class NumberByLevel:
    """A number's mean within each level of a label, such as the result of each kind of test.

    Attributes
    ----------
    label, number : int
        Their places among the child columns.
    levels : (levels,)
    quantiles : (levels, knots)
        Each level's own distribution of the number, so that its unit makes no difference.
    weight : float
    """

    label: int
    number: int
    levels: Array
    quantiles: Array
    weight: float = 1.0

    @classmethod
    def fit(cls, label: int, number: int, columns: list[Column], most: int) -> "NumberByLevel":
        """For the ``most`` commonest levels in which the number varies."""
        (levels, codes), values = columns[label].distinct(), columns[number].values
        codes = np.where(columns[number].observed, codes, -1)
        counts = np.bincount(codes + 1, minlength=len(levels) + 1)[1:]
        common = np.argsort(-counts, kind="stable")[:most]
        common = common[counts[common] >= _LEVEL_ROWS]
        found = [np.quantile(values[codes == code], np.linspace(0, 1, _KNOTS)) for code in common]
        quantiles = np.reshape(found, (-1, _KNOTS))
        varies = quantiles[:, 1] < quantiles[:, -2]
        return cls(label, number, levels[common[varies]], quantiles[varies])

    def __call__(self, columns: list[Column], owners: Array, count: int) -> Array:
        codes, values = columns[self.label].index_in(self.levels), columns[self.number].values
        held = np.flatnonzero((codes >= 0) & columns[self.number].observed)
        codes, values, ranks = codes[held], values[held], np.empty(len(held))
        knots = np.linspace(-1, 1, self.quantiles.shape[1])
        for code, quantiles in enumerate(self.quantiles):
            own = values[rows := codes == code]
            # From both sides, so that a value which many rows share takes the middle of its ranks.
            ranks[rows] = np.interp(own, quantiles, knots) - np.interp(
                -own, -quantiles[::-1], knots
            )
        cells, size = owners[held] * len(self.levels) + codes, count * len(self.levels)
        means = np.bincount(cells, ranks, size) / np.bincount(cells, minlength=size).clip(1)
        return self.weight * means.reshape(count, len(self.levels))


@stored("bag-summary")
@dataclass
class BagSummary:
    """From child rows to a vector for each bag.

    Over the rows, each column's features have a total variance of 1, as the logarithm of the size
    has over the bags. The means are not standardised again: a column whose means hardly differ
    between bags then counts for little.

    Attributes
    ----------
    encoders : list of Encoder
        One for each child column that is used.
    by_level : list of NumberByLevel
    size_scale : float
    unused : tuple
        The other child columns of training.
    """

    encoders: list[Encoder]
    by_level: list[NumberByLevel]
    size_scale: float
    unused: tuple[Hashable, ...]

    @property
    def classes(self) -> list[ObjectClass]:
        return [encoder.source for encoder in self.encoders]

    @classmethod
    def fit(cls, table: Table, owners: Array, sizes: Array) -> "BagSummary":
        """From a ``table`` of child rows, the bag of each, and the bags' whole sizes."""
        with _in_a_bag():
            ids = set(find_ids(table, table.names))
            sources = [resolve_class(Node(n, (n,)), table) for n in table.names if n not in ids]
            sources = [s for s in sources if not _is_key(s, table[s.name], owners)]
            fitted = [_encoder(source, table, _FEATURES // len(sources)) for source in sources]
        encoders = [
            replace(encoder, map=encoder.map.scaled(encoder.map.variances.sum() ** -0.5))
            for encoder in fitted
            if encoder.width
        ]
        used = {encoder.source.name: encoder.source for encoder in encoders}
        return cls(
            encoders,
            _by_level(list(used.values()), table, owners, len(sizes)),
            1 / (float(np.log1p(sizes).std().round(9)) or 1.0),
            tuple(name for name in table.names if name not in used),
        )

    def __call__(self, table: Table, owners: Array, sizes: Array) -> Array:
        parts = [self.size_scale * np.log1p(sizes)[:, None]]
        with _in_a_bag():
            check_names([source.name for source in self.classes], table, self.unused)
            columns = [source.read(table) for source in self.classes]
            for encoder, column in zip(self.encoders, columns, strict=True):
                objects, codes = encoder.distinct(column)
                shares = _means(owners, codes, (len(sizes), len(objects)))
                parts.append(shares @ encoder.map(objects))
        return np.hstack([*parts, *(each(columns, owners, len(sizes)) for each in self.by_level)])


def _encoder(source: ObjectClass, table: Table, share: int) -> Encoder:
    rank = max(_LEAST_RANK, share if source.kind == "label" else min(share, _MOST_RANK))
    return fit_encoder(source, source.read(table), max_rank=rank, seed=0)


def _is_key(source: ObjectClass, column: Column, owners: Array) -> bool:
    """Whether a column only names the parent, as it does in the frames of a ``groupby``."""
    column, owners = column.take(column.observed), owners[column.observed]
    (values, codes), starts = column.distinct(), np.diff(owners, prepend=-1) > 0
    if min(starts.sum(), (~starts).sum()) < _FEWEST_BAGS or np.diff(codes)[~starts[1:]].any():
        return False
    if source.kind == "label":
        return bool(len(values) >= _DISTINCT * starts.sum())
    return names_rows(column.take(starts))


def _by_level(
    sources: list[ObjectClass], table: Table, owners: Array, count: int
) -> list[NumberByLevel]:
    labels = [at for at, source in enumerate(sources) if source.kind == "label"]
    numbers = [at for at, source in enumerate(sources) if source.kind == "number"]
    pairs = len(labels) * len(numbers)
    if not pairs or 2 * pairs > _MOST_CELLS:
        return []
    columns, found = [source.read(table) for source in sources], []
    for label, number in ((label, number) for label in labels for number in numbers):
        means = NumberByLevel.fit(label, number, columns, _MOST_CELLS // pairs)
        if variance := float(means(columns, owners, count).var(axis=0).sum()):
            found.append(replace(means, weight=float(np.sqrt(_WITHIN / pairs / variance))))
    return found
