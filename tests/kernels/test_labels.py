import pytest
from numpy.testing import assert_array_equal

from graphlearn import kernels


def test_equal_labels_are_alike():
    gram = kernels.Categorical()(["a", 1, "1"], [1.0, "a", "new"])
    assert_array_equal(gram, [[0, 1, 0], [1, 0, 0], [0, 0, 0]])


def test_features_are_one_hot_in_sorted_order_and_zero_for_a_new_level():
    kernel = kernels.Categorical().fit(["red", "blue", "red"])
    assert kernel.levels_.tolist() == ["blue", "red"]
    assert_array_equal(kernel.transform(["red", "new", "blue"]).toarray(), [[0, 1], [0, 0], [1, 0]])


def test_a_list_is_not_a_label():
    with pytest.raises(ValueError, match=r"object 1 is not a label.*Jaccard"):
        kernels.Categorical().fit(["a", ["b"]])
