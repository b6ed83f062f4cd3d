import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import graphlearn as gl
from graphlearn import kernels


@pytest.fixture
def frame(flowers):
    return pd.DataFrame({name: flowers(120)[name] for name in ("kind", "height", "petals", "name")})


def test_the_default_network_is_gaussian_and_a_margin_network_gets_a_star(frame):
    X, y = frame[["height", "petals"]], frame["kind"]
    assert isinstance(gl.NetworkClassifier().fit(X, y).network_, gl.GaussianNetwork)
    star = gl.NetworkClassifier(gl.MarginNetwork(), target="y").fit(X, y).network_
    assert star.relations_ == [("height", "y"), ("petals", "y")]


def test_a_graph_without_the_target_is_joined_to_it_and_left_unchanged(frame):
    graph = nx.Graph([("height", "petals")])
    model = gl.NetworkClassifier(gl.MarginNetwork(graph)).fit(frame, frame["kind"])
    assert set(model.network_.graph_["target"]) == set(graph) == {"height", "petals"}


def test_whole_numbers_are_classes_or_values_as_the_adapter_says(make, frame):
    X, y = frame[["height"]], frame["kind"].map({"aster": 0, "iris": 5, "rose": 9})
    classifier = gl.NetworkClassifier(make()).fit(X, y)
    assert classifier.classes_.tolist() == [0, 5, 9]
    assert classifier.predict(X).dtype == y.dtype
    regressor = gl.NetworkRegressor(make()).fit(X, y)
    assert regressor.predict(X).dtype == float
    assert regressor.score(X, y) > 0.85


def test_missing_targets_pass_through_cross_validation(frame):
    y = frame["height"].mask(np.arange(120) % 4 == 0)
    assert cross_val_score(gl.NetworkRegressor(), frame[["kind", "petals"]], y, cv=2).min() > 0.8


@pytest.mark.parametrize("on_graph", [True, False])
def test_a_search_tunes_a_copy_of_a_kernel(frame, on_graph):
    kernel, graph = kernels.Spectrum(k=30), nx.Graph([("name", "target")])
    graph.add_node("name", kernel=kernel if on_graph else None)
    network = gl.MarginNetwork(graph, kernels=None if on_graph else {"name": kernel})
    grid = {"network__kernels__name__k": [2, 3]}
    search = GridSearchCV(gl.NetworkClassifier(network), grid, cv=2).fit(
        frame[["name"]], frame["kind"]
    )
    assert search.best_score_ > 0.95
    assert search.best_estimator_.network_.graph_.nodes["name"]["kernel"].k == 2
    assert clone(search.best_estimator_).get_params()["network__kernels__name__k"] == 2
    assert kernel.k == 30


def test_the_imputer_works_in_a_pipeline():
    rng = np.random.default_rng(0)
    y = rng.standard_normal(200)
    X = np.where(
        rng.random((200, 3)) < 0.2, np.nan, y[:, None] + 0.2 * rng.standard_normal((200, 3))
    )
    pipeline = make_pipeline(gl.NetworkImputer(), LinearRegression())
    assert cross_val_score(pipeline, X, y, cv=2).min() > 0.9
    assert pipeline.fit(X, y)[0].get_feature_names_out().tolist() == ["x0", "x1", "x2"]


def test_the_imputer_returns_the_training_columns_in_their_order(frame):
    X = frame[["kind", "height", "petals"]]
    imputer = gl.NetworkImputer().set_output(transform="pandas").fit(X)
    pd.testing.assert_frame_equal(imputer.transform(frame[frame.columns[::-1]]), X)
    filled = imputer.transform(X.drop(columns="kind"))
    assert filled["height"].equals(X["height"])
    assert (filled["kind"] == X["kind"]).mean() > 0.9


def test_the_imputer_takes_one_column_and_an_empty_one():
    np.testing.assert_allclose(
        gl.NetworkImputer().fit_transform([[1.5], [None], [2.0], [4.0]])[1], 2.5
    )
    with pytest.warns(gl.DataWarning, match="wholly missing"):
        filled = gl.NetworkImputer().fit_transform(
            np.array([[1, np.nan], [2, np.nan], [4, np.nan]])
        )
    assert filled.tolist() == [[1, 0], [2, 0], [4, 0]]


def test_an_array_stands_for_the_training_columns(frame):
    X = frame[["height", "petals"]]
    model = gl.NetworkClassifier().set_params(network__max_rank=3).fit(X, frame["kind"])
    with pytest.warns(gl.DataWarning, match="no headers"):
        np.testing.assert_array_equal(model.predict_proba(X.to_numpy()), model.predict_proba(X))


@pytest.mark.filterwarnings(
    "ignore::graphlearn.DataWarning", "ignore::sklearn.exceptions.SkipTestWarning"
)
@pytest.mark.parametrize("adapter", [gl.NetworkClassifier, gl.NetworkRegressor, gl.NetworkImputer])
def test_scikit_learns_checks_pass(adapter):
    results = check_estimator(adapter(), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("adapter", [gl.NetworkClassifier, gl.NetworkRegressor])
def test_a_constant_target_gets_a_notice(make, adapter):
    X = np.random.default_rng(0).standard_normal((30, 2))
    with pytest.warns(gl.DataWarning, match="'target': constant"):
        assert (adapter(make()).fit(X, np.ones(30)).predict(X) == 1).all()


def test_a_wild_target_gets_a_notice_with_its_row(make):
    X = np.random.default_rng(0).standard_normal((400, 2))
    y = np.where(np.arange(400) == 17, 999, X[:, 0])
    with pytest.warns(gl.DataWarning, match="row 17 has 999"):
        gl.NetworkRegressor(make()).fit(X, y)
    graph = nx.Graph([("x", "y")])
    graph.add_node("y", target=True)
    with pytest.warns(gl.DataWarning, match="'y'.*row 17 has 999"):
        make(graph).fit({"x": X[:, 0], "y": y})
