from pathlib import Path

import numpy as np
import polars as pl
import pytest

import graphlearn as gl

MODELS = [["state.model"], ["network.model", "--target", "state"]]


@pytest.fixture(params=MODELS, ids=["additive", "network"])
def predict(request, cli, saved):
    name, *flags = request.param
    return lambda *more, **settings: cli("predict", saved / name, *flags, *more, **settings)


def test_answers_are_the_models_own_beside_the_id(cli, saved, patients):
    table = cli("predict", saved / "state.model", saved / "patients.csv").table
    model = gl.load(saved / "state.model")
    assert table.columns[:2] == ["id", "prediction"]
    assert table["prediction"].to_list() == model.predict(patients).tolist()
    shares = table.select("probability_ill", "probability_well").cast(float)
    np.testing.assert_allclose(shares, model.predict_proba(patients), atol=1e-6)


def test_a_row_gets_the_same_answer_however_it_is_saved(predict, saved, patients):
    at = patients["ward"].index_of("7")
    expected = predict(saved / "patients.csv").table[at]
    alone = patients[at].rename(str.upper)[:, ::-1]
    alone.write_csv("a.csv", separator=";", decimal_comma=True)
    assert predict("a.csv").table[:, 1:].equals(expected[:, 1:])


def test_absent_columns_and_empty_rows_are_answered_with_notices(predict, patients):
    Path("a.csv").write_text("age,ward\n75,007\n,\n25,new\n")
    result = predict("a.csv")
    assert result.table["prediction"].gather([0, 2]).to_list() == ["ill", "well"]
    base_rate = (patients["state"] == "ill").mean()
    assert float(result.table["probability_ill"][1]) == pytest.approx(base_rate, abs=0.02)
    for notice in ("'height', 'weight'", "1 empty row", "too seldom or never"):
        assert notice in result.stderr


def test_a_column_keeps_its_training_type(predict):
    Path("a.csv").write_text("age\nold\n")
    assert "line 2 has 'old'" in predict("a.csv", status=2).stderr


def test_a_file_without_any_of_the_columns_is_refused(predict):
    Path("a.csv").write_text("x,y\n1,2\n")
    assert "none of the model's columns" in predict("a.csv", status=2).stderr


def test_a_header_alone_gets_a_header(predict):
    Path("a.csv").write_text("age,ward\n")
    assert predict("a.csv").stdout.splitlines() == [
        "prediction,confidence,probability_ill,probability_well"
    ]


def test_streaming_changes_no_answer(predict, saved, patients, streamed):
    pl.concat([patients] * 3).write_csv("a.csv")
    predict("a.csv", "-o", "out.parquet")
    expected = predict(saved / "patients.csv").table["prediction"].to_list()
    assert pl.read_parquet("out.parquet")["prediction"].to_list() == expected * 3


def test_the_explanation_names_the_column_that_decides(predict):
    Path("a.csv").write_text("age,height\n75,170\n22,170\n,170\n")
    table = predict("a.csv", "--explain").table
    assert [reasons[:5] for reasons in table["reasons"][:2]] == ["age -", "age +"]


def test_an_additive_model_says_what_to_measure_next(cli, saved):
    Path("a.csv").write_text("age,height\n75,170\n22,170\n,170\n")
    table = cli("predict", saved / "state.model", "a.csv", "--explain").table
    assert table["measure_next"][2] in ("age", "ward")
    assert "(inferred)" in table["reasons"][2]


def test_the_confidence_of_a_rare_level_is_the_networks_own(cli):
    rng = np.random.default_rng(0)
    x = rng.exponential(size=300).round(2)
    records = pl.DataFrame({"x": x, "maker": [f"m{int(v)}" for v in (6 * x) ** 1.7]})
    records.write_csv("a.csv")
    network = gl.GaussianNetwork().fit(records.cast({"maker": pl.Categorical}))
    gl.save(network, "m")
    found = cli("predict", "m", "a.csv", "--target", "maker").table["confidence"].cast(pl.Float64)
    np.testing.assert_allclose(found, network.confidence(records, "maker"), atol=1e-6)
    assert (
        np.abs(network.predict_proba(records, "maker").max(axis=1) - found.to_numpy()).max() > 0.01
    )


@pytest.mark.parametrize("make", [gl.AdditiveClassifier, gl.NetworkClassifier])
def test_an_ordered_targets_probabilities_stand_in_its_order(cli, patients, make):
    order = ["young", "middle", "old"]
    y = pl.Series([order[(age - 20) // 20] for age in patients["age"]], dtype=pl.Enum(order))
    gl.save(make().fit(patients["age", "height"], y), "m")
    Path("a.csv").write_text("age,height\n75,170\n")
    table = cli("predict", "m", "a.csv").table
    assert table.columns[-3:] == [f"probability_{level}" for level in order]
    assert float(table["probability_old"][0]) > 0.8


def test_a_number_gets_an_interval(cli, saved):
    Path("a.csv").write_text("height,age\n180,40\n")
    row = cli("predict", saved / "network.model", "a.csv", "--target", "weight").table.cast(float)
    assert row["low_90"][0] < row["prediction"][0] < row["high_90"][0]
    assert row["prediction"][0] == pytest.approx(80, abs=2.5)
    assert row["prediction"][0] == round(row["prediction"][0], 4)


def test_a_network_needs_a_target_and_an_additive_model_has_only_its_own(cli, saved):
    data = saved / "patients.csv"
    assert "--target" in cli("predict", saved / "network.model", data, status=2).stderr
    assert (
        "only 'state'"
        in cli("predict", saved / "state.model", data, "--target", "age", status=2).stderr
    )


def test_reasons_spell_large_amounts_out(cli):
    rooms = np.arange(60) % 5
    gl.save(gl.AdditiveRegressor().fit({"rooms": rooms}, 20_000 * rooms + np.arange(60) / 9), "m")
    Path("a.csv").write_text("rooms\n4\n0\n")
    reasons = cli("predict", "m", "a.csv", "--explain").table["reasons"]
    assert reasons.to_list() == ["rooms +40000", "rooms -40000"]


def test_a_subjects_id_stays_beside_its_answer_even_if_the_model_uses_it(cli):
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(20), 5)
    y = patient % 3 + rng.normal(size=100)
    pl.DataFrame({"patient_id": patient, "x": rng.random(100), "y": y}).write_csv("a.csv")
    cli("fit", "a.csv", "--target", "y", "-o", "m")
    assert cli("predict", "m", "a.csv").table.columns[:2] == ["patient_id", "prediction"]
