import numpy as np
import pandas as pd
import pytest


def _study(n, seed=0, *, crossing=False):
    """Subjects, their outcome and their true survival. Treatment halves or bends the hazard."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.normal(size=n), "treated": rng.integers(2, size=n)})
    X["marker"] = 0.6 * X["age"] + 0.8 * rng.normal(size=n)
    shape = np.where(X["treated"], 0.6, 2.0) if crossing else np.full(n, 1.3)
    rate = np.exp(0.8 * X["age"] - 0.7 * X["treated"] * (not crossing)).to_numpy()
    failure, end = (rng.exponential(size=n) / rate) ** (1 / shape), rng.uniform(0, 3, n)
    y = pd.DataFrame({"time": np.minimum(failure, end), "event": failure < end})
    return X, y, lambda times: np.exp(-rate[:, None] * np.power(times, shape[:, None]))


@pytest.fixture(scope="session")
def study():
    return _study
