import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from graphlearn.additive.svm._completions import complete, distinct_rows


def completed(codes, labels, most):
    codes, weight = np.array(codes), np.ones(len(codes))
    ordered, rng = [True] * codes.shape[1], np.random.default_rng(0)
    return complete(codes, ordered, np.array(labels), weight, most, rng)


def test_the_papers_example_of_three_records():
    found = completed([[0, 0], [1, 1], [2, -1]], [0, 1, 1], None)
    assert found.index.tolist() == [[0, 0], [1, 1], [2, 0], [2, 1]]
    assert_allclose(found.weights(np.ones(3)), [1, 1, 0.5, 0.5])


def test_one_component_gives_the_weights_of_dual_27():
    labels = np.arange(20_600) % 2
    found = completed([[i] for i in range(20_000)] + [[-1]] * 600, labels, "auto")
    own = found.labels == labels[found.index[:, 0]]
    assert len(own) == 40_000
    assert_allclose(found.weights(np.ones(20_600)), own + 300 / 20_000)


def test_drawn_completions_cover_each_leafs_distribution_evenly():
    found = completed([[i, i] for i in range(40)] + [[-1, -1]], [0] * 40 + [1], 8)
    drawn = found.index[found.labels == 1]
    assert_array_equal(np.sort(drawn // 5, axis=0).T, [range(8)] * 2)
    assert not np.array_equal(*(drawn // 5).T)


def test_rows_are_told_apart_past_64_bits_of_codes():
    codes = np.full((3, 200), 7)
    codes[1, 0] = -1
    assert distinct_rows(codes.T)[1].tolist() == [0, 1, 0]
