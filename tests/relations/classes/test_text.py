"""Text that spells numbers, dates or booleans gives what the values themselves give."""

import csv
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import graphlearn as gl
from graphlearn.records import as_table
from graphlearn.relations import Node, resolve_class


@pytest.fixture(scope="module")
def typed():
    rng, n = np.random.default_rng(0), 200
    frame = pl.DataFrame(
        {
            "age": rng.integers(20, 70, n),
            "income": rng.choice(np.arange(10_000, 90_000), n, replace=False),
            "weight": rng.normal(70, 10, n).round(1),
            "seen": np.datetime64("2020-01-01") + rng.integers(0, 900, n),
            "smokes": rng.random(n) < 0.4,
            "ward": rng.choice(["east", "west", "north"], n),
        }
    )
    risk = frame["age"] / 15 + frame["weight"] / 10 + frame["income"] / 2e4 + frame["smokes"]
    frame = frame.with_columns(
        pl.when(pl.Series(rng.random(n) > 0.1)).then(name)
        for name in ("age", "weight", "seen", "smokes", "ward")
    )
    return frame.with_columns(risk=(risk + rng.normal(0, 0.3, n)).round(2))


def read_back(frame):
    return list(csv.DictReader(io.StringIO(frame.write_csv())))


CONTAINERS = {
    "dicts": read_back,
    "pandas": lambda frame: pd.DataFrame(read_back(frame)),
    "polars": lambda frame: frame.cast(pl.String),
}


def resolved(cells, name="x", **others):
    return resolve_class(Node(name, (name,)), as_table({name: cells, **others}))


@pytest.mark.parametrize("kind", [gl.GaussianNetwork, gl.MarginNetwork, gl.PerceptronNetwork])
def test_networks_learn_from_text_as_from_values(typed, kind):
    expected = kind().fit(typed).predict(typed, "risk")
    network = kind().fit(read_back(typed))
    np.testing.assert_allclose(network.predict(read_back(typed), "risk"), expected, atol=1e-6)
    np.testing.assert_allclose(network.predict(typed, "risk"), expected, atol=1e-6)


@pytest.mark.parametrize(
    "kind", [gl.AdditiveRegressor, gl.AdditiveClassifier, gl.AdditiveSVC, gl.AdditiveLSSVC]
)
def test_table_estimators_learn_from_text_as_from_values(typed, kind):
    X, y = typed.drop("risk"), typed["risk"]
    y = y if kind is gl.AdditiveRegressor else y > y.median()
    model = kind().fit(X, y)
    expected = model.contributions(X)
    np.testing.assert_allclose(model.contributions(read_back(X)), expected, atol=1e-6)
    np.testing.assert_allclose(kind().fit(read_back(X), y).contributions(X), expected, atol=1e-6)


@pytest.mark.parametrize("kind", [gl.AdditiveRegressor, gl.NetworkRegressor])
def test_a_regressor_takes_its_target_as_text(typed, kind):
    X, y = typed.select("weight", "risk"), typed["income"]
    expected = kind().fit(X, y).predict(X)
    np.testing.assert_allclose(kind().fit(X, y.cast(pl.String)).predict(X), expected)


@pytest.mark.parametrize("container", CONTAINERS)
def test_gaps_in_text_are_filled_with_text(typed, container):
    X = CONTAINERS[container](typed)
    expected = gl.GaussianNetwork().fit(typed).impute(typed)
    filled = as_table(gl.GaussianNetwork().fit(X).impute(X))
    cells = pl.DataFrame({name: filled[name].cells().tolist() for name in filled.names})
    assert set(cells.dtypes) == {pl.String}
    found = pl.read_csv(cells.write_csv().encode(), schema=typed.schema)
    assert found.drop("weight").equals(expected.drop("weight"))
    np.testing.assert_allclose(found["weight"], expected["weight"])


def test_a_stream_of_text_may_change_its_mind():
    rng = np.random.default_rng(0)
    network = gl.PerceptronNetwork()
    for size in (1, 2, 8, 30, 100, 200):
        shop = rng.integers(1, 6, size)
        network.partial_fit(
            {"shop": shop.astype(str), "sales": shop % 2 + rng.normal(0, 0.1, size)}
        )
    assert network.predict({"shop": ["1", "2"]}, "sales") == pytest.approx([1, 0], abs=0.2)


@pytest.mark.parametrize("form", ["{} kg", "{}kg", "${}", "{}%", "{} mg/dL", "{} °C"])
def test_a_unit_is_remembered_and_written_back(form, tmp_path):
    x = np.arange(40, 100)
    X = {"x": [form.format(value) for value in x], "y": 2.0 * x}
    gl.save(gl.GaussianNetwork().fit(X), tmp_path / "m")
    network = gl.load(tmp_path / "m")
    assert network.predict({"x": [form.format(60.5), 70]}, "y") == pytest.approx([121, 140], 0.01)
    filled = network.impute({"x": [form.format(50), ""], "y": [100, 140]})
    assert filled["x"] == [form.format(50), form.format(70)]
    with pytest.raises(ValueError, match=r"'x' held numbers in training, in .* row 1 has '132 lb'"):
        network.predict({"x": [form.format(60), "132 lb"]}, "y")


def test_the_columns_of_a_vector_keep_their_units():
    X = {"a": [f"{i} kg" for i in range(40)], "b": [f"{i % 7}.5" for i in range(40)]}
    model = gl.AdditiveRegressor([["a", "b"]]).fit(X, np.arange(40.0))
    assert model.predict({"a": ["20 KG"], "b": [6.5]}) == pytest.approx([20], abs=1)
    with pytest.raises(ValueError, match="in 'kg', but row 0 has '44 lb'"):
        model.predict({"a": ["44 lb"], "b": ["1.5"]})


NUMBERS = [str(value) for value in range(100, 160)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*NUMBERS, "not done"], "holds numbers, but row 60 has 'not done'"),
        ([*NUMBERS, "<0.3"], "row 60 has '<0.3'"),
        ([*(f"{n} kg" for n in NUMBERS), "132 lb"], "in 'kg', but row 60 has '132 lb'"),
        ([f"{n},5" for n in NUMBERS], "local style, such as '100,5'.*read_table"),
        ([f"{day}/04/2024" for day in range(1, 30)], "local style"),
        ([*(f"2024-04-{day}" for day in range(10, 30)), "soon"], "holds dates, but row 20"),
    ],
)
def test_text_that_is_nearly_numbers_is_refused(cells, message):
    with pytest.raises(ValueError, match=message + ".*kind='label'"):
        resolved(cells)
    assert resolve_class(Node("x", ("x",), kind="label"), as_table({"x": cells})).kind == "label"


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ["01234", *NUMBERS]),
        ("x", [f"{10**17 + i}" for i in range(30)]),
        ("zip", NUMBERS),
        ("user_id", NUMBERS),
        ("x", ["0", "1", ""]),
        ("x", ["0", "1", "2", "3+"]),
        ("x", [f"{row}{seat}" for row in range(1, 30) for seat in "ABC"]),
        ("x", ["1st", "2nd", "3rd"]),
        ("x", ["2024-01-01", "2024-06-01", "2025-01-01"]),
    ],
)
def test_codes_stay_labels(name, cells):
    source = resolved(cells * 4, name)
    assert (source.kind, source.dtypes) == ("label", ("text",))


def test_whole_numbers_as_text_beside_real_ones_are_levels_unless_their_order_tells():
    rng = np.random.default_rng(0)
    x, effects = rng.integers(0, 50, 500), rng.normal(size=50)
    assert resolved(x.astype(str), y=effects[x]).kind == "label"
    assert resolved((x % 5).astype(str), y=x % 5 + effects[x]).kind == "label"
    assert resolved(x.astype(str), y=x, z=effects[x].round(2).astype(str)).kind == "number"
    with pytest.raises(ValueError, match=r"order tells of 'y'.*kind='number'.*kind='label'"):
        resolved(x.astype(str), y=np.abs(x - 25) + effects[x])


def test_thousands_signs_and_zones_are_read():
    table = as_table({"x": ["1,234.5", "-$3", " 2e3 ", "NA", 7]})
    np.testing.assert_equal(table["x"].quantified().values, [1234.5, -3, 2000, np.nan, 7])
    table = as_table({"x": ["1970-01-02T12:00:00+06:00", "1970-01-03"]})
    assert table["x"].quantified().values.tolist() == [1.25, 2]


def test_labels_that_were_digits_are_asked_with_numbers():
    network = gl.GaussianNetwork().fit({"x": ["0", "1"] * 20, "y": [0.5, 9.5] * 20})
    assert network.predict({"x": [1, 0]}, "y") == pytest.approx([9.5, 0.5], abs=0.1)
    assert network.impute({"x": [0, None], "y": [0.5, 9.5]})["x"] == [0, 1]


def test_labels_that_were_no_text_are_asked_with_text():
    for cells in ([1, 2, 3], [True, False]):
        network = gl.GaussianNetwork().fit(
            {"x": pd.Categorical(cells * 20), "y": [10.0 * cell for cell in cells] * 20}
        )
        expected = network.predict({"x": cells}, "y")
        assert network.predict({"x": list(map(str, cells))}, "y").tolist() == expected.tolist()


@pytest.mark.parametrize("kind", [gl.AdditiveClassifier, gl.AdditiveRegressor])
def test_an_empty_target_is_no_class_and_no_number(kind):
    with pytest.raises(ValueError, match="y is missing .* in 10 of 30 rows"):
        kind().fit({"x": np.arange(30) / 7}, ["1", "2", ""] * 10)


def test_a_sample_of_a_large_table_knows_that_its_codes_repeat():
    rng = np.random.default_rng(0)
    table = as_table({"x": rng.integers(0, 500, 20_000).astype(str), "y": rng.random(20_000)})
    assert resolve_class(Node("x", ("x",)), table.take(slice(0, None, 40))).kind == "label"


def test_digits_beside_vectors_are_labels():
    rng = np.random.default_rng(0)
    digits = rng.integers(10, size=100)
    table = as_table({"digit": digits.astype(str), "pixels": rng.normal(size=(100, 3))})
    assert resolve_class(Node("digit", ("digit",)), table).kind == "label"
