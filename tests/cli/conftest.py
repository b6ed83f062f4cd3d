import io

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from graphlearn.cli import main


def _invoke(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    if status == 0 and result.stdout:
        separator = ";" if ";" in result.stdout.partition("\n")[0] else ","
        result.table = pl.read_csv(
            io.StringIO(result.stdout), separator=separator, infer_schema=False
        )
    return result


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in an empty folder; its output is also there as a ``table`` of text."""
    monkeypatch.chdir(tmp_path)
    return _invoke


@pytest.fixture(scope="session")
def patients():
    """Weight follows height, the ward follows age, and the old are ill."""
    rng, n = np.random.default_rng(0), 150
    age, height = rng.integers(20, 80, n), rng.normal(170, 10, n).round(1)
    return pl.DataFrame(
        {
            "id": [f"P{at:03}" for at in range(n)],
            "age": age,
            "height": height,
            "weight": (height - 100 + rng.normal(size=n)).round(1),
            "ward": np.where(age > 60, "007", np.where(age > 40, "7", "12")),
            "state": np.where(age + rng.normal(size=n) > 50, "ill", "well"),
        }
    )


@pytest.fixture(scope="session")
def saved(patients, tmp_path_factory):
    """A folder with the patients, an additive model of their state, and a network."""
    folder = tmp_path_factory.mktemp("saved")
    patients.write_csv(folder / "patients.csv")
    _invoke("fit", folder / "patients.csv", "--target", "state", "-o", folder / "state.model")
    _invoke("fit", folder / "patients.csv", "-o", folder / "network.model")
    return folder


@pytest.fixture
def streamed(monkeypatch):
    """Makes every file count as larger than memory."""
    monkeypatch.setattr("graphlearn.cli._data.MEMORY_BYTES", 0)
    monkeypatch.setattr("graphlearn.io.tables._bytes.BLOCK_BYTES", 4096)
