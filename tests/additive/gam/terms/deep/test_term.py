import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import log_loss, mean_gamma_deviance, mean_poisson_deviance

import graphlearn as gl


def table(n, seed=0, gaps=0.03):
    """A target that jumps inside a box of three numbers and a label; and its noise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 5)), columns=[*"abcde"])
    X["kind"] = rng.choice([*"pqrs"], n)
    signal = 3 * ((X[[*"abc"]] > -0.5).all(axis=1) & (X.kind != "p")) + X.d / 2
    return X.mask(rng.random(X.shape) < gaps), signal.to_numpy(), rng.normal(size=n)


NEW, SIGNAL, NOISE = table(1500, 1)


@pytest.fixture(scope="module")
def regressor():
    X, signal, noise = table(2400)
    return gl.AdditiveRegressor(n_jobs=2).fit(X, signal + noise / 3)


@pytest.fixture(scope="module")
def classifier():
    X, signal, noise = table(1200, gaps=0)
    return gl.AdditiveClassifier(interactions="deep").fit(X, signal + noise / 2 > 1.5)


def test_auto_adds_the_term_where_it_pays_and_keeps_up_with_boosting(regressor):
    X, signal, noise = table(2400)
    smooth = gl.AdditiveRegressor(interactions="smooth").fit(X, signal + noise / 3)
    peer = HistGradientBoostingRegressor(max_iter=50)
    peer.fit(X.astype({"kind": "category"}), signal + noise / 3)
    ours, without, theirs = (
        np.mean(np.square(model.predict(NEW.astype({"kind": "category"})) - SIGNAL - NOISE / 3))
        for model in (regressor, smooth, peer)
    )
    assert regressor.term_names_ == [*smooth.term_names_, "deep"]
    assert ours < min(0.8 * without, 1.15 * theirs)


def test_an_additive_table_is_spared_the_fit(monkeypatch):
    monkeypatch.setattr("graphlearn.additive.gam.terms.deep._term.fit_deep", None)
    X, _, noise = table(2000)
    y = np.sin(2 * X.a.fillna(0)) + X.b.fillna(0) + noise
    auto, smooth = (gl.AdditiveRegressor(interactions=how).fit(X, y) for how in ("auto", "smooth"))
    np.testing.assert_array_equal(auto.predict(NEW), smooth.predict(NEW))


def test_contributions_add_up(regressor, classifier):
    for model, scores in ((regressor, "predict"), (classifier, "decision_function")):
        total = model.contributions(NEW).sum(axis=1) + model.intercept_
        np.testing.assert_allclose(total, getattr(model, scores)(NEW), atol=1e-9)


def test_answers_depend_on_neither_the_batch_nor_the_threads(regressor):
    X, signal, noise = table(2400)
    rows = pd.concat([X[:20], NEW[:20]])
    alone = [regressor.predict(rows[i : i + 1])[0] for i in range(len(rows))]
    np.testing.assert_allclose(alone, regressor.predict(rows), atol=1e-9)
    serial = gl.AdditiveRegressor(n_jobs=1).fit(X, signal + noise / 3)
    np.testing.assert_array_equal(serial.predict(NEW), regressor.predict(NEW))
    assert regressor.predict(NEW[:0]).shape == (0,)


def test_the_term_is_saved(regressor, tmp_path):
    gl.save(regressor, tmp_path / "model.glm")
    for copy in (gl.load(tmp_path / "model.glm"), pickle.loads(pickle.dumps(regressor))):
        np.testing.assert_array_equal(copy.predict_interval(NEW), regressor.predict_interval(NEW))


@pytest.mark.parametrize("hidden", [0, 0.4])
def test_intervals_cover_new_rows(regressor, hidden):
    shown = NEW.mask(np.random.default_rng(0).random(NEW.shape) < hidden)
    low, high = regressor.predict_interval(shown).T
    truth = SIGNAL + NOISE / 3
    assert 0.85 < np.mean((low <= truth) & (truth <= high)) < 0.95


def test_a_gap_that_training_never_showed_keeps_the_mean_probability(classifier):
    X = table(1500, 1, gaps=0)[0]
    mean = classifier.predict_proba(X)[:, 1].mean()
    for column in X:
        assert abs(classifier.predict_proba(X.assign(**{column: None}))[:, 1].mean() - mean) < 0.04


def test_several_classes_gain_even_with_one_of_a_single_row():
    X, signal, noise = table(1200)
    y, truth = np.digitize(signal + noise / 3, [0, 2]), np.digitize(SIGNAL + NOISE / 3, [0, 2])
    y[7] = 3
    deep, smooth = (
        log_loss(truth, model.fit(X, y).predict_proba(NEW), labels=range(4))
        for model in (gl.AdditiveClassifier(interactions=how) for how in ("deep", "smooth"))
    )
    assert deep < smooth


@pytest.mark.parametrize(
    ("loss", "deviance"), [("poisson", mean_poisson_deviance), ("gamma", mean_gamma_deviance)]
)
def test_log_links_gain(loss, deviance):
    X, signal, noise = table(1200)
    deep, smooth = (
        deviance(
            50 * np.exp(SIGNAL / 2 + NOISE / 5),
            gl.AdditiveRegressor(interactions=how, loss=loss)
            .fit(X, 50 * np.exp(signal / 2 + noise / 5))
            .predict(NEW),
        )
        for how in ("deep", "smooth")
    )
    assert deep < 0.9 * smooth


def test_rows_of_little_weight_do_not_mislead_it():
    X, signal, noise = table(2000)
    wrong = np.arange(2000) % 3 == 0
    model = gl.AdditiveRegressor(interactions="deep")
    model.fit(X, np.where(wrong, 5 - signal, signal + noise / 3), np.where(wrong, 1e-4, 1))
    assert model.score(NEW, SIGNAL) > 0.85


def test_groups_are_not_learned_by_heart():
    rng, patients = np.random.default_rng(0), np.arange(1200) // 6
    X = rng.normal(size=(200, 5))[patients] + rng.normal(size=(1200, 5)) / 20
    y = (rng.random(200) < 0.5)[patients]
    auto = gl.AdditiveClassifier(random_state=1).fit(X, y, groups=patients)
    assert "deep" not in auto.term_names_
    forced = gl.AdditiveClassifier(interactions="deep").fit(X, y, groups=patients)
    assert log_loss(rng.random(2000) < 0.5, forced.predict_proba(rng.normal(size=(2000, 5)))) < 0.75


def test_a_monotone_column_stays_monotone():
    X, signal, noise = table(600, gaps=0)
    model = gl.AdditiveRegressor(interactions="deep", monotone={"d": 1}).fit(X, signal + noise)
    curves = np.array([model.predict(X[:50].assign(d=d)) for d in np.linspace(-3, 3, 13)])
    assert model.term_names_[-1] == "deep"
    assert np.diff(curves, axis=0).min() > -1e-9


def test_a_dask_frame_gives_the_model_of_its_rows():
    dd = pytest.importorskip("dask.dataframe")
    X, signal, _ = table(400)
    frame = dd.from_pandas(X.assign(y=signal), npartitions=3)
    lazy = gl.AdditiveRegressor(interactions="deep").fit(frame.drop(columns="y"), frame["y"])
    eager = gl.AdditiveRegressor(interactions="deep").fit(X, signal)
    assert lazy.term_names_[-1] == "deep"
    answers = lazy.predict(dd.from_pandas(NEW, npartitions=2)).compute()
    assert np.abs(np.asarray(answers) - eager.predict(NEW)).mean() < 0.2


@pytest.mark.parametrize("rows", [3, 4, 12])
@pytest.mark.parametrize("unit", [0, 1e-100, 1e100])
def test_it_can_be_forced_on_a_few_rows_in_any_unit(rows, unit):
    X, signal, _ = table(rows, gaps=0)
    model = gl.AdditiveRegressor(interactions="deep").fit(X[["a", "d"]], unit * signal)
    assert model.term_names_[-1] == "deep"
    assert np.abs(model.predict(NEW[["a", "d"]])).max() <= 100 * unit


def test_forcing_it_in_vain_is_noticed():
    with pytest.warns(gl.DataWarning, match="added no term"):
        model = gl.AdditiveRegressor(interactions="deep").fit({"x": [1.0, 2.5]}, [0.0, 1.0])
    assert "deep" not in model.term_names_


def test_threads_leave_the_warning_filters_alone():
    X, signal, _ = table(300)
    model = gl.AdditiveRegressor(interactions="deep", n_jobs=2)
    model.fit(X, signal)  # An import may add a filter.
    before = list(warnings.filters)
    model.fit(X, signal)
    assert warnings.filters == before


@pytest.mark.parametrize("rows", [8, 20])
def test_intervals_on_a_few_rows_cover_as_they_do_without_it(rows):
    covered = {"auto": [], "deep": []}
    for seed in range(6):
        X, noise = np.hsplit(np.random.default_rng(seed).normal(size=(300, 4)), [3])
        y = X[:, 0] + noise[:, 0] / 2
        for how, shares in covered.items():
            model = gl.AdditiveRegressor(interactions=how).fit(X[:rows], y[:rows])
            low, high = model.predict_interval(X[rows:]).T
            shares.append(np.mean((low <= y[rows:]) & (y[rows:] <= high)))
    assert np.mean(covered["deep"]) > np.mean(covered["auto"]) - 0.05


def test_it_can_be_forced_on_counts_that_are_nearly_all_zero():
    X = np.random.default_rng(0).normal(size=(30, 2))
    model = gl.AdditiveRegressor(loss="poisson", interactions="deep").fit(X, X[:, 0] > 1.3)
    assert np.isfinite(model.predict_interval(X)).all()
