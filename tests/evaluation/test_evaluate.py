import datetime

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    accuracy_score,
    brier_score_loss,
    log_loss,
    mean_absolute_error,
    roc_auc_score,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import graphlearn as gl
from graphlearn.evaluation import findings_of
from graphlearn.evaluation._folds import make_folds
from graphlearn.evaluation._task import pose

N = 120


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, N))
    return pd.DataFrame({"x": x, "z": z, "y": np.where(x + 0.5 * noise > 0.3, "yes", "no")})


def row(result, name):
    return result.scores.row(by_predicate=pl.col("model") == name, named=True)


@pytest.mark.parametrize("levels", [2, 3])
def test_the_scores_of_a_label_are_scikit_learns_on_the_same_folds(frame, levels):
    frame["y"] = np.where((frame.z > 0.8) & (levels == 3), "maybe", frame.y)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    result = gl.evaluate(model, frame, "y", folds=3)
    found = []
    for held_out in result.predictions["fold"].to_numpy() == np.arange(3)[:, None]:
        train, test = frame[~held_out], frame[held_out]
        chances = model.fit(train[["x", "z"]], train.y).predict_proba(test[["x", "z"]])
        area = roc_auc_score(test.y, chances if levels == 3 else chances[:, 1], multi_class="ovr")
        right = accuracy_score(test.y, model.classes_[chances.argmax(axis=1)])
        found.append([log_loss(test.y, chances), right, area])
    expected = [*np.mean(found, axis=0), *np.std(found, axis=0, ddof=1) / np.sqrt(3)]
    assert result.scores.row(0)[1:7] == pytest.approx(expected)
    assert result.scores.columns[:5] == ["model", "log_loss", "accuracy", "auc", "log_loss_se"]


def test_the_mean_baseline_is_scikit_learns_and_a_loss_is_said(frame):
    frame["y"] = np.abs(frame.x) * 3
    result = gl.evaluate(DummyRegressor(), frame, "y", folds=4)
    errors = [
        mean_absolute_error(frame.y[test], np.full(test.sum(), frame.y[~test].mean()))
        for test in result.predictions["fold"].to_numpy() == np.arange(4)[:, None]
    ]
    assert row(result, "baseline: mean")["mae"] == pytest.approx(np.mean(errors))
    assert result.scores.row(0)[1:] == pytest.approx(result.scores.row(1)[1:])
    assert row(result, "gradient boosting")["r2"] > 0.8 > row(result, "linear model")["r2"]
    assert result.verdict.startswith("DummyRegressor loses: RMSE")
    assert "for gradient boosting" in result.verdict
    assert "not clearly better than the mean" in result.verdict
    assert result.verdict in str(result)


@pytest.mark.parametrize(
    "model",
    [
        gl.AdditiveClassifier(),
        gl.AdditiveSVC(),
        gl.GaussianNetwork(),
        gl.MarginNetwork(nx.star_graph(["y", "x", "z"])),
        gl.PerceptronNetwork(),
        gl.NetworkClassifier(gl.MarginNetwork(nx.empty_graph(["x", "z"]))),
        gl.NetworkClassifier(gl.GaussianNetwork(nx.star_graph(["target", "x", "z"]))),
        gl.NetworkClassifier(gl.GaussianNetwork(nx.star_graph(["y", "x", "z"]))),
        gl.NetworkImputer(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_any_estimator_is_scored_on_the_rows_that_hold_the_target(frame, model):
    frame.loc[::10, "y"] = None
    frame.loc[::7, "z"] = np.nan
    before = repr(model)
    result = gl.evaluate(model, frame, "y", folds=2)
    assert 0.75 < result.scores["accuracy"][0] < 0.95
    assert "108 records" in str(result)
    assert repr(model) == before
    assert not [name for name in vars(model) if name.endswith("_") or name == "_state"]


def test_containers_and_ways_to_give_the_target_agree(frame):
    numbers = frame.assign(y=(frame.y == "yes") * 1.0)
    for model in (gl.AdditiveLSSVC(), LogisticRegression()):
        results = [
            gl.evaluate(model, X, target, folds=2).scores["log_loss"].to_list()
            for X, target in [
                (frame, "y"),
                (pl.DataFrame(frame.to_dict("list")).drop("y"), frame.y),
                (frame.to_dict("records"), "y"),
                (numbers.to_numpy(), 2),
            ]
        ]
        assert results[1:] == [pytest.approx(results[0])] * 3


def test_groups_stop_a_model_from_recognising_its_own_patients():
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(40), 4)
    X = {"id": patient, "x": rng.normal(size=40)[patient], "y": rng.integers(2, size=40)[patient]}
    model = KNeighborsClassifier(1)
    X["x"] += rng.normal(0, 1e-4, len(patient))
    assert gl.evaluate(model, X, "y", groups=False, folds=4).scores["accuracy"][0] > 0.9
    grouped = gl.evaluate(model, X, "y", groups="id", folds=4)
    assert row(grouped, "gradient boosting")["log_loss"] < 1, "it stopped on unseen patients"
    assert grouped.scores["accuracy"].max() < 0.75
    assert findings_of(grouped).contest.task.features.names == ("x",)
    assert "each group kept whole" in str(grouped)


def test_a_groups_unlabelled_rows_do_not_train_while_it_is_held_out(frame):
    frame.loc[::3, "y"] = None
    groups = [None if i < 5 else i // 40 for i in range(N)]
    with pytest.warns(gl.DataWarning, match="5 row.* no group"):
        task = pose(gl.GaussianNetwork(), frame, "y", groups)
    folds = make_folds(task, 5, 0, task.codes)
    assert len(folds) == 4
    assert (
        sorted(np.concatenate([f.test for f in folds])) == np.flatnonzero(frame.y.notna()).tolist()
    )
    for fold in folds:
        assert not {groups[i] for i in fold.train} & {groups[i] for i in fold.test}
        assert len(fold.labelled) < len(fold.train)


def test_the_baselines_read_text_and_categories_and_only_the_declared_columns():
    rng = np.random.default_rng(0)
    n, words = 240, ["oil", "ink", "on", "paper", "canvas", "wood", "old"]
    y, code = rng.integers(2, size=n), rng.integers(8, size=n)
    X = {
        "note": [" ".join([*rng.choice(words, 4), ["dull", "fine"][k]]) for k in y],
        "code": [f"{'abcdefgh'[c]}{k}" for c, k in zip(code, y, strict=True)],
        "noise": rng.normal(size=n),
        "y": y,
    }
    for column, least, most in [("note", 0.97, 1), ("code", 0.97, 1), ("noise", 0, 0.65)]:
        result = gl.evaluate(gl.AdditiveLSSVC([column]), X, "y", folds=2)
        for rival in ("linear model", "gradient boosting"):
            assert least <= row(result, rival)["accuracy"] <= most


def test_an_object_is_ranked_beside_chance_and_nearest_neighbour():
    sizes = np.tile(np.arange(2, 8), 6)
    X = {"shape": [nx.path_graph(size) for size in sizes], "size": sizes + 0.0}
    result = gl.evaluate(gl.GaussianNetwork(max_rank=4), X, "shape", folds=2)
    assert row(result, "baseline: chance")["mrr"] == pytest.approx(np.mean(1 / np.arange(1, 19)))
    for name in ("GaussianNetwork", "nearest neighbour"):
        assert row(result, name)["mrr"] > 1.5 * row(result, "baseline: chance")["mrr"]


def test_vectors_and_dates_are_targets_too(frame):
    start = datetime.date(2020, 1, 1)
    X = {
        "x": frame.x,
        "v": np.column_stack([frame.x, -2 * frame.x + 0.1 * frame.z]),
        "day": [start + datetime.timedelta(round(30 * x)) for x in frame.x],
    }
    for target in ("v", "day"):
        result = gl.evaluate(gl.GaussianNetwork(), X, target, folds=2)
        assert result.scores["r2"][0] > 0.8 > 0.05 > result.scores["r2"][1]


def test_rare_and_many_levels_give_finite_scores():
    rng = np.random.default_rng(0)
    y = np.append(np.repeat([0, 1, 2], 20), np.arange(3, 40))
    result = gl.evaluate(DummyClassifier(), {"x": y + rng.normal(size=len(y)) / 9}, y, folds=2)
    assert result.scores["log_loss"].max() < 4
    assert "nearest neighbour" in result.scores["model"]
    assert "commonest levels" in result.verdict


def test_a_classifier_without_probabilities_is_judged_by_accuracy(frame):
    result = gl.evaluate(LinearSVC(), frame, "y", folds=2)
    assert result.scores["log_loss"][0] is None
    assert ": accuracy 0." in result.verdict


def test_a_clear_win_is_said(frame):
    class Oracle(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.classes_ = np.unique(y)
            return self

        def predict_proba(self, X):
            return (frame.y[X.index].to_numpy()[:, None] == self.classes_) * 1.0

    assert gl.evaluate(Oracle(), frame, "y").verdict.startswith("Oracle beats every baseline")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": StandardScaler()}, "model must be a network"),
        ({"model": gl.AdditiveClassifier}, "model must be a network"),
        ({"target": "Y"}, "target 'Y' is not a column. Did you mean 'y'"),
        ({"target": "Y", "model": gl.GaussianNetwork()}, "target 'Y' is not a class"),
        ({"target": [1, 2]}, "target has 2 values"),
        ({"target": ["a"] * N}, "constant"),
        ({"target": ["a", "b"] + [None] * (N - 2)}, "only 2 record"),
        ({"groups": "site"}, "groups 'site' is not a column"),
        ({"groups": "y"}, "both 'y'"),
        ({"groups": [1] * N}, "single value"),
        ({"folds": 1}, "folds must be"),
        ({"X": {"y": [1, 2] * 10}}, "no column but the target"),
    ],
)
def test_bad_arguments_are_named(frame, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gl.evaluate(**{"model": gl.AdditiveLSSVC(), "X": frame, "target": "y"} | arguments)


def visits():
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(80), 4)
    x, z = rng.normal(size=(2, 320))
    y = x + rng.normal(size=320)
    return {"patient": patient, "x": x, "z": z, "w": rng.uniform(0.2, 3, 320), "y": y}


def test_weighted_scores_are_those_of_the_predictions():
    X = visits()
    X["y"] = np.where(X["y"] > 0, "ill", "well").astype(object)
    X["y"][5], X["w"][6] = None, 0
    result = gl.evaluate(
        gl.AdditiveClassifier(), X, "y", groups="patient", sample_weight="w", folds=2
    )
    found, scores = result.predictions, result.scores.row(0, named=True)
    assert found.columns == ["fold", "prediction", "probability_ill", "probability_well"]
    assert found["fold"].is_null().arg_true().to_list() == [5, 6]
    each, totals = [], []
    for fold in (0, 1):
        rows = (found["fold"] == fold).fill_null(False).to_numpy()
        y, p, w = X["y"][rows] == "well", found["probability_well"].to_numpy()[rows], X["w"][rows]
        line = LogisticRegression(tol=1e-9).fit(np.log(p / (1 - p))[:, None], y, 1e9 * w)
        metrics = (log_loss, roc_auc_score, brier_score_loss)
        each.append([*(metric(y, p, sample_weight=w) for metric in metrics), line.coef_[0, 0]])
        totals.append(w.sum())
    names = ("log_loss", "auc", "brier", "calibration_slope")
    np.testing.assert_allclose([scores[k] for k in names], np.average(each, 0, totals), rtol=1e-3)


def test_a_fit_gets_the_groups_and_weights_that_it_takes():
    X = visits()
    result = gl.evaluate(
        gl.AdditiveRegressor(), X, "y", groups="patient", sample_weight="w", folds=2
    )
    train = (result.predictions["fold"] == 1).to_numpy()
    inputs = np.column_stack([X["x"], X["z"]])
    model = gl.AdditiveRegressor()
    model.fit(inputs[train], X["y"][train], X["w"][train], groups=X["patient"][train])
    own = np.column_stack([model.predict(inputs), model.predict_interval(inputs)])[~train]
    np.testing.assert_allclose(result.predictions.drop("fold").to_numpy()[~train], own)
    assert result.scores["calibration_slope"][0] == pytest.approx(1, abs=0.3)
    with pytest.warns(gl.DataWarning, match="without the weights"):
        gl.evaluate(gl.GaussianNetwork(), X, "y", groups=False, sample_weight="w", folds=2)


def test_a_leak_gets_one_notice():
    X = visits()
    X["y"] = np.random.default_rng(1).integers(2, size=80)[X["patient"]]
    with pytest.warns(gl.DataWarning, match="same 'patient'") as notices:
        gl.evaluate(gl.AdditiveClassifier(), X, "y", folds=2)
    assert len(notices) == 1


def test_a_table_of_counts_is_refused_with_the_way_out():
    cells = {"a": [*"xxxxyyyyzzzz"], "b": [*"ppqq" * 3], "y": [0, 1] * 6, "n": range(40, 160, 10)}
    with pytest.raises(ValueError, match="Repeat each row"):
        gl.evaluate(gl.AdditiveClassifier(), cells, "y", sample_weight="n", folds=2)
