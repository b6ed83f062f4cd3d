"""The best few of many candidates, found block by block."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphlearn.core import Array, blocks
from graphlearn.networks.beliefs import Belief, Target
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.records import Table, object_array

_BLOCK_SCORES = 2**21

# For a batch, a function from a slice of the candidates to their scores ``(n, candidates)``.
Scorer = Callable[[FeatureBatch, Belief], Callable[[slice], Array]]


class Ranking(NamedTuple):
    """The best candidates for each record, best first. Each field is ``(n, k)``.

    Attributes
    ----------
    indices : ndarray
        Positions among the candidates.
    scores : ndarray
        Higher is better; they compare only within a row.
    objects : ndarray
        The candidates themselves.

    Examples
    --------
    >>> import graphlearn as gl
    >>> pets = {"says": ["woof", "miaow"] * 10, "animal": ["dog", "cat"] * 10}
    >>> gl.GaussianNetwork().fit(pets).rank([{"says": "woof"}], "animal", k=2).objects
    array([['dog', 'cat']], dtype=object)
    """

    indices: Array
    scores: Array
    objects: Array


def ranking(target: Target, table: Table, scorer: Scorer, objects: Array, k: int) -> Ranking:
    """Each record's ``k`` best ``objects``. A vector becomes one cell of the ranking."""
    count = len(objects)
    indices, scores = target.ask(
        table, lambda batch, belief: top_k(scorer(batch, belief), len(batch), count, min(k, count))
    )
    if objects.ndim == 1:
        return Ranking(indices, scores, objects[indices])
    return Ranking(indices, scores, object_array(objects[indices.ravel()]).reshape(indices.shape))


def settled(scores: Array) -> Array:
    """Scores rounded to 33 bits, so that equal candidates tie despite rounding error in BLAS."""
    split = scores * (2.0**20 + 1)
    return split - (split - scores)


def candidate_blocks(n: int, candidates: int) -> list[slice]:
    return blocks(candidates, min(8192, max(256, _BLOCK_SCORES // max(n, 1))))


def top_k(score: Callable[[slice], Array], n: int, candidates: int, k: int) -> tuple[Array, Array]:
    """The indices and scores of each row's ``k`` best; ties go to the earlier candidate."""
    indices: Array = np.zeros((n, 0), dtype=np.int64)
    scores: Array = np.zeros((n, 0))
    for part in candidate_blocks(n, candidates):
        new = np.broadcast_to(np.arange(part.start, part.stop), (n, part.stop - part.start))
        indices, scores = np.hstack([indices, new]), np.hstack([scores, settled(score(part))])
        if k == 1:
            first = scores.argmax(axis=1)[:, None]
            indices, scores = (np.take_along_axis(each, first, 1) for each in (indices, scores))
        elif scores.shape[1] > k:
            cut = np.partition(scores, -k, axis=1)[:, -k, None]
            better, tied = scores > cut, scores == cut
            room = k - better.sum(axis=1, keepdims=True)
            kept = better | (tied & (np.cumsum(tied, axis=1) <= room))
            indices, scores = indices[kept].reshape(n, k), scores[kept].reshape(n, k)
    order = np.argsort(-scores, axis=1, kind="stable")
    return np.take_along_axis(indices, order, 1), np.take_along_axis(scores, order, 1)


def reciprocal_ranks(score: Callable[[slice], Array], own: Array, candidates: int) -> Array:
    """One over the rank of each row's ``own`` candidate. Tied candidates share their places."""
    parts, bar = candidate_blocks(len(own), candidates), np.zeros((len(own), 1))
    for part in parts:
        if len(rows := np.flatnonzero((part.start <= own) & (own < part.stop))):
            bar[rows, 0] = score(part)[rows, own[rows] - part.start]
    places, slack = np.full(len(own), 0.5), 1e-9 * np.abs(bar)
    for part in parts:
        lead = score(part) - bar
        places += (lead > slack).sum(axis=1) + (np.abs(lead) <= slack).sum(axis=1) / 2
    return 1 / np.maximum(places, 1)
