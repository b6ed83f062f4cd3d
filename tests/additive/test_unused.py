"""A model file holds no personal number that the model has no use for."""

import zipfile

import numpy as np
import pytest

import graphlearn as gl

pytestmark = pytest.mark.filterwarnings("ignore::graphlearn.DataWarning")

RNG = np.random.default_rng(0)
NUMBERS, X = RNG.integers(10**7, 10**9, 200).tolist(), RNG.normal(size=200)
SPELLINGS = {
    "numbers": NUMBERS,
    "codes": [f"{n // 10**6:03}-{n // 10**4 % 100:02}-{n % 10**4:04}" for n in NUMBERS],
    "some": [f"k{n}" if i % 3 else "none" for i, n in enumerate(NUMBERS)],
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("components", [None, ["x", "note"]])
@pytest.mark.parametrize("kind", [gl.AdditiveRegressor, gl.AdditiveClassifier])
def test_personal_numbers_are_not_stored(kind, components, spelling, tmp_path):
    cells = SPELLINGS[spelling]
    records = {"x": X, "note": [None, *cells[1:]]}
    gl.save(kind(components).fit(records, 1 * (X > 0)), tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    spelled = (c.encode() if isinstance(c, str) else np.float64(c).tobytes() for c in cells)
    assert [cell for cell in spelled if cell in content and cell != b"none"] == []
    assert gl.load(tmp_path / "model").score(records, 1 * (X > 0)) > 0.8


def test_long_whole_numbers_still_predict():
    amounts = np.round(np.exp(np.random.default_rng(0).uniform(0, 20, 400)))
    model = gl.AdditiveRegressor().fit({"amount": amounts[:300]}, np.log(amounts[:300]))
    assert model.score({"amount": amounts[300:]}, np.log(amounts[300:])) > 0.999
