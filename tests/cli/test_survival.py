import numpy as np
import polars as pl
import pytest

import graphlearn as gl


@pytest.fixture
def cohort(cli):
    """A later stage dies sooner. The status is 1 for a censored time and 2 for a death."""
    rng, n = np.random.default_rng(0), 200
    stage, lost = rng.integers(1, 4, n), rng.uniform(200, 2000, n)
    days = rng.exponential(3000 / stage**2)
    table = pl.DataFrame(
        {
            "id": [f"P{at:03}" for at in range(n)],
            "stage": stage,
            "age": rng.integers(40, 80, n),
            "days": np.minimum(days, lost).round() + 1,
            "status": 1 + (days < lost),
        }
    )
    table.write_csv("cohort.csv")
    return table


def test_a_coded_event_gives_the_curves_that_python_does(cli, cohort):
    fitted = cli("fit", "cohort.csv", "--target", "days", "--event", "Status=2", "-o", "m")
    assert "Fitted AdditiveSurvival to 200 rows" in fitted.stderr
    X, y = cohort["stage", "age"], {"time": cohort["days"], "event": cohort["status"] == 2}
    own = gl.AdditiveSurvival().fit(X, y)
    table = cli("predict", "m", "cohort.csv", "--at", "365,730.5", "--explain").table
    assert table.columns[:5] == ["id", "status", "prediction", "survival_365", "survival_730.5"]
    chances = table["survival_365", "survival_730.5"].cast(pl.Float64)
    np.testing.assert_allclose(chances, own.predict_survival(X, [365, 730.5]), atol=1e-5)
    np.testing.assert_allclose(table["prediction"].cast(float), own.predict(X), atol=1e-5)
    assert table["reasons"][0].startswith("stage")
    assert "add --at" in cli("predict", "m", "cohort.csv").stderr
    assert "longest follow-up" in cli("predict", "m", "cohort.csv", "--at", 9000, status=2).stderr


def test_several_codes_may_be_the_event_and_a_row_needs_its_outcome(cli, cohort):
    ends = np.where(cohort["status"] == 1, "alive", np.where(cohort["age"] > 60, "died", "relapse"))
    cohort.with_columns(status=pl.Series(ends).scatter([0, 1], None)).write_csv("a.csv")
    result = cli("fit", "a.csv", "--target", "days", "--event", "status=died,relapse", "-o", "m")
    assert "left out 2 rows where 'days' or 'status' is missing" in result.stderr
    X, y = cohort[2:]["stage", "age"], {"time": cohort["days"][2:], "event": ends[2:] != "alive"}
    np.testing.assert_allclose(gl.load("m").predict(X), gl.AdditiveSurvival().fit(X, y).predict(X))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target days --event status", "--event status=2"),
        ("--target days --event status=3", "'status' is never '3'"),
        ("--target days --event state", "no column 'state' for --event"),
        ("--target days --event days", "cannot also go to"),
        ("--event status=2", "with the time as the --target"),
        ("--target days --event status=2 --method gaussian", "for --method additive"),
    ],
)
def test_a_wrong_event_is_refused_with_the_way_out(cli, cohort, flags, message):
    assert message in cli("fit", "cohort.csv", *flags.split(), "-o", "m", status=2).stderr


def test_a_follow_up_time_alone_is_told_of_its_event(cli, cohort):
    assert "add --event status" in cli("fit", "cohort.csv", "--target", "days", "-o", "m").stderr
    assert (
        "for a model of survival" in cli("predict", "m", "cohort.csv", "--at", 9, status=2).stderr
    )
    assert "as in 365,1825" in cli("predict", "m", "cohort.csv", "--at", "-1", status=2).stderr


def test_draws_for_a_hazard_model_keep_the_events_codes(cli, cohort):
    gaps = cohort.with_columns(cohort["age"].clone().scatter(range(40), None))
    gaps.with_columns(gaps["status"].clone().scatter(50, None)).write_csv("a.csv")
    result = cli("fill", "a.csv", "--draws", 1, "--survival", "days,status=2")
    assert not result.table["age"].has_nulls()
    assert result.table["status"].cast(int).equals(pl.read_csv("a.csv")["status"])
    assert "left 1 cell empty in 'status': --survival" in result.stderr
    for typed, message in {"days": "days,status=2", "days,id": "not left out"}.items():
        assert message in cli("fill", "a.csv", "--draws", 1, "--survival", typed, status=2).stderr


def test_evaluate_scores_survival_beside_a_cox_model(cli, cohort):
    flags = ["--target", "days", "--event", "status=2", "--predictions", "p.csv"]
    scores = cli("evaluate", "cohort.csv", *flags).table
    assert scores["model"][-1] == "Cox model"
    assert float(scores["concordance"][0]) > 0.65
    assert pl.read_csv("p.csv")[cohort.columns].equals(cohort)
