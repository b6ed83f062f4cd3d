"""What AdditiveSVC and AdditiveLSSVC both promise, on ordinary and awkward tables."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator

import graphlearn as gl
from graphlearn import kernels


@pytest.fixture(params=["AdditiveSVC", "AdditiveLSSVC"])
def make(request):
    return getattr(gl, request.param)


def patients(n=150, seed=0, share=0.1):
    """A frame with gaps, its labels, and their true probabilities before the gaps."""
    rng = np.random.default_rng(seed)
    age, dose, ward = rng.normal(size=n), rng.uniform(-2, 2, n), rng.integers(3, size=n)
    chance = expit(2 * age + 1.5 * np.cos(2 * dose) + ward - 1.5)
    X = pd.DataFrame({"age": age, "dose": dose, "ward": np.array(["a", "b", "c"])[ward]})
    return X.mask(rng.random(X.shape) < share), rng.random(n) < chance, chance


X, Y, _ = patients()
NEW, ANSWERS, _ = patients(600, seed=1)


@pytest.mark.filterwarnings("ignore:the target .y. has one class")
def test_passes_scikit_learns_checks(make):
    reason = "Held-out scores leave a weighted row out whole, and its repeats one at a time."
    excused = {"check_sample_weight_equivalence_on_dense_data": reason}
    results = check_estimator(make(), expected_failed_checks=excused, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


def test_whole_weights_are_frequencies_at_a_given_cost(make):
    X, NEW = (
        frame.round({"age": -1, "dose": 0}) for frame in (patients(150)[0], patients(50, 1)[0])
    )
    weight = np.arange(len(X)) % 3
    rows = np.arange(len(X)).repeat(weight)
    model = make(C=1.0, **({"max_completions": None} if make is gl.AdditiveSVC else {}))
    weighted = model.fit(X, Y, weight).decision_function(NEW)
    assert_allclose(model.fit(X.iloc[rows], Y[rows]).decision_function(NEW), weighted, atol=2e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_contributions_add_up_to_the_score_that_decides(make, classes):
    y = Y + (classes == 3) * (X["dose"] > 1).to_numpy(int)
    model, new = make().fit(X, y), NEW.dropna(how="all")
    scores = model.decision_function(new)
    assert model.term_names_ == ["age", "dose", "ward"]
    assert_allclose(model.contributions(new).sum(axis=1) + model.intercept_, scores)
    assert_array_equal(model.predict(new), scores > 0 if classes == 2 else scores.argmax(axis=1))
    spread = model.contributions(X).var(axis=0).reshape(3, -1).mean(axis=1)
    assert_allclose(model.importances_, np.sqrt(spread))


def test_probabilities_are_nearly_as_good_as_the_true_ones(make):
    new, answers, truth = patients(3000, seed=1, share=0)
    model = make().fit(*patients(500)[:2])
    assert log_loss(answers, model.predict_proba(new)) < log_loss(answers, truth) + 0.03


def test_probabilities_stay_modest_on_labels_that_are_noise(make):
    rng = np.random.default_rng(0)
    model = make(C=10.0).fit(rng.normal(size=(80, 12)), np.arange(80) % 2)
    assert np.abs(model.predict_proba(rng.normal(size=(200, 12))) - 0.5).mean() < 0.12


def test_an_interaction_learns_what_a_sum_cannot(make):
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = X.prod(axis=1) > 0
    star = nx.star_graph(["y", 0, 1])
    star.add_node("y", target=True)
    assert make(star).fit(X[:150], y[:150]).score(X[150:], y[150:]) < 0.65
    gl.add_hyperedge(star, ["y", 0, 1])
    assert make(star).fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.9


def test_graphs_and_sets_are_components(make):
    sizes, y = np.arange(40) // 2 + 4, np.arange(40) % 2
    shapes = [(nx.cycle_graph, nx.star_graph)[k](n) for n, k in zip(sizes.tolist(), y, strict=True)]
    tags = [{"x", f"t{k}"} for k in y]
    model = make().fit({"shape": [None, *shapes[1:]], "tags": [*tags[:-1], None]}, y)
    new = [{"shape": nx.cycle_graph(30)}, {"shape": nx.star_graph(30)}, {"tags": {"t1"}}]
    assert model.predict(new).tolist() == [0, 1, 1]
    assert isinstance(model.graph_.nodes["shape"]["kernel"], kernels.WeisfeilerLehman)


def test_threads_and_pickling_change_nothing(make):
    one, two = (make(n_jobs=n_jobs).fit(X, Y) for n_jobs in (1, 2))
    assert_array_equal(one.predict_proba(NEW), pickle.loads(pickle.dumps(two)).predict_proba(NEW))


def test_progress_is_reported_and_an_interrupt_stops_the_fit(make):
    def interrupt(task, done, total):
        if task in ("Solving SVMs", "Summing records"):
            raise KeyboardInterrupt

    model = make(n_jobs=2)
    with gl.progress(interrupt), pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    assert not hasattr(model, "classes_")


def test_every_container_and_spelling_of_missing_gives_the_same_model(make):
    expected = make().fit(X, Y).predict_proba(X)
    rows = [{k: v for k, v in row.items() if not pd.isna(v)} for row in X.to_dict("records")]
    masked = {**X, "age": np.ma.masked_invalid(X["age"].to_numpy())}
    for same in [X.convert_dtypes(), pl.from_pandas(X), rows, masked, X.to_numpy()]:
        assert_allclose(make().fit(same, Y).predict_proba(same), expected)


def test_names_of_levels_and_headers_do_not_matter(make):
    def renamed(frame):
        ward = pd.Categorical(frame["ward"].map({"a": "z", "b": "y", "c": "x"}), ["y", "x", "z"])
        return frame.assign(ward=ward).set_axis(["Na [mmol/L]", "größe", 7], axis=1)

    drawn = {"max_completions": 2} if make is gl.AdditiveSVC else {}
    expected = make(**drawn).fit(X, Y).predict_proba(NEW)
    assert_allclose(
        make(**drawn).fit(renamed(X), Y).predict_proba(renamed(NEW)), expected, atol=1e-4
    )


def test_a_rows_answer_does_not_depend_on_its_batch_index_or_column_order(make):
    model = make().fit(X, Y)
    batch = NEW.iloc[[1, 0], ::-1].set_axis([7, 7])
    assert_allclose(model.predict_proba(batch), model.predict_proba(NEW)[[1, 0]])


def test_an_unseen_level_is_missing(make):
    model = make().fit(X, Y)
    assert_allclose(*(model.predict_proba(NEW.assign(ward=ward)) for ward in ("new", None)))


def test_a_gap_first_met_at_prediction_is_unknown(make):
    whole, y, _ = patients(400, share=0)
    whole["age"] += 50
    model = make().fit(whole, y)
    for column in whole:
        hidden = model.predict_proba(whole.assign(**{column: None}))
        assert_allclose(hidden.mean(axis=0), model.predict_proba(whole).mean(axis=0), atol=0.05)


def test_an_empty_row_gets_the_base_rate(make):
    assert_allclose(make().fit(X, Y).predict_proba([{}]), [[1 - Y.mean(), Y.mean()]])


def test_empty_constant_and_id_columns_contribute_nothing(make):
    wider = X.assign(empty=np.nan, constant=0.1, id=[f"P{i:04}" for i in range(len(X))])
    with pytest.warns(gl.DataWarning, match="'empty'|left out 'id'") as caught:
        model = make().fit(wider, Y)
    assert len(caught) == 2
    assert not model.contributions(wider.assign(empty=1.0))[:, 3:].any()
    assert_allclose(
        model.decision_function(wider), make().fit(X, Y).decision_function(X), atol=0.05
    )


def test_with_nothing_to_learn_from_the_answer_is_the_base_rate(make):
    model = make().fit({"a": [0.1] * 10}, [0] * 7 + [1, 1, 2])
    assert_allclose(model.predict_proba({"a": [0.1, 5]}), [[0.7, 0.2, 0.1]] * 2)


def test_units_and_dates_are_scaled_inside(make):
    def converted(frame):
        days = pd.Timestamp("2020-01-01") + pd.to_timedelta(frame["dose"] * 1000, unit="D")
        return frame.assign(age=frame["age"] * 1e-12, dose=days)

    expected = make().fit(X, Y).predict_proba(NEW)
    assert_allclose(make().fit(converted(X), Y).predict_proba(converted(NEW)), expected, atol=1e-3)


def test_one_wild_value_costs_little(make):
    wild = X.assign(age=[1e12, *X["age"][1:]])
    assert make().fit(wild, Y).score(NEW, ANSWERS) > make().fit(X, Y).score(NEW, ANSWERS) - 0.03


def test_a_vector_with_a_gap_is_missing(make):
    model = make([["age", "dose"], ["ward"]]).fit(X, Y)
    assert_allclose(*(model.predict_proba(NEW.assign(age=None, dose=d)) for d in (1.0, None)))


def test_a_component_that_is_never_complete_is_named(make):
    halves = X.assign(age=X["age"].where(Y), dose=X["dose"].mask(Y))
    with pytest.warns(gl.DataWarning, match="'joint': never complete"):
        make("joint").fit(halves, Y)


def test_a_class_of_one_member_and_a_label_of_one_class(make):
    model = make().fit(X, ["lone", *np.where(Y[1:], "yes", "no")])
    assert model.classes_.tolist() == ["lone", "no", "yes"]
    assert_allclose(model.predict_proba(NEW).sum(axis=1), 1)
    assert model.predict_proba(NEW)[:, 0].mean() < 0.12
    with pytest.warns(gl.DataWarning, match="one class"):
        assert make().fit(X, ["only"] * len(X)).predict(NEW[:2]).tolist() == ["only"] * 2


def test_bad_tables_are_refused_by_name(make):
    with pytest.raises(ValueError, match=r"missing .* in 1 of 4 rows"):
        make().fit(X[:4], [10, 10, np.nan, 10])
    with pytest.raises(ValueError, match=r"'age' must be finite.* row 0"):
        make().fit(X.assign(age=np.inf), Y)
    with pytest.raises(ValueError, match="duplicate headers: 'age'"):
        make().fit(X[["age", "age"]], Y)
    with pytest.raises(ValueError, match=r"lacks columns .* 'dose'"):
        make().fit(X, Y).predict(X[["age", "ward"]])


def test_an_exact_kernel_on_too_many_objects_is_refused(make):
    X = np.random.default_rng(0).normal(size=(6000, 2))
    with pytest.raises(ValueError, match=r"6,000 distinct objects.*max_rank"):
        make("joint", max_rank=None).fit(X, X[:, 0] > 0)
