"""Model files of versions 1 and 2 recorded no units, so they take whichever a table shows."""

from pathlib import Path

import pytest

MODELS = Path(__file__).parents[1] / "io" / "models"


@pytest.mark.parametrize("model", ["v1/additive-regressor", "v2/network-classifier"])
def test_an_old_model_takes_numbers_with_a_unit(cli, model):
    Path("plain.csv").write_text("x,z\n0.5,1.25\n-1.5,0.75\n")
    Path("units.csv").write_text("x,z\n0.5 kg,$1.25\n-1.5 kg,$0.75\n")
    path = MODELS / f"{model}.model"
    assert cli("predict", path, "units.csv").stdout == cli("predict", path, "plain.csv").stdout


def test_a_new_model_knows_that_it_learned_no_unit(cli, saved):
    Path("units.csv").write_text("age,height,weight\n40,170.5,150 lb\n")
    refused = cli("predict", saved / "state.model", "units.csv", status=2)
    assert "without a unit" in refused.stderr
    cli("predict", saved / "state.model", "units.csv", "--numbers", "weight")
