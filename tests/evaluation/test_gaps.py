import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import graphlearn as gl


def study(n=600, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        rng.normal(size=(n, 7)), columns=["age", "random", "late", "a", "b", "c", "rare"]
    )
    X["sex"] = rng.choice(["f", "m", "x"], n, p=[0.5, 0.4, 0.1])
    X["births"] = np.where(X["sex"] == "f", rng.poisson(2, n), np.nan)
    X.loc[rng.random(n) < 0.2, "random"] = np.nan
    X.loc[2 * X["age"] + rng.logistic(size=n) > 1, "late"] = np.nan
    X.loc[(dropped := rng.random(n)) < 0.2, ["a", "b"]] = np.nan
    X.loc[dropped < 0.3, "c"] = np.nan
    X.loc[:1, "rare"] = np.nan
    return X.assign(notes=[f"seen on ward {i} again" for i in range(n)], empty=None)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_each_mechanism_is_told_apart(container):
    found = gl.explain_gaps(container(X := study()))
    rows = {row.pop("column"): row for row in found.iter_rows(named=True)}
    assert list(rows) == ["random", "late", "a", "b", "c", "rare", "births", "empty"]
    assert rows["late"]["missing"] == X["late"].isna().mean()
    assert rows["random"]["auc"] == pytest.approx(0.5, abs=0.1)
    assert rows["late"]["auc"] == pytest.approx(0.86, abs=0.04)
    assert rows["births"]["auc"] == 1
    assert [rows[name]["driver"] for name in ("random", "late", "births")] == [None, "age", "sex"]
    assert {name: row["rule"] for name, row in rows.items() if row["rule"]} == {
        "births": "whenever sex = m or x",
        "c": "whenever a is missing",
    }
    assert rows["rare"]["auc"] is rows["empty"]["auc"] is None


def test_a_complete_table_has_no_rows():
    assert gl.explain_gaps({"x": [1, 2]}).columns == ["column", "missing", "auc", "driver", "rule"]
    assert gl.explain_gaps(np.ones((3, 2))).is_empty()


@pytest.mark.parametrize("by_value", [False, True])
def test_drop_out_is_explained_by_earlier_values_and_not_by_earlier_gaps(by_value):
    rng = np.random.default_rng(1)
    visits = rng.normal(size=(600, 1)) + rng.normal(size=(600, 4))
    leaves = 2 * by_value * visits[:, :3] + rng.logistic(size=(600, 3)) > 1
    visits[:, 1:][leaves.cumsum(axis=1) > 0] = np.nan
    found = gl.explain_gaps(visits)
    if by_value:
        assert found["auc"].min() > 0.75
        assert found["driver"].to_list() == ["0"] * 3
    else:
        assert found["auc"].to_list() == pytest.approx([0.5] * 3, abs=0.07)
        assert found["driver"].null_count() == 3


@pytest.mark.parametrize("cause", ["middle", "site", "change"])
def test_a_driver_that_is_not_a_trend_is_found_among_many_columns(cause):
    rng = np.random.default_rng(2)
    X = pd.DataFrame(rng.normal(size=(1200, 40))).add_prefix("x")
    X["middle"], X["site"] = rng.exponential(size=len(X)), rng.choice(list("abcdefghij"), len(X))
    X["change"] = X["x0"] + 0.5 * rng.normal(size=len(X))
    odds = {
        "middle": 3.0 * X["middle"].between(0.4, 1.2),
        "site": 3.0 * X["site"].isin(["b", "e", "h"]),
        "change": 4 * (X["change"] - X["x0"]),
    }[cause]
    gaps = odds + rng.logistic(size=len(X)) > 2
    _, _, auc, driver, _ = gl.explain_gaps(X.assign(y=np.where(gaps, np.nan, 1.0))).row(0)
    assert driver == cause
    assert auc == pytest.approx(roc_auc_score(gaps, odds), abs=0.04)


def test_constant_and_blank_columns_explain_nothing():
    X = {"y": [None, 1.0, 2.0, 3.0] * 10, "same": [1.5] * 40, "a": ["a"] * 40, "blank": [" "] * 40}
    assert gl.explain_gaps(X).row(0) == ("y", 0.25, 0.5, None, None)


def test_numbers_and_gaps_that_are_written_as_text_are_explained_alike():
    X = study()[["age", "late", "random"]].round(3)
    X.loc[X["age"] > 0.5, "late"] = np.nan
    written = {name: ["NA" if np.isnan(x) else str(x) for x in X[name]] for name in X}
    assert gl.explain_gaps(written).rows() == gl.explain_gaps(X).rows()


def test_images_are_passed_over_as_texts_are():
    X = study()
    photos = [f"photos/{row}.jpg" for row in range(len(X))]
    assert gl.explain_gaps(X.assign(photo=photos)).rows() == gl.explain_gaps(X).rows()
