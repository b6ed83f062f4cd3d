import numpy as np

import graphlearn as gl


def test_a_level_that_the_model_does_not_know_is_not_worth_measuring_again():
    rng = np.random.default_rng(0)
    ward = rng.integers(3, size=200)
    X = {"ward": np.array(["a", "b", "c"])[ward], "x": rng.normal(size=200)}
    model = gl.AdditiveClassifier().fit(X, ward + X["x"] > 1)
    worth = model.measurement_value({"ward": ["new", None], "x": [0.0, 0.0]})
    assert worth[0, 0] == 0 < worth[1, 0]
