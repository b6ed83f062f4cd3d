import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphlearn as gl


def study(n=300, censored=True):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(size=n), "dose": rng.normal(size=n)})
    failure = rng.exponential(np.exp(-X["age"] - 1.5 * np.abs(X["dose"])))
    end = rng.uniform(0, 1, n) if censored else np.inf
    return X.assign(days=np.minimum(failure, end), died=(failure < end).astype(int))


def evaluate(X, target=("days", "died"), model=None, **options):
    return gl.evaluate(model or gl.AdditiveSurvival(interactions=0), X, target, folds=3, **options)


@pytest.fixture(scope="module")
def result():
    return evaluate(study())


def test_a_curved_effect_beats_cox_which_beats_kaplan_meier(result):
    scores = result.scores
    assert scores["model"].to_list()[1:] == ["baseline: Kaplan-Meier curve", "Cox model"]
    assert scores["integrated_brier"].arg_sort().to_list() == [0, 2, 1]
    assert scores["concordance"][1] == 0.5
    assert scores["calibration_slope"][0] == pytest.approx(1, abs=0.2)
    assert "for the Cox model" in result.verdict
    assert result.predictions.columns[:2] == ["fold", "prediction"]


def test_the_scores_of_the_rivals_are_those_of_statsmodels(result):
    api, X = pytest.importorskip("statsmodels.api"), study()
    times = np.linspace(
        *np.quantile(X["days"][X["died"] > 0], [0.1, 0.85], method="inverted_cdf"), 30
    )

    def curve(rows, event, at):
        found = api.SurvfuncRight(rows["days"], event)
        return np.append(1, found.surv_prob)[np.searchsorted(found.surv_times, at, side="right")]

    briers, ranks = [], []
    for fold in range(3):
        held = result.predictions["fold"].to_numpy() == fold
        train, (time, event) = X[~held], X[held][["days", "died"]].to_numpy().T[..., None]
        stated = curve(train, train["died"], times)
        early = (time <= times) * event * stated**2 / curve(X, 1 - X["died"], time).clip(1e-9)
        late = (time > times) * (1 - stated) ** 2 / curve(X, 1 - X["died"], times)
        briers.append(np.trapezoid((early + late).mean(axis=0), times) / np.ptp(times))
        cox = api.PHReg(train["days"], train[["age", "dose"]], train["died"]).fit()
        risk = X[held][["age", "dose"]].to_numpy() @ np.asarray(cox.params)
        ranks.append((risk[:, None] > risk)[(time < time.T) & (event > 0)].mean())
    assert result.scores["integrated_brier"][1] == pytest.approx(np.mean(briers))
    assert result.scores["concordance"][2] == pytest.approx(np.mean(ranks), abs=0.005)


def test_the_target_may_be_values_or_the_centre_of_a_star(result):
    X, star = study(), nx.star_graph(["death", "age", "dose"])
    star.add_node("death", target=True, kind="survival", columns=["days", "died"])
    y = {"time": X["days"], "event": X["died"] > 0}
    whole = X.rename(columns={"days": "time", "died": "event"})
    for other in (
        evaluate(X[["age", "dose"]], y),
        evaluate(whole, y),
        evaluate(X, "death", gl.AdditiveSurvival(star, interactions=0)),
    ):
        assert other.scores.equals(result.scores)
    star.nodes["death"]["target"] = False
    with pytest.raises(ValueError, match="AdditiveSurvival"):
        evaluate(X, "death", gl.GaussianNetwork(star))


def test_a_subjects_rows_stay_in_one_fold_and_rows_without_a_time_are_not_scored():
    X = study(60).assign(patient_id=range(60)).loc[np.repeat(range(60), 4)]
    X["dose"] = np.random.default_rng(1).normal(size=240)
    X.iloc[0, 2] = np.nan
    with pytest.warns(gl.DataWarning):
        folds = evaluate(X).predictions["fold"].to_numpy()
    assert np.isnan(folds[0])
    assert not np.ptp(folds[4:].reshape(-1, 4), axis=1).any()


def test_weights_choose_the_population_that_is_scored():
    X = study(400, censored=False)
    X.loc[200:, "days"] = X.loc[200:, "days"].sample(frac=1, random_state=0).to_numpy()
    real, noise = (
        evaluate(X, sample_weight=np.repeat(weights, 200)).scores["concordance"][0]
        for weights in ([50, 1], [1, 50])
    )
    assert real > 0.7 > 0.58 > noise


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("days", "Name both columns"),
        (("days", "dead"), "Did you mean 'died'"),
        (("days", "days"), "two columns"),
        (("died", "days"), "column 'days' must hold 1 or True"),
    ],
)
def test_a_bad_target_is_refused(target, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(study(), target)
