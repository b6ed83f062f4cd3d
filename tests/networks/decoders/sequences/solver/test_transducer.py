import itertools

import numpy as np

from graphlearn.networks.decoders.sequences.solver import END, NOTHING, Transducer


def coded(sequences, places):
    return np.array([[*s, END] + [NOTHING] * (places - len(s) - 1) for s in sequences], np.int32)


def test_a_rewriting_is_learned_and_the_probabilities_of_all_outputs_add_up():
    rng = np.random.default_rng(0)
    inputs = [rng.integers(1, 4, rng.integers(1, 4)).tolist() for _ in range(300)]
    outputs = [[t for token in each for t in ([2], [1, 1], [])[token - 1]] for each in inputs]
    taught = np.ones((1, 300), dtype=bool)
    transducer = Transducer.fit(coded(inputs, 4), coded(outputs, 7), 3, taught, rng)

    every = [s for length in range(10) for s in itertools.product([1, 2], repeat=length)]
    # Longer than any input of training.
    (logs,) = transducer(coded([[2, 1, 3, 1]], 5), coded(every, 10)[None], 3, np.zeros(1, int))
    assert every[logs.argmax()] == (1, 1, 2, 2)
    assert 0.999 < np.exp(logs).sum() < 1.00001
