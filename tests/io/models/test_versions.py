"""A file that a release saved opens in every later one."""

import json
import runpy
import zipfile
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import graphlearn as gl
from graphlearn.core import PARTS
from graphlearn.io._documents import schema
from graphlearn.io.models import migrations
from graphlearn.io.models._estimators import ESTIMATORS

V1 = Path(__file__).parent / "v1"
EXPECTED = json.loads((V1 / "answers.json").read_text())
answers = runpy.run_path(str(V1 / "make.py"))["answers"]
V2 = V1.with_name("v2")
SAVED_IN_2 = json.loads((V2 / "answers.json").read_text())
answers_in_2 = runpy.run_path(str(V2 / "make.py"))["answers"]
V3 = V1.with_name("v3")
SAVED_IN_3 = json.loads((V3 / "answers.json").read_text())


@pytest.mark.parametrize("name", sorted({path.stem for path in V1.glob("*.model")} - {"hydrogens"}))
def test_a_version_1_file_opens_and_gives_its_answers(name):
    model = gl.load(V1 / f"{name}.model")
    assert type(model) is ESTIMATORS.get(name, ESTIMATORS["margin-network"]).kind
    found = answers(model, EXPECTED["questions"])
    is_gaussian = isinstance(getattr(model, "network_", model), gl.GaussianNetwork)
    for question, values in EXPECTED[name]["stored"].items():
        # Version 1 measured a Gaussian network's strengths on its training records.
        if is_gaussian and question == "strengths":
            assert np.shape(found["stored"][question]) == np.shape(values)
            assert min(found["stored"][question]) >= 0
            continue
        np.testing.assert_allclose(found["stored"][question], values, rtol=0, atol=1e-5)
    # A network calibrates itself on first use, and a later release may do that better.
    for question, values in EXPECTED[name]["derived"].items():
        assert np.abs(np.subtract(found["derived"][question], values)).mean() < 0.1


def same(found, expected):
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(same, found, expected))
    if isinstance(expected, float):
        return found == pytest.approx(expected, rel=1e-3, abs=1e-3, nan_ok=True)
    return found == expected


def cells_of(values):
    return [c for v in values for c in cells_of(v)] if isinstance(values, list) else [values]


def disagreement(found, expected):
    """The mean difference in units of the answers' own size, or the share of unequal objects."""
    found, expected = cells_of(found), cells_of(expected)
    if not all(isinstance(cell, float | int) for cell in found + expected):
        return np.mean([a != b for a, b in zip(found, expected, strict=True)])
    found, expected = (np.nan_to_num(np.array(cells, dtype=float)) for cells in (found, expected))
    return np.abs(found - expected).mean() / max(np.abs(expected).mean(), 1)


def assert_near_after_calibration(found, expected):
    """A network is calibrated anew from its records, which moves its answers a little."""
    moved = {question: disagreement(found[question], expected[question]) for question in expected}
    assert np.mean(list(moved.values())) < 0.1, moved
    assert max(moved.values()) <= 0.5, moved


@pytest.mark.parametrize("name", SAVED_IN_2)
def test_a_version_2_file_opens_and_gives_its_answers(name):
    saved, model = SAVED_IN_2[name], gl.load(V2 / f"{name}.model")
    found = answers_in_2(model, saved["X"], saved["targets"])
    assert found.keys() == saved["answers"].keys()
    if hasattr(getattr(model, "network_", model), "relations_") and not name.startswith("pair"):
        assert_near_after_calibration(found, saved["answers"])
        return
    for question, values in saved["answers"].items():
        if name == "deep":
            # Its gaps were inferred from a monotone column, and lifted as if they were normal.
            assert disagreement(found[question], values) < 0.1, question
            whole = [None not in row for row in zip(*saved["X"].values(), strict=True)]
            found[question] = np.array(found[question])[whole].tolist()
            values = np.array(values)[whole].tolist()
        assert same(found[question], values), question


@pytest.mark.parametrize("name", SAVED_IN_3)
def test_a_version_3_file_opens_and_gives_its_answers(name):
    saved, model = SAVED_IN_3[name], gl.load(V3 / f"{name}.model")
    found = answers_in_2(model, saved["X"], saved["targets"])
    assert found.keys() == saved["answers"].keys()
    if hasattr(getattr(model, "network_", model), "relations_"):
        assert_near_after_calibration(found, saved["answers"])
        return
    for question, values in saved["answers"].items():
        assert same(found[question], values), question


def manifest_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("manifest.json"))


def test_the_files_of_the_current_version_hold_every_estimator_and_every_part():
    files = V1.with_name(f"v{migrations.VERSION}").glob("*.model")
    held = {part["type"] for path in files for part in manifest_of(path)["parts"]}
    state = {name for name in held if not name.startswith("cache-")}
    assert state == {*PARTS, *ESTIMATORS, "kernel"}


@pytest.mark.parametrize("name", SAVED_IN_3)
def test_a_version_3_file_follows_the_schema(name):
    jsonschema.validate(manifest_of(V3 / f"{name}.model"), schema("model"))


def test_a_version_1_perceptron_goes_on_learning():
    model = gl.load(V1 / "perceptron-network.model")
    model.partial_fit(EXPECTED["questions"] | {"colour": ["violet"] * 8})
    assert model.levels_["colour"].tolist() == ["blue", "grün", "red", "violet"]


def test_every_earlier_version_has_a_migration():
    assert sorted(migrations.MIGRATIONS) == list(range(1, migrations.VERSION))
    assert schema("model")["properties"]["version"] == {"const": migrations.VERSION}


def test_migrations_run_in_order_on_an_older_file(monkeypatch):
    def rename(suffix):
        def migration(content):
            content.parts("term")[0]["name"] += suffix

        return [migration]

    now = migrations.VERSION
    later = {now: rename(" two"), now + 1: rename(" three")}
    monkeypatch.setattr(migrations, "VERSION", now + 2)
    monkeypatch.setattr(migrations, "MIGRATIONS", migrations.MIGRATIONS | later)
    assert gl.load(V1 / "additive-regressor.model").term_names_[0] == "x two three"


def test_a_version_1_model_of_molecules_with_hydrogens_keeps_its_answers(tmp_path):
    chem = pytest.importorskip("rdkit.Chem")
    rows = {"m": [chem.AddHs(chem.MolFromSmiles(s)) for s in ("CCCO", "CCCN", "CCCS")]}
    model = gl.load(V1 / "hydrogens.model")
    gl.save(model, tmp_path / "again.model")
    for opened in (model, gl.load(tmp_path / "again.model")):
        np.testing.assert_allclose(
            opened.decision_function(rows), [0.79332, -0.81749, 0.05788], atol=1e-4
        )


def test_caches_are_read_only_by_the_code_that_wrote_them(records, path, rewrite):
    network = gl.GaussianNetwork(max_rank=4).fit(records)
    expected = network.predict_proba(records, "kind")
    gl.save(network, path)

    def calibrates():
        tasks = set()
        with gl.progress(lambda task, done, total: tasks.add(task)):
            np.testing.assert_allclose(gl.load(path).predict_proba(records, "kind"), expected)
        return "Calibrating" in tasks

    def written_by_other_code(manifest, members):
        manifest["caches"]["stamp"] = "0" * 64
        for part in manifest["parts"]:
            if part["type"].startswith("cache-"):
                part["type"] += "-of-another-release"

    assert not calibrates()
    rewrite(written_by_other_code, forged=True)
    assert calibrates()
