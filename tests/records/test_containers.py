import datetime as dt
from decimal import Decimal

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from graphlearn.records import as_column, as_table, concat_columns

DAY = dt.datetime(1970, 1, 3)


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        *(([1.5, gap], 1.5) for gap in (None, np.nan, pd.NA, pd.NaT, np.ma.masked, Decimal("NaN"))),
        *((["a", gap], "a") for gap in (None, np.nan, pd.NA, np.datetime64("NaT", "s"))),
        ([True, None], True),
        ([2**60 + 1, None], 2**60 + 1),
        ([{"a"}, np.nan], {"a"}),
        ([[1.0, 2.0], [np.nan, None]], [1.0, 2.0]),
        (np.ma.array([3, 4], mask=[0, 1]), 3),
        (np.ma.array([3.0, np.inf], mask=[0, 1]), 3),
        (np.ma.array(["a", "b"], mask=[0, 1]), "a"),
        *(
            (pd.Series([1, None], dtype=t), 1)
            for t in ("Int64", "Float32", "category", "int64[pyarrow]")
        ),
        *((pd.Series(["a", None], dtype=t), "a") for t in (object, "string", "category")),
        (pd.Series([True, None], dtype="boolean"), True),
        (pd.Series([DAY, None]), DAY),
        (pd.Series([DAY, None]).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"), DAY),
        (pd.Series([dt.timedelta(hours=6), None]), dt.timedelta(hours=6)),
        *((pl.Series([1.5, gap]), 1.5) for gap in (None, np.nan)),
        *(
            (pl.Series(["a", None], dtype=t), "a")
            for t in (pl.String, pl.Categorical, pl.Enum(["b", "a"]))
        ),
        (pl.Series([DAY.date(), None]), DAY.date()),
        (pl.Series([2**60 + 1, None]), 2**60 + 1),
        (pa.chunked_array([[2**60 + 1, None]]), 2**60 + 1),
        (pd.Series([-(2**60) - 1, None], dtype="int64[pyarrow]"), -(2**60) - 1),
        (pl.Series([Decimal("1.5"), None]), 1.5),
        (pa.chunked_array([["a", None]]), "a"),
        (pa.array([7, None]), 7),
        (pa.chunked_array([pa.array(["a", None]).dictionary_encode()]), "a"),
    ],
)
def test_every_kind_of_gap_is_missing(cells, first):
    assert as_column(cells, "x").cells().tolist() == [first, None]


def test_every_container_gives_the_same_columns():
    columns = {"n": [1.5, None, 3.0], "s": ["a", "b", None]}
    containers = [
        columns, pd.DataFrame(columns), pl.DataFrame(columns), pa.table(columns),
        [{"n": 1.5, "s": "a"}, {"s": "b"}, {"n": 3.0}],
    ]  # fmt: skip
    for table in map(as_table, containers):
        assert {name: table[name].cells().tolist() for name in table.names} == columns
    rows = as_table([[1.5, "a"], [None, "b"], [3.0, None]])
    assert [rows[j].cells().tolist() for j in (0, 1)] == list(columns.values())


def test_a_2d_array_in_a_dict_is_a_column_of_vectors():
    column = as_table({"v": np.array([[1, 2], [np.nan, np.nan], [np.nan, 3]])})["v"]
    assert column.is_vectors
    assert column.observed.tolist() == [True, False, True]


def test_graphs_of_equal_size_stay_graphs():
    graphs = [nx.path_graph(3), nx.cycle_graph(3)]
    assert as_table({"g": graphs})["g"].objects().tolist() == graphs


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "duplicate headers: 'a'"),
        (pa.table([[1], [2]], names=["a", "a"]), "duplicate headers: 'a'"),
        ({"a": [1, 2], "b": [1]}, "'b' has 1 cells"),
        ({"a": 1}, "list of one dict"),
        ([[1, 2], [3]], "row 1"),
        ([{"a": 1}, 3], "row 1"),
        (np.zeros(3), "Reshape"),
        (scipy.sparse.eye(2), "sparse"),
        ("table.csv", "data frame"),
    ],
)
def test_a_malformed_container_is_explained(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        as_table(X)


@pytest.mark.parametrize("X", [np.array([[0.0], [1], [2], [-np.inf]]), {0: [0, 1, 2, -np.inf]}])
def test_infinity_keeps_its_row_in_a_slice(X):
    with pytest.raises(ValueError, match="column 0 .* row 3"):
        as_table(X).take(slice(2, 4))[0]


@pytest.mark.parametrize(
    "parts", [([1, 2], [None], [2.5]), (["a"], [None], ["b", "a"]), ([None], [DAY])]
)
def test_pieces_typed_apart_join_as_one_column(parts):
    whole = as_column([cell for part in parts for cell in part], "x")
    joined = concat_columns([as_column(part, "x") for part in parts])
    assert (joined.dtype, joined.cells().tolist()) == (whole.dtype, whole.cells().tolist())


def test_a_few_rows_of_numbers_are_typed_as_many_are():
    cells = {"long": 2**60 + 1, "int": np.uint8(3), "bool": True, 0: np.float32(0.1), 1: np.nan}
    frame = pd.DataFrame({name: np.full(100, cell) for name, cell in cells.items()})
    few, many = as_table(frame[:2]), as_table(frame)
    for name in cells:
        assert few[name].dtype == many[name].dtype
        assert few[name].cells().tolist() == many[name].cells()[:2].tolist()
