import datetime

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import norm
from sklearn.model_selection import cross_val_score

import graphlearn as gl
from graphlearn.core import for_command

TIMES = np.array([0.2, 0.5, 1.0, 1.5])


@pytest.fixture(scope="module")
def proportional(study):
    X, y, truth = study(3000)
    return gl.AdditiveSurvival().fit(X, y), X, y, truth


@pytest.fixture(scope="module")
def crossing(study):
    X, y, truth = study(3000, crossing=True)
    return gl.AdditiveSurvival().fit(X, y), X, y, truth


def log_ratio(model, term="treated"):
    return model.effects(term).sort("value")["effect"].diff()[-1]


def worst_fifth(model, X, truth):
    errors = model.predict_survival(X, TIMES) - truth
    fifths = np.array_split(np.argsort(model.predict(X)), 5)
    return np.abs([errors[rows].mean(axis=0) for rows in fifths]).max()


@pytest.mark.parametrize("step", [0, 0.5])
def test_effects_are_coxs_log_hazard_ratios_even_with_heavy_ties(study, step):
    api, (X, y, _) = pytest.importorskip("statsmodels.api"), study(3000)
    cox = api.PHReg(y["time"], X, y["event"]).fit()
    if step:
        y = y.assign(time=np.where(y["event"], np.ceil(y["time"] / step), y["time"] // step))
    model = gl.AdditiveSurvival(interactions=0).fit(X, y)
    assert model.term_names_ == list(X)
    assert log_ratio(model) == pytest.approx(np.asarray(cox.params)[1], abs=0.05)
    assert model.effects("treated")["standard_error"].sum() == pytest.approx(
        np.asarray(cox.bse)[1], rel=0.2
    )


@pytest.mark.parametrize("design", ["proportional", "crossing"])
def test_curves_are_the_true_ones(request, study, design):
    model = request.getfixturevalue(design)[0]
    new, _, truth = study(2000, 1, crossing=design == "crossing")
    assert worst_fifth(model, new, truth(TIMES)) < 0.04
    assert ("treated*time" in model.term_names_) == (design == "crossing")


def test_effects_that_all_fade_get_one_term():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 8))
    centre = X.sum(axis=1) / 2
    time = np.exp(rng.normal(centre, 0.7))
    model = gl.AdditiveSurvival().fit(X, {"time": time.clip(max=3), "event": time < 3})
    assert "risk*time" in model.term_names_
    assert worst_fifth(model, X, norm.sf(np.log(TIMES), centre[:, None], 0.7)) < 0.04


def test_a_curve_never_rises_and_ends_with_the_follow_up(crossing):
    model, X, y, _ = crossing
    assert model.follow_up_ == y["time"].max()
    holed = X[:200].mask(np.random.default_rng(0).random((200, 3)) < 0.4)
    curves = model.predict_survival(holed, [*np.linspace(0, model.follow_up_, 300), 3.01])
    assert (curves[:, 0] == 1).all()
    assert (np.diff(curves[:, :-1]) <= 0).all()
    assert np.isnan(curves[:, -1]).all()
    np.testing.assert_array_equal(model.predict_survival(holed, 0), curves[:, :1])


def test_contributions_add_up_to_the_risk_and_show_the_change_with_time(crossing):
    model, X, _, _ = crossing
    parts = model.contributions(X)
    np.testing.assert_allclose(parts.sum(axis=1) + model.intercept_, model.predict(X), atol=1e-6)
    np.testing.assert_allclose(parts.mean(axis=0), 0, atol=1e-6)
    pair, table = (
        pd.DataFrame({"age": 0, "treated": [0, 1], "marker": 0}),
        model.effects("treated*time"),
    )
    for time, low, high in [(0.02, 2, 6), (1.8, -3, -1)]:
        found = np.diff(model.contributions(pair, time=time), axis=0)[0]
        assert low < found.sum() < high
        rows = table.filter(pl.col("until") >= time)[:2].sort("value")
        assert rows["effect"].diff()[1] == pytest.approx(
            found[model.term_names_.index("treated*time")]
        )


def test_a_listed_pair_lets_one_effect_change(study):
    X, y, _ = study(400, crossing=True)
    model = gl.AdditiveSurvival(interactions=[("time", "treated")]).fit(X, y)
    assert model.term_names_ == [*X, "treated*time"]


def test_gaps_leave_the_mean_curve_where_it_was(proportional):
    api, (model, X, y, _) = pytest.importorskip("statsmodels.api"), proportional
    curve = api.SurvfuncRight(y["time"], y["event"])
    expected = np.interp(TIMES, curve.surv_times, curve.surv_prob)
    hidden = model.predict_survival(X.assign(age=np.nan, marker=np.nan), TIMES)
    np.testing.assert_allclose(hidden.mean(axis=0), expected, atol=0.015)
    np.testing.assert_allclose(model.predict_survival([{}], TIMES)[0], expected, atol=0.005)
    assert model.predict([{}]) == 0
    assert np.corrcoef(model.predict(X.assign(age=np.nan, treated=0)), X["marker"])[0, 1] > 0.95


def test_weights_give_the_curves_of_the_weighted_population(study):
    X, y, truth = study(6000)
    kept = y["event"] | (np.arange(6000) % 5 == 0)
    weight = np.where(y["event"], 1, 5)[kept]
    model = gl.AdditiveSurvival().fit(X[kept], y[kept], weight)
    assert worst_fifth(model, X, truth(TIMES)) < 0.04
    again = gl.AdditiveSurvival().fit(X[kept], y[kept], 1000.0 * weight)
    np.testing.assert_allclose(again.predict(X), model.predict(X), atol=1e-3)


def test_a_weight_of_zero_is_a_row_left_out(study):
    X, y, _ = study(300)
    weighted = gl.AdditiveSurvival().fit(X, y, np.arange(300) < 200)
    np.testing.assert_allclose(
        weighted.predict(X), gl.AdditiveSurvival().fit(X[:200], y[:200]).predict(X), atol=0.01
    )


def test_groups_widen_the_errors_of_what_a_group_shares():
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(30), 30)
    X = {"treated": site % 2, "age": rng.normal(size=900)}
    time = rng.exponential(np.exp(rng.normal(size=30))[site])
    y = {"time": time.clip(max=2), "event": time < 2}
    plain, grouped = (
        gl.AdditiveSurvival(interactions=0).fit(X, y, groups=groups).effects("treated")
        for groups in (None, site)
    )
    assert grouped["standard_error"][0] > 2 * plain["standard_error"][0]


def test_a_monotone_column_never_raises_survival(study):
    X, y, _ = study(1500, crossing=True)
    y["time"] *= np.exp(0.4 * np.sin(3 * X["age"]))
    model = gl.AdditiveSurvival(monotone={"age": 1}).fit(X, y)
    for marker in (0.5, None):
        rising = pd.DataFrame({"age": np.linspace(-3, 3, 80), "treated": 1, "marker": marker})
        assert (np.diff(model.predict_survival(rising, TIMES), axis=0) <= 1e-9).all()
        assert np.ptp(model.predict(rising)) > 2


def test_every_form_of_the_outcome_is_the_same(study):
    X, y, _ = study(120)
    y["time"] = np.ceil(100 * y["time"])
    structured = np.array(
        list(zip(y["event"], y["time"], strict=True)), [("dead", "?"), ("t", "f8")]
    )
    expected = gl.AdditiveSurvival().fit(X, y).predict_survival(X, [50])
    for form in (
        structured,
        pl.from_pandas(y),
        y.astype(int).to_dict("records"),
        y.assign(time=pd.to_timedelta(y["time"], "D")),
    ):
        model = gl.AdditiveSurvival().fit(X, form)
        np.testing.assert_allclose(model.predict_survival(X, [datetime.timedelta(50)]), expected)
    assert cross_val_score(model, X, structured, cv=2).min() > 0.6


def test_the_outcome_an_id_and_copies_are_left_out_of_x(study):
    X, y, _ = study(150)
    whole = pd.concat([X.join(y).assign(patient_id=range(150))] * 2)
    with pytest.warns(gl.DataWarning) as notices:
        model = gl.AdditiveSurvival().fit(whole, whole)
    assert len(notices) == 3
    np.testing.assert_allclose(
        model.predict(whole[:150]), gl.AdditiveSurvival().fit(X, y).predict(X)
    )


def test_another_column_may_be_called_time(study):
    X, y, _ = study(600, crossing=True)
    model = gl.AdditiveSurvival().fit(X.rename(columns={"age": "time"}), y)
    assert model.term_names_[0] == "time"
    assert "treated*time_" in model.term_names_


def test_texts_and_pairs_bear_on_the_hazard():
    rng = np.random.default_rng(0)
    (drug, tumour), spread = rng.integers(40, size=(2, 2000)), np.arange(2000) % 2
    words = rng.choice([f"word{i}" for i in range(200)], (2000, 5))
    notes = list(map(" ".join, np.column_stack([words, np.where(spread, "spread", "local")])))
    X = pd.DataFrame(
        {
            "notes": notes,
            "drug": np.char.add("d", drug.astype(str)),
            "site": np.char.add("s", tumour.astype(str)),
        }
    )
    matched = drug % 2 == tumour % 2
    time = rng.exponential(np.exp(-1.5 * (spread + matched)))[:1500]
    star = nx.star_graph(["death", *X])
    star.add_node("death", target=True)
    gl.add_hyperedge(star, ["death", "drug", "site"])
    model = gl.AdditiveSurvival(star).fit(X[:1500], {"time": time, "event": time > 0})
    assert np.corrcoef([model.predict(X[1500:]), spread[1500:], matched[1500:]])[0].min() > 0.45


@pytest.mark.parametrize(
    ("time", "event"),
    [([3], [1]), ([0, 0, 2], [1, 1, 0]), ([5] * 30, [1] * 30), ([*range(30)], [0] * 29 + [1])],
)
def test_the_smallest_studies_get_proper_curves(time, event):
    X = {"x": np.random.default_rng(0).normal(size=len(time))}
    model = gl.AdditiveSurvival().fit(X, {"time": time, "event": event})
    curves = model.predict_survival(X, [0, max(time)])
    assert ((curves[:, 1] >= 0) & (curves[:, 1] <= curves[:, 0]) & (curves[:, 1] < 1)).all()


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (
            {"time": [1, -2, 3], "event": [1, 0, 1]},
            "'time' must hold times of 0 or more, but row 1",
        ),
        ({"time": [1, 2, None], "event": [1, 0, 1]}, "'time' .* row 2 has None"),
        ({"time": [1, 2, 3], "event": [1, None, 1]}, "'event' .* row 1 has None"),
        ({"time": [1, "lost", 3], "event": [1, 0, 1]}, "row 1 has 'lost'"),
        ({"time": pd.date_range("2020", periods=3), "event": [1, 0, 1]}, "Subtract the date"),
        ({"time": [1, 2, 3], "event": [1, 2, 2]}, r"frame\['event'\] == 2"),
        ({"time": [1, 2, 3], "event": ["alive", "dead", "dead"]}, "== 'dead'"),
        ({"time": [1, 2, 3], "event": [0, 0, 0]}, "no event among the 3"),
        ({"days": [1, 2, 3], "died": [0, 1, 0]}, "got the columns 'days', 'died'"),
        ({"time": [1, 2], "event": [0, 1]}, "inconsistent numbers"),
        ([1, 2, 3], "'time' and 'event'"),
        (None, "requires y"),
    ],
)
def test_a_bad_outcome_is_refused_with_its_cause(y, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        gl.AdditiveSurvival().fit({"x": [0.1, 0.5, 0.2]}, y)
    assert ("--event event=2" in for_command(caught.value)) == cause.endswith("== 2")


def test_bad_questions_are_refused(proportional):
    model, X, y, _ = proportional
    for times in ([-1], [1, None], ["soon"], [[1, 2]]):
        with pytest.raises(ValueError, match="times"):
            model.predict_survival(X, times)
    with pytest.raises(ValueError, match="time must be a number of at most"):
        model.contributions(X, time=99)
    with pytest.raises(ValueError, match="no pair can be compared"):
        model.score(X, y.assign(event=False))


def test_a_dask_frame_is_answered_but_not_fitted(proportional):
    dd, (model, X, y, _) = pytest.importorskip("dask.dataframe"), proportional
    frame = dd.from_pandas(X, npartitions=2)
    found = model.predict_survival(frame, TIMES).compute()
    np.testing.assert_allclose(found, model.predict_survival(X, TIMES))
    with pytest.raises(TypeError, match="in memory"):
        gl.AdditiveSurvival().fit(frame, dd.from_pandas(y, npartitions=2))


def test_a_patients_visits_are_no_evidence_that_effects_change():
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(120), 5)
    X = np.column_stack([rng.normal(size=(120, 2))[patient], rng.normal(size=600)])
    time = rng.exponential(size=120)[patient] / np.exp(0.7 * X[:, 0])
    model = gl.AdditiveSurvival().fit(X, {"time": time, "event": time > 0}, groups=patient)
    assert model.importances_[3:].sum() < 0.15


def test_one_huge_weight_leaves_the_curves_finite(study):
    X, y, _ = study(200)
    for heavy in (y["event"].idxmax(), y["event"].idxmin()):
        model = gl.AdditiveSurvival().fit(X, y, np.where(X.index == heavy, 1e12, 1))
        assert np.isfinite(model.predict_survival(X, TIMES)).all()
