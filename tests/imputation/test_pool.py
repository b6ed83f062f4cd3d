from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import graphlearn as gl

rng = np.random.default_rng(0)
ESTIMATES, ERRORS = rng.normal([1, -0.3], 0.2, (5, 2)), rng.uniform(0.2, 0.4, (5, 2))


def by_hand(estimates, errors, complete, level):
    m, within, between = len(estimates), np.mean(errors**2), np.var(estimates, ddof=1)
    total, ratio = within + (1 + 1 / m) * between, (1 + 1 / m) * between / within
    freedom = (m - 1) * (1 + 1 / ratio) ** 2
    if complete:
        observed = (complete + 1) / (complete + 3) * complete * within / total
        freedom = freedom * observed / (freedom + observed)
    mean, error = estimates.mean(), np.sqrt(total)
    ends, p = (
        stats.t.interval(level, freedom, mean, error),
        2 * stats.t.cdf(-abs(mean) / error, freedom),
    )
    return [mean, error, *ends, p, (ratio + 2 / (freedom + 3)) / (ratio + 1)]


@pytest.mark.parametrize("complete", [None, 18])
def test_it_is_rubins_rules_with_barnard_and_rubins_freedom(complete):
    fits = list(zip(ESTIMATES, ERRORS, strict=True))
    if complete:
        fits = [SimpleNamespace(params=a, bse=b, df_resid=complete) for a, b in fits]
    pooled = gl.pool(iter(fits), level=0.9)
    assert pooled["term"].to_list() == [0, 1]
    expected = [by_hand(a, b, complete, 0.9) for a, b in zip(ESTIMATES.T, ERRORS.T, strict=True)]
    np.testing.assert_allclose(pooled.drop("term").to_numpy(), expected)


def test_terms_are_matched_by_name():
    fits = [
        (pd.Series(a, ["a", "b"])[::order], pd.Series(b, ["a", "b"]))
        for a, b, order in zip(ESTIMATES, ERRORS, [1, -1, 1, -1, 1], strict=True)
    ]
    pooled = gl.pool(fits)
    assert pooled["term"].to_list() == ["a", "b"]
    assert pooled.drop("term").equals(gl.pool(zip(ESTIMATES, ERRORS, strict=True)).drop("term"))


def test_copies_that_agree_give_the_complete_data_interval():
    row = gl.pool([(2.0, 0.5)] * 3).row(0)
    assert row == pytest.approx((0, 2, 0.5, 1.02002, 2.97998, 6.334e-5, 0), abs=1e-5)


def test_statsmodels_pools_to_the_same_estimates_and_errors():
    api = pytest.importorskip("statsmodels.api")
    frame = pd.DataFrame(rng.normal(size=(80, 3)), columns=[*"xyz"])
    frame.loc[:20, "x"] = np.nan
    mice = api.MICE("y ~ x + z", api.OLS, api.MICEData(frame))
    theirs, ours = mice.fit(2, 5), gl.pool(mice.results_list)
    assert ours["term"].to_list() == ["Intercept", "x", "z"]
    np.testing.assert_allclose(
        ours[["estimate", "standard_error"]].to_numpy().T, [theirs.params, theirs.bse]
    )


@pytest.mark.parametrize(
    ("fits", "cause"),
    [
        ([([1], [1])], "two or more"),
        ([([1], [1]), ([1, 2], [1, 1])], "differ in the term"),
        ([([1, 2], [1])] * 2, "one standard error"),
        ([([1], [-1])] * 2, "0 or more"),
        ([1.0, 2.0], "statsmodels result"),
    ],
)
def test_what_cannot_be_pooled_is_refused(fits, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        gl.pool(fits)


@pytest.mark.filterwarnings("ignore")
def test_clustered_mixed_and_multinomial_results_are_read_as_they_report():
    smf = pytest.importorskip("statsmodels.formula.api")
    frame = pd.DataFrame({"x": rng.normal(size=90), "g": np.arange(90) % 5, "k": np.arange(90) % 3})
    frame["y"] = frame["x"] + frame["g"] + rng.normal(size=90)
    robust = smf.ols("y ~ x", frame).fit(cov_type="cluster", cov_kwds={"groups": frame["g"]})
    assert gl.pool([robust] * 2)["high"][1] > robust.params["x"] + 2.7 * robust.bse["x"]
    mixed = smf.mixedlm("y ~ x", frame, groups="g").fit()
    assert gl.pool([mixed] * 2)["term"].to_list() == ["Intercept", "x"]
    assert gl.pool([smf.mnlogit("k ~ x", frame).fit(disp=0)] * 2)["term"][-1] == "x [2]"
    with pytest.raises(ValueError, match="differ in the term"):
        gl.pool([({"a": 1, "b": 2}, {"b": 0.1, "c": 5})] * 2)
