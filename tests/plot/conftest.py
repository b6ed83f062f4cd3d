import datetime

import numpy as np
import pytest

import graphlearn as gl


@pytest.fixture(scope="session")
def patients():
    """Names that TeX or HTML would misread, in headers and in cells."""
    rng = np.random.default_rng(0)
    n = 300
    dose, ward = rng.normal(size=n), rng.integers(3, size=n)
    score = 2 * dose + (ward == 1) + rng.normal(size=n)
    X = {
        r"$\dose$": np.where(rng.random(n) < 0.2, np.nan, dose),
        "<b>ward</b>": np.array([r"$\a$", "_b", "<script>alert(1)</script>"])[ward].tolist(),
        "day": [datetime.date(2020, 1, 1) + datetime.timedelta(int(d)) for d in range(n)],
        "note": [
            " ".join(rng.choice(["sore", "calm", "pale", "weak", "hot"], 5)) for _ in range(n)
        ],
    }
    return X, np.where(score > 0, r"$\ill$", "$5 to $9"), score


@pytest.fixture(scope="session")
def classifier(patients):
    X, y, _ = patients
    return gl.AdditiveClassifier(interactions=[(r"$\dose$", "<b>ward</b>")]).fit(X, y)


@pytest.fixture(scope="session")
def regressor(patients):
    X, _, score = patients
    return gl.AdditiveRegressor(interactions=0).fit(X, score)
