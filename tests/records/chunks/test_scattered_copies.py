"""Copies in records that are too many to judge at once, wherever those copies lie."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import graphlearn as gl
from graphlearn.records import as_chunks, as_table, concat_tables, matched_rows, stream_chunks
from graphlearn.relations import screen

N = 130_000


def sales():
    rng = np.random.default_rng(0)
    shop = rng.choice(["north", "south", None], N)
    return pd.DataFrame({"price": rng.normal(size=N), "cost": rng.normal(size=N), "shop": shop})


@pytest.mark.parametrize(
    "chunked",
    [
        lambda X: as_chunks(dd.from_pandas(X, 3)),
        lambda X: as_chunks(dd.from_pandas(X.assign(k=X.index % 7), 3).shuffle("k")),
        lambda X: stream_chunks(lambda: (X[at : at + 50_000] for at in range(0, len(X), 50_000))),
    ],
    ids=["dask", "shuffled", "stream"],
)
def test_a_table_that_was_appended_twice_is_learned_once(chunked):
    X = sales()
    with pytest.warns(gl.DataWarning, match="left out 130,000 of 260,000 rows that repeat"):
        chunks, names = screen(chunked(pd.concat([X, X], ignore_index=True)), list(X), ())
    prices = concat_tables([part.select(names) for part in chunks])["price"].values
    assert np.array_equal(np.sort(prices), np.sort(X["price"]))
    assert chunks.sample(names, 100, 0)[1] == N


def test_equal_rows_of_few_levels_are_frequencies():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(12, size=(2 * N, 5)), columns=[*"abcde"])
    chunks = as_chunks(dd.from_pandas(X, 3))
    assert screen(chunks, list(X), ())[0] is chunks


def test_a_row_is_matched_by_its_cells_to_one_that_no_other_took():
    others = as_table({"text": ["b", "a", "a", None], "tags": [{1, 9}, {2}, {2}, {3}]})
    rows = as_table({"text": ["a", None, "a", "a", "b"], "tags": [{2}, {3}, {2}, {2}, {9, 1}]})
    assert matched_rows(rows, others).tolist() == [1, 3, 2, -1, 0]
