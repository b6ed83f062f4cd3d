import numpy as np
from sklearn.tree import DecisionTreeRegressor

from graphlearn.numerics.forest import TREES, grow_trees, leaves_of


def test_trees_split_as_scikit_learns_do():
    rng = np.random.default_rng(0)
    # So few values have a bin each.
    x = rng.permuted(np.tile(np.arange(200) // 5, (2, 1)), axis=1).T.astype(np.float32, order="C")
    y = (rng.standard_normal((200, 4)) + np.sin(x[:, :1] / 6) + x[:, 1:] / 20).astype(np.float32)
    ours = leaves_of(x, *grow_trees(x, y, np.full((TREES, 200), True), rng))[:, 0]
    theirs = DecisionTreeRegressor(min_samples_leaf=3, random_state=0).fit(x, y).apply(x)
    np.testing.assert_array_equal(ours[:, None] == ours, theirs[:, None] == theirs)


def test_a_new_value_goes_with_the_nearer_side():
    x = np.float32([[0, 1, 2, 3, 11, 12, 13, 14]]).T
    y, new = np.float32(x > 5), np.float32([[3.5, 6.9, 7.1, 10.5]]).T
    trees = grow_trees(x, y, np.full((TREES, 8), True), np.random.default_rng(0))
    low, high = leaves_of(x, *trees)[[0, -1], 0]
    assert leaves_of(new, *trees)[:, 0].tolist() == [low, low, high, high]
