import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from graphlearn import kernels


@pytest.fixture
def sets():
    """Some members are in most sets, and most are in few."""
    rng = np.random.default_rng(0)
    return [set(rng.zipf(1.3, rng.integers(0, 12)).tolist()) for _ in range(120)]


def test_is_intersection_over_union(sets):
    expected = [[len(a & b) / len(a | b) if a | b else 1.0 for b in sets] for a in sets[:70]]
    assert_array_equal(kernels.Jaccard()(sets[:70], sets), expected)


def test_a_set_may_come_in_any_container():
    same = [{1, 2}, frozenset({2, 1}), [2, 1, 1, None], (1.0, 2.0), np.array([1, 2])]
    assert_array_equal(kernels.Jaccard()(same), np.ones((5, 5)))
    assert kernels.Jaccard()([{1}], [{"1"}]) == 0


def test_a_string_is_split_by_the_separator():
    gram = kernels.Jaccard("|")(["red|xl", " xl | red |", ""], [{"red", "xl"}, {"r", "e"}, set()])
    assert_array_equal(gram, [[1, 0, 0], [1, 0, 0], [0, 0, 1]])


@pytest.mark.parametrize(
    ("cell", "remedy"),
    [("red|xl", "separator="), (7, "in a set"), (np.array([0, 1, 1]), "flatnonzero")],
)
def test_what_would_be_misread_is_refused(cell, remedy):
    with pytest.raises(ValueError, match=f"object 1 is not a set.*{remedy}"):
        kernels.Jaccard()([{"red"}, cell])


def test_prepared_rows_do_not_depend_on_their_batch(sets):
    kernel = kernels.Jaccard()
    landmarks = kernel._prepare(sets)[np.array([5, 2, 90])]
    expected = kernel(sets[:4], [sets[5], sets[2], sets[90]])
    assert_array_equal(kernel._compare(kernel._prepare(sets[:4]), landmarks), expected)


def test_hashed_features_approximate_the_kernel(sets):
    rows = kernels.Jaccard()._hashed(sets, 4096)
    assert_allclose(rows @ rows.T, kernels.Jaccard()(sets), atol=0.08)
    assert_array_equal(kernels.Jaccard()._hashed(sets[7:8], 4096), rows[7:8])
