import numpy as np
import pytest

import graphlearn as gl


def test_subjects_whom_several_columns_mark_stay_in_one_fold():
    rng, who = np.random.default_rng(0), np.arange(600) // 4
    X = {name: rng.integers(20, 60, 150)[who] for name in ("age", "height", "weight")}
    X |= {"marker": rng.normal(size=600), "outcome": rng.integers(2, size=150)[who]}
    with pytest.warns(gl.DataWarning, match="same .*'age'.* are taken as one subject"):
        result = gl.evaluate(gl.AdditiveLSSVC(), X, "outcome", folds=3)
    assert "kept together" in str(result)
