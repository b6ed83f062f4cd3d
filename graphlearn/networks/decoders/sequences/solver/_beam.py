"""The likeliest sequences when each place has its own probabilities, one of them to end there.

As the places are independent, a beam of k finds exactly the k best.
"""

import numpy as np

from graphlearn.core import Array
from graphlearn.core.compiling import compiled


@compiled
def best_paths(logs: Array, starts: Array, ends: Array, k: int) -> tuple[Array, Array]:
    """Each row's ``k`` best paths ``(n, k, places)``, and their log probabilities, best first.

    ``logs`` is ``(n, options)``, and the options of place t are ``starts[t]:starts[t + 1]``. A
    path takes one at each place until it takes one that ``ends``, and then has -1. Where there
    are fewer paths, the rest score -inf.
    """
    places = len(starts) - 1
    paths = np.full((len(logs), k, places), -1, dtype=np.int32)
    scores = np.full((len(logs), k), -np.inf)
    parents, taken = np.zeros((places, k), np.int32), np.zeros((places, k), np.int32)
    for row in range(len(logs)):
        beam, stops = np.zeros(1), scores[row]
        # For each of the best finished paths: its last place, its parent there, and its option.
        stop_places, stop_parents, stop_options = np.zeros((3, k), np.int32)
        for place in range(places):
            grown, own = np.full(k, -np.inf), logs[row, starts[place] : starts[place + 1]]
            for option in starts[place] + np.argsort(-own, kind="mergesort"):
                kept = stops if ends[option] else grown
                for parent in range(len(beam)):
                    score = beam[parent] + logs[row, option]
                    if not score > max(kept[-1], stops[-1]):
                        break
                    at = k - 1
                    while at and kept[at - 1] < score:
                        at -= 1
                    _insert(kept, at, score)
                    _insert(stop_parents if ends[option] else parents[place], at, parent)
                    _insert(stop_options if ends[option] else taken[place], at, option)
                    if ends[option]:
                        _insert(stop_places, at, place)
            beam = grown
            if beam[0] == -np.inf:
                break
        for at in range(np.sum(stops > -np.inf)):
            paths[row, at, stop_places[at]], parent = stop_options[at], stop_parents[at]
            for place in range(stop_places[at] - 1, -1, -1):
                paths[row, at, place], parent = taken[place, parent], parents[place, parent]
    return paths, scores


@compiled
def _insert(ordered: Array, at: int, value: float) -> None:
    """The last entry drops out."""
    for later in range(len(ordered) - 1, at, -1):
        ordered[later] = ordered[later - 1]
    ordered[at] = value
