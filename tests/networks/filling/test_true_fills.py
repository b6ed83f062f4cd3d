"""Fills and draws that could be true: on their scale, in order, exact and within their type."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import graphlearn as gl


def holed(X, share=0.15):
    return X.mask(np.random.default_rng(1).random(X.shape) < share)


def completions(network, X):
    return [network.impute(X), *network.sample(X, n_draws=1)]


@pytest.mark.parametrize("codes", [[10, 20, 30, 40, 50], [0.25, 0.5, 1, 2.5]])
def test_a_number_with_few_values_is_filled_with_one_of_them(make, codes):
    rng = np.random.default_rng(0)
    place = rng.integers(len(codes), size=200)
    X = holed(pd.DataFrame({"code": np.take(codes, place), "covariate": rng.normal(place, 0.7)}))
    X.loc[0, "code"] = (codes[1] + codes[2]) / 2
    network, gaps = make().fit(X), X["code"].isna()
    fills = network.impute(X)["code"][gaps]
    assert fills.isin(codes).all()
    assert fills.nunique() > 2
    assert network.impute(X, lower={"code": codes[1] * 1.1})["code"][gaps].isin(codes[2:]).all()


def test_an_order_is_found_though_the_ranges_overlap_little():
    rng = np.random.default_rng(0)
    days = np.cumsum([rng.uniform(0, 10, 200), *rng.uniform(5, 12, (2, 200))], axis=0)
    filled = gl.GaussianNetwork().fit(days.T).impute(np.array([[5, np.nan, 8], [30, np.nan, 33]]))
    assert (np.diff(filled) > 0).all()


def test_a_fill_lies_between_neighbours_that_are_closer_than_any_in_training(make):
    rng = np.random.default_rng(0)
    days = np.cumsum([rng.integers(300, size=200), *rng.integers(5, 15, (3, 200))], axis=0)
    network = make().fit(dict(zip(["in", "scan", "surgery", "home"], days, strict=True)))
    asked = pd.DataFrame({"in": [30, 100], "scan": [30, None], "home": [33, 106]})
    for filled in completions(network, asked):
        assert filled["surgery"][0] in (31, 32)
        assert 100 < filled["scan"][1] < filled["surgery"][1] < 106


@pytest.mark.parametrize("price", [4e5, 4e7])
@pytest.mark.parametrize("small", [["fee"], ["fee", "tip", "stamp"]])
def test_a_total_is_exact_however_small_some_of_its_parts_are(price, small):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 12))).add_prefix("other")
    X[small] = rng.uniform(0, 20, (300, len(small))).round(2)
    X["price"] = rng.normal(price, price / 5, 300).round()
    X["total"] = X[["price", *small]].sum(axis=1)
    X = holed(X, 0.1)
    for filled in completions(gl.GaussianNetwork().fit(X), X):
        assert (filled[["price", *small]].sum(axis=1) - filled["total"]).abs().max() < 1e-4


def test_a_mistyped_record_does_not_hide_a_total():
    X = pd.DataFrame(np.random.default_rng(0).gamma(5, [1e4, 1], (300, 2)), columns=["a", "b"])
    X["total"] = X.sum(axis=1) * np.where(X.index == 7, 2, 1)
    (filled,) = gl.GaussianNetwork().fit(X).impute([{"a": 50_000.0, "total": 50_003.25}])
    assert filled["b"] == pytest.approx(3.25)


def test_draws_follow_records_beyond_the_training_range():
    x = np.random.default_rng(0).uniform(0, 10, 300)
    X = pd.DataFrame({"x": x, "y": np.random.default_rng(1).normal(2 * x, 0.5)})
    later = X + np.array([10, 20])
    asked = later.assign(y=later["y"].mask(later.index % 4 == 0))
    (copy,) = gl.GaussianNetwork().fit(X).sample(asked, n_draws=1)
    assert (copy["y"] - later["y"]).abs().max() < 3


def test_parts_with_few_values_keep_them_under_a_total():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"price": rng.integers(50, 200, 300), "post": rng.choice([0, 5, 12], 300)})
    X = holed(X.assign(total=X.sum(axis=1)), 0.25)
    for filled in completions(gl.GaussianNetwork().fit(X), X):
        assert filled["post"].isin([0, 5, 12]).all()
        assert (filled["price"] + filled["post"] == filled["total"]).all()


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_fills_do_not_depend_on_the_unit(make, unit):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.gamma(5, size=(120, 2)), columns=["a", "b"])
    X = holed(X.assign(total=X.sum(axis=1), near=rng.normal(X["a"], 0.3)), 0.1)
    usual, scaled = (completions(make().fit(X * u), X * u) for u in (1, unit))
    np.testing.assert_allclose(scaled[0] / unit, usual[0], atol=0.5)
    np.testing.assert_allclose(scaled[1]["a"] + scaled[1]["b"], scaled[1]["total"])


@pytest.fixture(scope="module")
def doubling():
    return gl.GaussianNetwork().fit({"x": np.arange(100), "y": 2 * np.arange(100)})


SMALL = pa.table({"x": [3, 75], "y": pa.array([6, None], pa.int8())})
MASKED = np.ma.masked_array([6, 0], [False, True], np.int8)


@pytest.mark.parametrize(
    "X",
    [
        SMALL,
        pl.from_arrow(SMALL),
        pl.from_arrow(SMALL).cast({"y": pl.Decimal(3, 1)}),
        pl.from_arrow(SMALL).cast({"y": pl.Decimal(3, 1)}).to_arrow(),
        SMALL.to_pandas().astype({"y": "Int8"}),
        SMALL.to_pandas(types_mapper=pd.ArrowDtype),
        {"x": [3, 75], "y": MASKED},
        np.ma.masked_array([(3, 6), (75, 0)], [(0, 0), (0, 1)], [("x", "i1"), ("y", "i1")]),
    ],
)
def test_a_type_that_is_too_narrow_for_a_fill_is_widened(doubling, X):
    for filled in completions(doubling, X):
        assert pa.array(filled["y"]).to_pylist() == [6, 150]


def test_a_polars_column_may_be_named_like_a_pattern():
    X = pl.DataFrame(
        {"^y$": [*range(0, 120, 2), None], "*": [*range(60), 20], "y": 0.5 * np.arange(61) % 7}
    )
    assert gl.GaussianNetwork().fit(X).impute(X).row(60)[:2] == (40, 20)
    assert gl.NetworkImputer().fit_transform(X).columns == X.columns
