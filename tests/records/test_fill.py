import copy
import datetime as dt

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from graphlearn.records import as_table, object_array, with_fills

ROW = np.array([1])
COLUMNS = {
    "float": ([0.5, None], np.array([2.5]), 2.5),
    "int": ([3, None], np.array([4]), 4),
    "text": (["a", None], object_array(["longer"]), "longer"),
    "bool": ([True, None], np.array([False]), False),
    "time": (
        [dt.datetime(2024, 1, 1), None],
        np.array(["2024-03-01T12"], "M8[ms]"),
        dt.datetime(2024, 3, 1, 12),
    ),
    "empty": ([None, None], object_array(["x"]), "x"),
}


def nullable(columns):
    return pd.DataFrame(columns).convert_dtypes()


def dicts(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@pytest.mark.parametrize("container", [dict, dicts, pd.DataFrame, nullable, pl.DataFrame, pa.table])
def test_cells_are_set_in_a_copy_of_the_same_kind(container):
    X = container({name: list(cells) for name, (cells, _, _) in COLUMNS.items()})
    fills = {name: (ROW, values) for name, (_, values, _) in COLUMNS.items()}
    filled = with_fills(X, fills | {"new": (np.arange(2), np.array([1.0, 2.0]))})
    assert type(filled) is type(X)
    for name, (cells, _, expected) in COLUMNS.items():
        assert as_table(filled)[name].cells().tolist() == [cells[0], expected]
        assert as_table(X)[name].cells().tolist() == cells
    assert as_table(filled)["new"].cells().tolist() == [1, 2]


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"c": pd.Categorical(["a", None])}),
        pl.DataFrame({"c": pl.Series(["a", None], dtype=pl.Enum(["a"]))}),
        pl.DataFrame({"c": pl.Series(["a", None], dtype=pl.Categorical)}),
        pa.table({"c": pa.array(["a", None]).dictionary_encode()}),
    ],
)
def test_a_category_column_takes_a_level_that_it_lacks(X):
    column = as_table(with_fills(X, {"c": (ROW, object_array(["b"]))}))["c"]
    assert (column.dtype, column.cells().tolist()) == ("category", ["a", "b"])


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_vectors_are_filled_in_cells(container):
    filled = with_fills(container({"v": [[1.0, 2.0], None]}), {"v": (ROW, np.array([[3.0, 4.0]]))})
    assert [list(cell) for cell in as_table(filled)["v"].cells()] == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    "container", [dict, pd.DataFrame, lambda c: pl.DataFrame(c, {"g": pl.Object})]
)
def test_a_graph_is_filled_whole(container):
    first, second = nx.path_graph(2), nx.path_graph(3)
    filled = with_fills(container({"g": [first, None]}), {"g": (ROW, object_array([second]))})
    assert as_table(filled)["g"].cells().tolist() == [first, second]


@pytest.mark.parametrize(
    "X",
    [
        np.array([[1, 2], [3, np.nan]], np.float32),
        np.ma.array([[1, 2], [3, 0]], mask=[[0, 0], [0, 1]]),
        [[1, 2], [3, None]],
    ],
)
def test_an_array_keeps_its_type(X):
    before, filled = copy.deepcopy(X), with_fills(X, {1: (ROW, np.array([4.0]))})
    assert (type(filled), getattr(filled, "dtype", None)) == (type(X), getattr(X, "dtype", None))
    assert np.ma.array(filled).tolist() == [[1, 2], [3, 4]]
    assert repr(X) == repr(before)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("kind", ["text", "bool", "time"])
def test_a_column_hidden_with_nan_takes_the_type_of_its_class(container, kind):
    _, values, expected = COLUMNS[kind]
    filled = with_fills(container({"c": [np.nan, np.nan]}), {"c": (ROW, values)})
    assert repr(as_table(filled)["c"].cells().tolist()) == repr([None, expected])


def test_a_dictionary_of_numbers_stays_one():
    X = pa.table({"c": pa.array([7, None]).dictionary_encode()})
    column = as_table(with_fills(X, {"c": (ROW, np.array([9]))}))["c"]
    assert (column.dtype, column.cells().tolist()) == ("category", [7, 9])


def test_a_time_zone_is_kept():
    X = pd.DataFrame({"t": pd.to_datetime(["2024-01-01", None]).tz_localize("Europe/Paris")})
    filled = with_fills(X, {"t": (ROW, np.array(["2024-03-01T12"], "M8[ms]"))})["t"]
    assert (filled.dtype, filled[1].hour) == (X["t"].dtype, 13)
