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
    return [mean, error, *ends, p, (ratio + 2 / (freedom + 3)) / (ratio + 1), freedom]


@pytest.mark.parametrize("complete", [None, 18])
def test_it_is_rubins_rules_with_barnard_and_rubins_freedom(complete):
    fits = list(zip(ESTIMATES, ERRORS, strict=True))
    if complete:
        fits = [SimpleNamespace(params=a, bse=b, df_resid=complete) for a, b in fits]
    pooled = gl.pool(iter(fits), level=0.9)
    assert pooled["term"].to_list() == [0, 1]
    expected = [by_hand(a, b, complete, 0.9) for a, b in zip(ESTIMATES.T, ERRORS.T, strict=True)]
    np.testing.assert_allclose(pooled.drop("term").to_numpy(), expected)


@pytest.mark.parametrize(
    "fit",
    [
        ([2.0], [[0.25]]),
        (2.0, np.array([[0.25]])),
        (pd.Series({"x": 2.0}), pd.DataFrame({"x": {"x": 0.25}})),
        ([2.0], [0.5]),
        ([[2.0]], [[0.5]]),
    ],
)
def test_the_covariance_of_one_term_is_not_taken_for_its_standard_error(fit):
    assert gl.pool([fit, fit])["estimate", "standard_error"].rows() == [(2.0, 0.5)]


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
    assert row == pytest.approx((0, 2, 0.5, 1.02002, 2.97998, 6.334e-5, 0, np.inf), abs=1e-5)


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
        ([([1, 2], [1, 1]), ([1, 2], [1, np.nan])], "fit 1 has no finite .* for 1"),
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
    robust = smf.ols("y ~ x", frame).fit(
        cov_type="cluster", cov_kwds={"groups": frame["g"]}, use_t=True
    )
    assert gl.pool([robust] * 2)["high"][1] > robust.params["x"] + 2.7 * robust.bse["x"]
    mixed = smf.mixedlm("y ~ x", frame, groups="g").fit()
    assert gl.pool([mixed] * 2)["term"].to_list() == ["Intercept", "x"]
    assert gl.pool([smf.mnlogit("k ~ x", frame).fit(disp=0)] * 2)["term"][-1] == "x [2]"
    with pytest.raises(ValueError, match="differ in the term"):
        gl.pool([({"a": 1, "b": 2}, {"b": 0.1, "c": 5})] * 2)


def trial():
    """Six copies of a three-arm trial, in which a third of the outcomes and of x were drawn."""
    rng = np.random.default_rng(1)
    x, arm, drawn = rng.normal(size=40), np.arange(40) % 3, np.arange(40) < 13
    y, time = x + arm / 2 + rng.normal(size=40), rng.exponential(np.exp(-x))
    fixed = {"arm": np.array([*"abc"])[arm], "time": time, "event": (np.arange(40) % 4 > 0) * 1}
    noises = rng.normal(size=(6, 2, 40)) * drawn
    return [pd.DataFrame({"x": x + a / 2, "y": y + b} | fixed) for a, b in noises]


ARM = {"arm": ["arm[T.b]", "arm[T.c]"]}


def test_it_agrees_with_pool_and_d1_of_mice():
    smf = pytest.importorskip("statsmodels.formula.api")
    fits = [smf.ols("y ~ x + arm", copy).fit() for copy in trial()]
    *_, x, arm = gl.pool(fits, joint=ARM).iter_rows(named=True)
    # From mice 3.15.0 and mitml 0.4.4, on the same copies.
    expected = {"low": 0.65840782, "p_value": 1.415567e-5, "df": 20.364368}
    assert {key: x[key] for key in expected} == pytest.approx(expected)
    assert x["missing_information"] == pytest.approx(0.29912716)
    assert (arm["term"], arm["estimate"]) == ("arm", None)
    for count, complete, *expected in [
        (6, None, 2.8469211, 13.939008, 0.09189162),
        (6, np.inf, 2.8469211, 36.759800, 0.07087412),
        (3, np.inf, 4.2039919, 64.824995, 0.01919985),
    ]:
        row = gl.pool(fits[:count], joint=ARM, complete_df=complete)["statistic", "df", "p_value"]
        assert row.row(-1) == pytest.approx(expected)


def test_a_joint_test_is_the_same_from_a_result_a_covariance_and_lifelines_attributes():
    smf = pytest.importorskip("statsmodels.formula.api")
    fits = [smf.ols("y ~ x + arm", copy).fit() for copy in trial()]
    expected = gl.pool(fits, joint=ARM).drop("term").to_numpy()
    pairs = [(fit.params, fit.cov_params().iloc[::-1, ::-1]) for fit in fits]
    fitters = [
        SimpleNamespace(params_=f.params, standard_errors_=f.bse, variance_matrix_=f.cov_params())
        for f in fits
    ]
    for others in (pairs, fitters):
        found = gl.pool(others, joint=ARM, complete_df=36)
        np.testing.assert_allclose(found.drop("term").to_numpy(), expected)


@pytest.mark.parametrize("frames", [True, False])
def test_copies_that_agree_give_walds_test(frames):
    api, copy = pytest.importorskip("statsmodels.api"), trial()[0]
    X = api.add_constant(copy[["x", "y"]])
    fit = api.MNLogit(np.arange(40) % 3, X if frames else X.to_numpy()).fit(disp=0)
    pooled = gl.pool([fit] * 5, joint={"y": ["y [1]", "y [2]"] if frames else [4, 5]})
    assert pooled["p_value"][-1] == pytest.approx(
        fit.wald_test(np.eye(6)[[2, 5]], scalar=True).pvalue
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"joint": {"both": ["a", "b"]}}, "covariance matrix"),
        ({"joint": {"both": ["a", "bb"]}}, "Did you mean 'b'"),
        ({"joint": {"both": []}}, "must list terms"),
        ({"joint": ["a", "b"]}, "must be a dict"),
        ({"complete_df": 0}, "complete_df must be"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        gl.pool([({"a": 1, "b": 2}, {"a": 1, "b": 1})] * 2, **options)


def test_a_fit_keeps_its_own_reference_distribution():
    api = pytest.importorskip("statsmodels.api")
    deaths = np.array([[100, 900], [150, 850], [230, 770]])
    fit = api.GLM(deaths, api.add_constant([0.0, 1, 2]), api.families.Binomial()).fit()
    np.testing.assert_allclose(gl.pool([fit] * 5)["low", "high"].to_numpy(), fit.conf_int())


def test_fits_whose_outcomes_have_their_levels_in_other_orders_are_refused():
    api = pytest.importorskip("statsmodels.api")
    copy, fits = trial()[0], []
    for levels in (["no", "yes"], ["yes", "no"]):
        copy["ill"] = pd.Categorical(np.where(copy["y"] > 0, "yes", "no"), levels)
        fits.append(api.GLM.from_formula("ill ~ x", copy, family=api.families.Binomial()).fit())
    with pytest.raises(ValueError, match="different outcomes"):
        gl.pool(fits)
