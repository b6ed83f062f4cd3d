import re
import shlex
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest

import graphlearn as gl


@pytest.mark.parametrize(
    ("flags", "estimator", "taken"),
    [
        (["--target", "State"], "AdditiveClassifier", "labels"),
        (["--target", "weight"], "AdditiveRegressor", "numbers"),
        (["--target", "ward", "--numbers", "ward"], "AdditiveRegressor", "numbers"),
        (["--target", "state", "--method", "svc"], "AdditiveSVC", "labels"),
        (["--target", "state", "--method", "lssvc"], "AdditiveLSSVC", "labels"),
        (["--target", "state", "--method", "margin"], "MarginNetwork", "labels"),
        (["--target", "state", "--method", "perceptron"], "PerceptronNetwork", "labels"),
        (
            ["--target", "age", "--labels", "age", "--method", "gaussian"],
            "GaussianNetwork",
            "labels",
        ),
    ],
)
def test_a_model_remembers_its_target_and_leaves_out_the_id(cli, saved, flags, estimator, taken):
    result = cli("fit", saved / "patients.csv", "-o", "m", *flags)
    assert f"taken as {taken}" in result.stderr
    assert "left out 'id'" in result.stderr
    model = gl.load("m")
    assert type(model).__name__ == estimator
    assert "id" not in model.graph_
    assert cli("predict", "m", saved / "patients.csv").table["prediction"].count() == 150


def test_a_missing_target_is_never_a_class(cli, patients):
    patients.with_columns(state=pl.when(pl.int_range(150) > 9).then("state")).write_csv("a.csv")
    assert "left out 10 rows" in cli("fit", "a.csv", "--target", "state", "-o", "m").stderr
    assert gl.load("m").classes_.tolist() == ["ill", "well"]


def test_a_column_that_is_not_used_cannot_stop_a_fit(cli, patients):
    patients.with_columns(lab=pl.Series(["<0.3", "1.5"] * 75)).write_csv("a.csv")
    gl.write_graph(nx.path_graph(["height", "weight"]), "graph.json")
    cli("fit", "a.csv", "--graph", "graph.json", "-o", "m")
    assert gl.load("m").relations_ == [("height", "weight")]
    cli("fit", "a.csv", "--ignore", "lab", "--target", "state", "-o", "m")
    assert "lab" not in gl.load("m").graph_


def test_joined_files_fit_as_the_whole_table(cli, patients, saved):
    patients[:, :3].write_csv("a.csv")
    patients.drop("age", "height").reverse().write_excel("b.xlsx")
    cli("fit", "a.csv", "b.xlsx", "--on", "id", "--target", "state", "-o", "m")
    joined, whole = gl.load("m"), gl.load(saved / "state.model")
    np.testing.assert_allclose(joined.predict_proba(patients), whole.predict_proba(patients))


@pytest.mark.parametrize("flags", [[], ["--method", "gaussian"], ["--method", "perceptron"]])
def test_a_streamed_file_is_learned(cli, patients, streamed, flags):
    pl.concat([patients.drop("id")] * 4).sort("state").write_csv("a.csv")
    cli("fit", "a.csv", "--target", "state", "-o", "m", *flags)
    table = cli("predict", "m", "a.csv").table
    assert (table["prediction"] == pl.read_csv("a.csv")["state"]).mean() > 0.85


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--target", "stat", "-o", "m"], "Did you mean 'state'"),
        (["--method", "svc", "-o", "m"], "--target"),
        (["--method", "svc", "--target", "weight", "-o", "m"], "cannot predict numbers"),
        (["--target", "state", "--ignore", "state", "-o", "m"], "--ignore"),
        (["-o", "./a.csv"], "also an input"),
        (["nowhere.csv", "-o", "m"], "nowhere.csv: there is no such file"),
    ],
)
def test_a_wrong_request_is_refused(cli, patients, flags, cause):
    patients.write_csv("a.csv")
    assert cause in cli("fit", "a.csv", *flags, status=2).stderr
    assert [path.name for path in Path().iterdir()] == ["a.csv"]


def test_bad_smiles_are_all_counted_and_the_advised_flags_work(cli):
    pytest.importorskip("rdkit")
    smiles = [*("C" * n + "O" for n in range(1, 21)), "C1=CC", "NO DATA", "NO DATA"]
    pl.DataFrame({"smiles": smiles, "mass": np.sqrt(np.arange(23))}).write_csv("m.csv")
    command = ["fit", "m.csv", "--target", "mass", "-o", "m.model"]
    message = cli(*command, status=2).stderr
    assert "(and 2 more like it)" in message
    assert "Python" not in message
    cli(*command, *shlex.split(re.search(r"--unreadable \w+", message)[0]))


def test_a_networks_target_is_ready_to_be_predicted(cli, saved):
    cli("fit", saved / "patients.csv", "--target", "state", "--method", "gaussian", "-o", "m")
    network = gl.load("m")
    with gl.progress(lambda task, *_: tasks.add(task)):
        tasks = set()
        network.predict([{"age": 70}], "state")
        assert "Calibrating" not in tasks
        network.predict([{"age": 70}], "ward")
        assert "Calibrating" in tasks


def test_a_table_too_wide_for_a_network_is_refused_before_its_pairs(cli, saved, monkeypatch):
    monkeypatch.setattr("graphlearn.cli.planning._prepare.MAX_FEATURES", 8)
    refusal = cli("fit", saved / "patients.csv", "-o", "m", status=2).stderr
    assert "5 columns have at least 9 features" in refusal
    cli("fit", saved / "patients.csv", "--ignore", "ward", "-o", "m")
