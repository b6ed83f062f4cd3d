"""The best few of many candidates, found block by block."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphlearn.core import Array, blocks
from graphlearn.networks.decoders._candidates import settled

_BLOCK_SCORES = 2**21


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
    """One over the rank of each row's ``own`` score, which is among the candidates'.

    Tied candidates share their places.
    """
    places, slack = np.full(len(own), 0.5), 1e-9 * np.abs(own[:, None])
    for part in candidate_blocks(len(own), candidates):
        lead = score(part) - own[:, None]
        places += (lead > slack).sum(axis=1) + (np.abs(lead) <= slack).sum(axis=1) / 2
    return 1 / np.maximum(places, 1)
