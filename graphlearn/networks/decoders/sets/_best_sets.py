"""The sets with the best expected F1, from the probability of each member.

A set S that is not empty is worth 2 Σ_S p / (|S| + the expected size of a truth that is not
empty), which is its expected F1 if all such truths have one size. The empty set is worth the
probability that the truth is empty, which is the last column of ``proba``. Members have no other
tie, so the best set of any size holds the likeliest ones.

Where little is known, F1 favours listing every member. So a set must also be of a likely size: at
most a deviation above the expected one, and no larger than the ``largest`` that training showed.
Any other is worth 1 less, which puts it last.
"""

import heapq

import numpy as np

from graphlearn.core import Array
from graphlearn.networks.decoders._top_k import settled


def _by_size(proba: Array, known: Array, largest: float) -> tuple[Array, Array, Array]:
    """The members from the likeliest, the worth of each prefix of them, and the expected size."""
    members, empty = proba[:, :-1], proba[:, -1:]
    order = np.argsort(-settled(members + known), axis=1, kind="stable")
    sums = np.cumsum(np.take_along_axis(members, order, axis=1), axis=1)
    size = np.maximum(members.sum(axis=1, keepdims=True) / np.maximum(1 - empty, 1e-9), 1.0)
    deviation = np.sqrt(np.sum(members * (1 - members), axis=1, keepdims=True))
    counts, likely = np.arange(1, sums.shape[1] + 1), np.ceil(settled(size + deviation))
    most = np.maximum(np.minimum(likely, largest), known.sum(axis=1, keepdims=True))
    return order, np.hstack([empty, 2 * sums / (counts + size) - (counts > most)]), size


def best_set(proba: Array, known: Array, largest: float = np.inf) -> Array:
    """A mask of each record's best set, which holds the members of the mask ``known``."""
    order, worth, _ = _by_size(proba, known, largest)
    worth[np.arange(worth.shape[1]) < known.sum(axis=1, keepdims=True)] = -np.inf
    chosen = np.zeros(known.shape, dtype=bool)
    first = np.arange(known.shape[1]) < settled(worth.clip(-1)).argmax(axis=1)[:, None]
    np.put_along_axis(chosen, order, first, axis=1)
    return chosen


def best_sets(
    proba: Array, known: Array, k: int, largest: float = np.inf
) -> list[list[tuple[float, Array]]]:
    """For each record, up to ``k`` sets from the best, each as its worth and its members."""
    order, worth, size = _by_size(proba, known, largest)
    return [
        [
            (value, np.sort(order[row, list(places)]))
            for value, places in _search(proba[row, order[row]], worth[row], size[row, 0], least, k)
        ]
        for row, least in enumerate(known.sum(axis=1))
    ]


def _search(
    proba: Array, worth: Array, size: float, known: int, k: int
) -> list[tuple[float, tuple[int, ...]]]:
    """The ``k`` best sets by best-first search, as positions among the sorted members.

    Every set is reached from the best of its size by steps that cannot gain: one member gives way
    to the next likeliest.
    """
    sizes = known + np.argsort(-settled(worth[known:]), kind="stable")[:k]
    heap = [(-settled(worth[count]), count, tuple(range(count)), worth[count]) for count in sizes]
    met: set[tuple[int, ...]] = set()
    found: list[tuple[float, tuple[int, ...]]] = []
    while heap and len(found) < k:
        rounded, count, places, value = heapq.heappop(heap)
        found.append((-float(rounded), places))
        for at in range(known, count):
            following = places[at] + 1
            if following < (places[at + 1] if at + 1 < count else len(proba)):
                other = (*places[:at], following, *places[at + 1 :])
                if other not in met:
                    met.add(other)
                    less = value - 2 * (proba[following - 1] - proba[following]) / (count + size)
                    heapq.heappush(heap, (max(-settled(less), rounded), count, other, less))
    return found
