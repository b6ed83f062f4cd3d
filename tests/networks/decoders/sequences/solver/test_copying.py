import itertools

import numpy as np
import pytest

from graphlearn.networks.decoders.sequences.solver import Copying


def test_a_gap_gets_the_posterior_of_every_path_of_copying():
    panel = np.array([[0, 1, 0, 1], [2, 3, 3, 2], [4, -1, 5, 5], [6, 7, 7, 6]], dtype=np.int32)
    shares, known = np.tile([0.4, 0.6], 4), np.array([[1, -1, 5, 6]], dtype=np.int32)
    switch, error = 0.2, 0.1
    copied = np.zeros(8)
    for path in itertools.product(range(3), repeat=4):
        chance = np.prod(
            [switch / 3 + (1 - switch) * (a == b) for a, b in itertools.pairwise(path)]
        )
        for place in (0, 2, 3):
            seen, there = known[0, place], panel[place, path[place]]
            chance *= (
                shares[seen] if there < 0 else (1 - error) * (seen == there) + error * shares[seen]
            )
        copied[panel[1, path[1]]] += chance

    found = Copying(switch, error)(panel, shares, known, own=np.array([3]))
    assert found[0, 2:4] == pytest.approx(
        ((1 - error) * copied / copied.sum() + error * shares)[2:4]
    )
