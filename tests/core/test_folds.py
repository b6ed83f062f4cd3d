import numpy as np
import pytest

from graphlearn.core import deal


@pytest.mark.parametrize("seed", range(10))
def test_groups_stay_whole_and_strata_are_spread_evenly(seed):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(7 * np.arange(60) - 20, rng.integers(1, 6, 60)))
    strata = (groups % 5 == 0).astype(int)
    folds = deal(groups, 4, rng, strata)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert [len(set(groups[(folds == k) & (strata == 1)])) for k in range(4)] == [3] * 4
    assert np.ptp(np.bincount(folds)) <= 8


def test_no_fold_is_empty_while_groups_last():
    rng = np.random.default_rng(0)
    assert set(deal(np.array([3, 3, 9, 4]), 5, rng)) == {0, 1, 2}
    assert np.bincount(deal(np.arange(11), 5, rng)).tolist() == [3, 2, 2, 2, 2]
