import itertools

import numpy as np
import pytest

from graphlearn.networks.decoders.sequences.solver import best_paths


@pytest.mark.parametrize("k", [1, 7, 200])
def test_the_beam_finds_what_listing_every_path_does(k):
    starts, ends = np.array([0, 3, 7, 9, 12, 13]), np.zeros(13, dtype=bool)
    ends[[3, 7, 9, 12]] = True
    logs = np.log(np.random.default_rng(0).random((20, 13)))
    logs[::2, 5] = -np.inf
    every = set()
    for path in itertools.product(*map(range, starts[:-1], starts[1:])):
        every.add(path[: np.argmax(ends[list(path)]) + 1])

    for row, paths, scores in zip(logs, *best_paths(logs, starts, ends, k), strict=True):
        worth = {path: row[list(path)].sum() for path in every}
        best = sorted((p for p in every if worth[p] > -np.inf), key=worth.get, reverse=True)[:k]
        assert [tuple(path[path >= 0]) for path in paths[scores > -np.inf]] == best
        assert scores[: len(best)] == pytest.approx([worth[path] for path in best])
