"""What `AdditiveClassifier` and `AdditiveRegressor` learn, and how they explain it."""

import pickle

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator

import graphlearn as gl
from graphlearn import kernels


def normal(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def hidden(X, share, seed=1):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def labels(logit, seed=2):
    return (np.random.default_rng(seed).random(len(logit)) < expit(logit)).astype(int)


@pytest.mark.parametrize("estimator", [gl.AdditiveClassifier, gl.AdditiveRegressor])
@pytest.mark.filterwarnings("ignore:the target .y. has one class")
def test_passes_the_checks_of_scikit_learn(estimator):
    reason = "Weights are relative, and smoothing, landmarks and rare levels go by counts of rows."
    excused = {"check_sample_weight_equivalence_on_dense_data": reason}
    results = check_estimator(estimator(), expected_failed_checks=excused, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 45


def test_recovers_curves_within_their_errors_and_flattens_noise():
    X = normal(2000, 3)
    y = np.sin(2 * X[:, 0]) + 0.5 * X[:, 1] + 0.3 * normal(2000, 1, 5)[:, 0]
    model = gl.AdditiveRegressor(interactions=0).fit(X, y)
    curve = model._curve(0)
    inner = np.abs(curve.grid) < 1.5
    error = (curve.values[:, 0] - np.sin(2 * curve.grid))[inner]
    assert np.abs(error).mean() < 0.05
    assert 0.3 < np.std(error / curve.error[inner]) < 2.5
    assert_allclose(model.importances_, [np.sin(2 * X[:, 0]).std(), 0.5, 0], atol=0.03)
    assert_allclose(curve.share.sum(), 1)


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_contributions_sum_to_the_score(classes):
    X = normal(400, 4)
    signal = X[:, 0] * X[:, 1] + X[:, 2]
    y = np.digitize(signal, np.linspace(-1, 1, classes + 1)[1:-1]) if classes else signal
    X = hidden(X, 0.2)
    X[0] = np.nan
    model = (gl.AdditiveClassifier if classes else gl.AdditiveRegressor)().fit(X, y)
    parts = model.contributions(X)
    score = model.decision_function(X) if classes else model.predict(X)
    assert parts.shape == (400, len(model.term_names_), *([4] if classes == 4 else []))
    assert_allclose(parts.sum(axis=1) + model.intercept_, score, atol=1e-10)
    assert_array_equal(model._inferred(X)[:, :4], np.isnan(X))
    assert_array_equal(pickle.loads(pickle.dumps(model)).contributions(X), parts)


def test_a_missing_cell_takes_its_conditional_expectation():
    z = normal(3000, 3)
    X = {"a": z[:, 0], "proxy": 0.9 * z[:, 0] + 0.436 * z[:, 1], "side": z[:, 0] + z[:, 2] > 0}
    model = gl.AdditiveRegressor(interactions=0).fit(X, 2 * z[:, 0] + 3 * X["side"])
    new = {"a": [None, None, 1.5], "proxy": [-1.0, 1.0, 1.4], "side": [None, None, None]}
    parts = model.contributions(new)
    assert_allclose(parts[:2, 0], [-1.8, 1.8], atol=0.25)
    assert_allclose(parts[2, 2], 3 * (0.93 - 0.5), atol=0.2)


def test_a_gap_that_tells_of_the_target_is_used():
    X = normal(600, 2)
    y = labels(X[:, 1])
    X[(y == 1) & (normal(600, 1, 3)[:, 0] > -0.5), 0] = np.nan
    chances = gl.AdditiveClassifier().fit(X, y).predict_proba([[np.nan, 0], [0, 0]])[:, 1]
    assert chances[0] > 0.9
    assert chances[1] < 0.35


def test_interactions_are_found_fixed_or_forbidden():
    X, new = normal(800, 5), normal(500, 5, 9)
    y, truth = (labels(6 * x[:, 1] * x[:, 3]) for x in (X, new))
    found = gl.AdditiveClassifier().fit(X, y)
    assert found.term_names_[np.argmax(found.importances_)] == "1*3"
    assert set(found.graph_["1*3"]) == {"target", 1, 3}
    fixed = gl.AdditiveClassifier(interactions=[(3, 1)]).fit(X, y)
    assert fixed.term_names_[5:] == ["1*3"]
    plain = gl.AdditiveClassifier(interactions=0).fit(X, y)
    assert len(plain.term_names_) == 5
    assert min(found.score(new, truth), fixed.score(new, truth)) > 0.8
    assert plain.score(new, truth) < 0.6


@pytest.mark.parametrize("n", [1500, 6000])
def test_the_joint_term_learns_what_no_pair_can(n):
    X, new = normal(n, 3), normal(500, 3, 9)
    y, truth = (np.tanh(2 * x).prod(axis=1) for x in (X, new))
    assert gl.AdditiveRegressor().fit(X, y).score(new, truth) > 0.85
    assert gl.AdditiveRegressor(interactions=3).fit(X, y).score(new, truth) < 0.1


def test_the_joint_term_leaves_main_effects_to_their_columns():
    X = normal(500, 4)
    y = 2 * X[:, 0] + np.tanh(2 * X[:, 1:]).prod(axis=1)
    model = gl.AdditiveRegressor().fit(X, y)
    joint = model.contributions(X)[:, model.term_names_.index("joint")]
    assert_allclose(model.importances_[0], 2 * X[:, 0].std(), rtol=0.03)
    assert np.abs(np.corrcoef(joint, X.T)[0, 1:]).max() < 0.05


def test_a_pair_with_sharp_edges_is_sharpened_in_a_large_table():
    X, new = normal(5000, 4), normal(2000, 4, 9)
    y, truth = (((x[:, 0] > 0.3) ^ (x[:, 1] > -0.2)) + x[:, 2] * x[:, 3] / 4 for x in (X, new))
    model = gl.AdditiveRegressor(interactions=2).fit(X, y)
    parts = dict(zip(model.term_names_, model.contributions(new).T, strict=True))
    assert np.corrcoef(parts["2*3"], new[:, 2] * new[:, 3])[0, 1] > 0.9
    assert model.score(new, truth) > 0.93


def test_fine_effects_catch_single_values():
    x = np.random.default_rng(0).integers(80, size=3000)
    model = gl.AdditiveRegressor().fit({"x": x}, 3.0 * (x == 37) + 0.3 * normal(3000, 1)[:, 0])
    assert_allclose(model.predict({"x": [36, 37, 38]}), [0, 3, 0], atol=0.25)


def test_a_thousand_levels_are_shrunk_as_the_true_prior_would():
    rng = np.random.default_rng(0)
    effects, codes = rng.normal(size=1000), rng.integers(1000, size=8000)
    y = effects[codes] + rng.normal(size=8000)
    names = np.array([f"shop {i}" for i in range(1000)])
    model = gl.AdditiveRegressor().fit({"shop": names[codes]}, y)
    counts = np.bincount(codes)
    best = np.bincount(codes, y) / (counts + 1)
    assert_allclose(model.predict({"shop": names})[counts > 1], best[counts > 1], atol=0.08)


def test_a_rare_label_beats_its_base_rate():
    X, new = normal(3000, 10), normal(20_000, 10, 9)
    y, truth = (labels(1.5 * x[:, 0] - 5.6) for x in (X, new))
    loss = log_loss(truth, gl.AdditiveClassifier().fit(X, y).predict_proba(new))
    assert loss < 1.08 * log_loss(truth, expit(1.5 * new[:, 0] - 5.6))


@pytest.mark.parametrize("n", [1200, 6000])
def test_many_classes_come_near_the_true_probabilities(n):
    def draw(X):
        chances = softmax(np.column_stack([2 * X[:, 0], X[:, 1] ** 2, -X[:, 0], X[:, 2]]), axis=1)
        lots = np.random.default_rng(3).random((len(X), 1))
        return (chances.cumsum(axis=1) < lots).sum(axis=1), chances

    X, new = normal(n, 4), normal(4000, 4, 9)
    truth, chances = draw(new)
    model = gl.AdditiveClassifier().fit(X, draw(X)[0])
    assert log_loss(truth, model.predict_proba(new)) < log_loss(truth, chances) + 40 / n + 0.02


def test_a_table_wider_than_it_is_long_finds_its_columns():
    X, new = normal(300, 700), normal(300, 700, 9)
    y, truth = (3 * x[:, 5] + 2 * x[:, 600] ** 2 for x in (X, new))
    model = gl.AdditiveRegressor().fit(X, y)
    assert set(np.argsort(model.importances_)[-2:]) == {5, 600}
    assert model.score(new, truth) > 0.6


def test_weights_are_relative_and_zero_removes_a_row():
    X = normal(300, 2)
    y, weight = X[:, 0] + normal(300, 1, 4)[:, 0], np.arange(300) % 3
    weighted = gl.AdditiveRegressor().fit(X, np.where(weight, y, 1e6), weight * 1e-3)
    kept = gl.AdditiveRegressor().fit(X[weight > 0], y[weight > 0], weight[weight > 0])
    assert_allclose(weighted.predict(X), kept.predict(X), atol=1e-4)
    assert_allclose(weighted.intercept_, np.average(y, weights=weight))


def test_a_star_of_any_classes_with_a_hyperedge():
    rng = np.random.default_rng(0)
    codes, x = rng.integers(2, size=400), normal(400, 4)
    tags = [{"red" if code else "blue", f"tag{rng.integers(5)}"} for code in codes]
    X = {"tags": tags, "u": x[:, 0], "v": x[:, 1], "dose": x[:, 2], "unused": x[:, 3]}
    y = (2 * codes - 1) * x[:, 2] + np.hypot(x[:, 0], x[:, 1])
    star = nx.star_graph(["yield", "tags", "place", "dose"])
    star.add_node("yield", target=True)
    star.add_node("place", columns=["u", "v"], kernel=kernels.RBF())
    gl.add_hyperedge(star, ["yield", "tags", "dose"], name="response")
    model = gl.AdditiveRegressor(star, interactions=0).fit(X, y)
    assert model.term_names_ == ["tags", "place", "dose", "response"]
    assert isinstance(model.graph_.nodes["tags"]["kernel"], kernels.Jaccard)
    assert model.graph_.nodes["yield"]["target"]
    assert model.score(X, y) > 0.97
    assert "kernel" not in star.nodes["tags"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"interactions": "all"}, "interactions must be 'auto'"),
        ({"interactions": True}, "interactions must be 'auto'"),
        ({"interactions": [("age", "age")]}, "different components"),
        ({"interactions": [("age", "does")]}, "Did you mean 'dose'"),
        ({"components": [["agee"]]}, "Did you mean 'age'"),
        ({"components": "single"}, "components must be None"),
        ({"components": nx.path_graph(["age", "dose"])}, "target=True"),
        ({"max_rank": 0}, "max_rank"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        gl.AdditiveRegressor(**arguments).fit({"age": [1, 2, 3], "dose": [3, 1, 2]}, [1, 2, 3])


def test_measurement_value_is_the_expected_drop_in_brier_loss():
    X = normal(4000, 3)
    model = gl.AdditiveClassifier(interactions=0).fit(X, labels(2 * X[:, 0] + X[:, 1]))
    rows = [[np.nan, 0.5, np.nan], [np.nan, np.nan, 0.0]]
    z = normal(100_000, 1, 7)[:, 0]
    single = model.measurement_value(rows)
    assert_allclose(single[0], [2 * expit(2 * z + 0.5).var(), 0, 0], atol=0.02)
    assert single[0, 1] == single[1, 2] == 0
    panel = model.measurement_value(rows, groups=[[0, 1], [2]])
    assert_allclose(panel[1], [2 * expit(np.sqrt(5) * z).var(), 0], atol=0.03)
    assert_allclose(model.measurement_value(rows[1:]), single[1:], atol=1e-12)


def test_a_column_that_another_predicts_is_worth_less():
    z = normal(2000, 3)
    X = np.column_stack([z[:, 0], z[:, 0] + 0.2 * z[:, 1], z[:, 2]])
    model = gl.AdditiveClassifier().fit(X, np.digitize(z[:, 0] + z[:, 2], [-0.7, 0.7]))
    alone, beside = model.measurement_value([[np.nan, np.nan, 0], [np.nan, 0, 0]])[:, 0]
    assert alone > 1.7 * beside > 0


@pytest.mark.parametrize("share", [0, 0.3, 0.6])
def test_intervals_cover_whatever_is_missing(share):
    X = normal(4000, 6)
    y = X @ [3, 2, 1, 1, 0, 0] + normal(4000, 1, 4)[:, 0]
    model = gl.AdditiveRegressor().fit(X[:1000], y[:1000])
    low, high = model.predict_interval(hidden(X[1000:], share)).T
    assert 0.86 < np.mean((low <= y[1000:]) & (y[1000:] <= high)) < 0.94


def declaring(**declared):
    star = nx.star_graph(["y", *declared])
    star.add_node("y", target=True)
    nx.set_node_attributes(star, declared, "kernel")
    return star


def test_a_kernel_that_declares_a_line_gets_a_line():
    X = dict(zip("xzw", np.random.default_rng(0).random((3, 600)), strict=True))
    star = declaring(x=kernels.Numeric(terms=0), z=None, w=None)
    model = gl.AdditiveRegressor(star).fit(X, np.sin(6 * X["x"]) + X["z"] * X["w"])
    found = model.predict({"x": np.linspace(0.1, 0.9, 9), "z": [0.3] * 9, "w": [0.6] * 9})
    assert_allclose(np.diff(found, 2), 0, atol=1e-5)
    assert found[0] - found[-1] > 1


def test_a_subclass_that_changes_nothing_is_its_parent(tmp_path):
    x, z = normal(400, 2).T
    X = {"x": x, "near": x + 0.1 * z, "sign": np.where(x > 0, "+", "-")}
    usual = {"x": kernels.Numeric(), "near": kernels.Numeric(), "sign": kernels.Categorical()}
    own = {name: type("Mine", (type(kernel),), {})() for name, kernel in usual.items()}
    parent, child = (gl.AdditiveRegressor(declaring(**k)).fit(X, x) for k in (usual, own))
    gl.save(child, tmp_path / "m")
    X |= {"x": [None] * 400, "sign": [None] * 400}
    assert_array_equal(gl.load(tmp_path / "m", kernels=own).predict(X), parent.predict(X))
    assert child.score(X, x) > 0.9


def test_a_subclass_that_has_its_own_features_gets_them():
    class Wave(kernels.Numeric):
        def transform(self, objects):
            return np.sin(400 * np.reshape(objects, (-1, 1)))

    x = normal(400, 1)[:, 0]
    model = gl.AdditiveRegressor(declaring(x=Wave())).fit({"x": x}, np.sin(400 * x))
    assert model.score({"x": x + 1}, np.sin(400 * (x + 1))) > 0.99
