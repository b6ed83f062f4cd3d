import numpy as np
import pytest

import graphlearn as gl

CLASSIFIERS = [gl.AdditiveClassifier, gl.AdditiveSVC, gl.AdditiveLSSVC]
X = np.random.default_rng(0).normal(size=(400, 2))


@pytest.mark.parametrize("kind", [*CLASSIFIERS, gl.NetworkClassifier])
def test_two_fractions_are_classes_and_more_are_continuous(kind):
    y = 0.5 + (X[:, 0] > 0)
    model = kind().fit(X, y)
    assert model.classes_.tolist() == [0.5, 1.5]
    assert model.score(X, y) > 0.95
    y += X[:, 1] > 0
    with pytest.raises(ValueError, match=r"continuous.*convert y to strings"):
        kind().fit(X, y)
    assert len(kind().fit(X, y.astype(str)).classes_) == 3


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_dates_may_name_classes(kind):
    y = np.datetime64("2024-01-01") + (X[:, 0] > 0).astype("m8[D]")
    model = kind().fit(X, y)
    assert model.score(X, y) == np.mean(model.predict(X) == y) > 0.95


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_target_with_one_class_gets_a_notice(kind):
    with pytest.warns(gl.DataWarning, match="one class in training, 'a'"):
        assert kind().fit(X, ["a"] * 400).predict(X[:1]) == ["a"]
    with pytest.warns(gl.DataWarning, match="one class in training, True"):
        kind().fit(X, X[:, 0] > 0, sample_weight=X[:, 0] > 0)


def test_a_wild_target_gets_a_notice_with_its_row():
    y = X[:, 0].copy()
    y[17] = 999
    with pytest.warns(gl.DataWarning, match="row 17 has 999"):
        gl.AdditiveRegressor().fit(X, y)
    assert gl.AdditiveRegressor().fit(X, y, sample_weight=y < 999).score(X, X[:, 0]) > 0.99
