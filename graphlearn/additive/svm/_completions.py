"""The ways to fill each record's missing leaves: the sets U_i of (16) in Pelckmans et al.

Completions multiply with each gap. A record with too many gets a Latin hypercube sample, which
covers each missing leaf's distribution evenly. Equal examples are merged, which for a single leaf
gives the weighted dual (27).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array

MAX_COMPLETIONS = 2_000_000
_AUTO_TOTAL = 200_000
_ALWAYS_LISTED = 20_000


def distinct_rows(columns: Iterable[Array]) -> tuple[Array, Array]:
    """For columns of codes from -1 up: the first row of each kind, and each row's kind."""
    keys: Any = 0
    span = 1
    for column in columns:
        size = int(column.max(initial=0)) + 2
        if span * size >= 2**62:
            keys, span = np.unique(keys, return_inverse=True)[1], len(column)
        keys, span = keys * size + column.astype(np.int64) + 1, span * size
    _, first, kinds = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[kinds]


@dataclass(frozen=True)
class Completions:
    """Distinct completed records: the object of each leaf, ``index[j, leaf]``, and the label.

    Records that are equal, gaps and label included, form one of the ``groups``. ``chances[j, g]``
    is the probability that group g is completed as j.
    """

    index: Array
    labels: Array
    groups: Array
    chances: Any

    def weights(self, record_weight: Array) -> Array:
        """The completions' total weights."""
        return self.chances @ np.bincount(self.groups, record_weight, self.chances.shape[1])


def as_they_are(codes: Array, labels: Array) -> Completions:
    """Each record with its gaps left open."""
    first, groups = distinct_rows([*codes.T, labels])
    return Completions(codes[first], labels[first], groups, scipy.sparse.eye_array(len(first)))


def complete(
    codes: Array,
    ordered: Sequence[bool],
    labels: Array,
    weight: Array,
    most: int | str | None,
    rng: np.random.Generator,
) -> Completions:
    """List each record's completions or, where it has more than ``most``, draw that many.

    ``codes`` is ``(records, leaves)``, with -1 for a gap. The codes of an ``ordered`` leaf rise
    with its values.
    """
    records = as_they_are(codes, labels)
    donors = [
        _donors(column, weight, rising) for column, rising in zip(codes.T, ordered, strict=True)
    ]
    gaps = (records.index < 0) & np.array([len(objects) > 0 for objects, _ in donors])
    sizes = np.log([max(len(objects), 1) for objects, _ in donors])
    every = np.exp(np.minimum(gaps @ sizes, 600)).round()
    counts = _counts(every, np.bincount(records.groups), most)
    owners = np.repeat(np.arange(len(counts)), counts)
    index, chances = records.index[owners], np.ones(len(owners))
    # A listed completion's number within its record spells its objects, digit by digit.
    places = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    listed, number = (counts == every)[owners], places.copy()
    chances[~listed] = 1 / counts[owners[~listed]]
    for q, (objects, shares) in enumerate(donors):
        if not gaps[:, q].any():
            continue
        gap = gaps[owners, q]
        number[gap & listed], digits = np.divmod(number[gap & listed], len(objects))
        index[gap & listed, q] = objects[digits]
        chances[gap & listed] *= shares[digits]
        # A Latin hypercube: each of a record's draws takes its own slice of the distribution.
        drawn = np.flatnonzero(gap & ~listed)
        slices = places[drawn][np.argsort(owners[drawn] + rng.random(len(drawn)))]
        quantiles = (slices + rng.random(len(drawn))) / counts[owners[drawn]]
        index[drawn, q] = objects[np.searchsorted(np.cumsum(shares)[:-1], quantiles)]
    first, kinds = distinct_rows([*index.T, records.labels[owners]])
    table = scipy.sparse.csr_array((chances, (kinds, owners)), shape=(len(first), len(counts)))
    return Completions(index[first], records.labels[owners[first]], records.groups, table)


def _donors(codes: Array, weight: Array, rising: bool) -> tuple[Array, Array]:
    """A leaf's observed objects and their frequencies, in an order independent of their names."""
    objects, first, kinds = np.unique(codes[codes >= 0], return_index=True, return_inverse=True)
    totals = np.bincount(kinds, weight[codes >= 0])
    order = np.arange(len(objects)) if rising else np.argsort(first)
    return objects[order], totals[order] / totals.sum()


def _counts(every: Array, copies: Array, most: int | str | None) -> Array:
    """How many completions each group of ``copies`` equal records gets, out of ``every`` one."""
    if isinstance(most, str):
        each = np.clip(_AUTO_TOTAL // max(copies[every > 1].sum(), 1), 4, 64)
        counts = np.minimum(every, each * copies)
        # With one component, listing them all at most triples the examples: that is dual (27).
        cheap = every.sum() <= max(_ALWAYS_LISTED, min(3 * counts.sum(), 3 * copies.sum()))
        return (every if cheap else counts).astype(np.int64)
    counts = every if most is None else np.minimum(every, float(most) * copies)
    if (total := counts[every > 1].sum()) > MAX_COMPLETIONS:
        size = f"{total:,.0f}" if total < 1e12 else f"{total:.1e}"
        raise ValueError(
            f"max_completions={most} asks for {size} completions of the incomplete records, and "
            f"the limit is {MAX_COMPLETIONS:,}. Use max_completions='auto', which draws a sample "
            "of them, or AdditiveLSSVC, which is exact without listing any."
        )
    return counts.astype(np.int64)
