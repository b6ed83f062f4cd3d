"""AdditiveSVC and AdditiveLSSVC against Pelckmans et al., with every completion written out."""

import itertools
from functools import partial

import cvxpy as cp
import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

import graphlearn as gl
from graphlearn import kernels

EXACT = {"scale_features": False, "max_rank": None}
RBF = kernels.RBF(gamma=0.5, standardize=False), partial(rbf_kernel, gamma=0.5)
LINEAR = kernels.Linear(standardize=False), linear_kernel
COMPONENTS = {"joint": [[0, 1, 2]], "columns": [[0], [1], [2]], "blocks": [[0, 1], [2]]}


def records(n=12, share=0.2, seed=0):
    """Training rows with gaps and ±1 labels, and new rows with gaps."""
    rng = np.random.default_rng(seed)
    X = rng.normal(0.5, size=(n + 6, 3)).round(1)
    y = np.where(X[:, 0] - X[:, 2] + 0.5 * rng.normal(size=len(X)) > 0, 1, -1)
    X[rng.random(X.shape) < share] = np.nan
    return X[:n], y[:n], X[n:]


class BruteForce:
    """f = b + Σ terms, each a product of its components' kernels, as cvxpy expressions."""

    def __init__(self, X, new, components, kernel, weight=None, interactions=()):
        self.n, both = len(X), np.vstack([X, new])
        self.weight = np.ones(len(X)) if weight is None else weight
        self.known = np.column_stack([~np.isnan(both[:, c]).any(axis=1) for c in components])
        self.features = []
        for columns in components:
            spectrum, axes = np.linalg.eigh(kernel(np.nan_to_num(both[:, columns])))
            self.features.append(axes[:, spectrum > 1e-11] * np.sqrt(spectrum[spectrum > 1e-11]))
        self.terms = [(q,) for q in range(len(components))] + list(interactions)
        self.w = cp.Variable(len(self.row([0] * len(components))))
        self.b = cp.Variable()

    def row(self, choice):
        parts = [[self.features[q][choice[q]] for q in term] for term in self.terms]
        return np.concatenate([np.ravel(p[0] if len(p) == 1 else np.outer(*p)) for p in parts])

    def completions(self, i):
        """The features and probabilities of the set U_i of (16)."""
        donors = [np.flatnonzero(column[: self.n]) for column in self.known.T]
        choices = list(
            itertools.product(
                *([i] if k else d for k, d in zip(self.known[i], donors, strict=True))
            )
        )
        chances = np.array([self.weight[np.array(c)[~self.known[i]]].prod() for c in choices])
        return np.array(list(map(self.row, choices))), chances / chances.sum()

    def expected(self, y, loss):
        """Risk (17)."""
        risk = 0
        for i in range(self.n):
            rows, chances = self.completions(i)
            risk += self.weight[i] * chances @ loss(1 - y[i] * (rows @ self.w + self.b))
        return risk

    def worst_case(self, y):
        """Risk (21)."""
        margins, start = y * self.b, 0
        for features, known in zip(self.features, self.known[: self.n].T, strict=True):
            values = features[: self.n] @ self.w[start : (start := start + features.shape[1])]
            margins += cp.multiply(y * known, values) - 1.0 * ~known * cp.norm_inf(values[known])
        return self.weight @ cp.pos(1 - margins)

    def scores(self, risk):
        """The optimum's expected score for the training rows and the new ones."""
        cp.Problem(cp.Minimize(cp.sum_squares(self.w) / 2 + risk)).solve(cp.CLARABEL)
        rows = [chances @ rows for rows, chances in map(self.completions, range(len(self.known)))]
        return np.array(rows) @ self.w.value + self.b.value


def scores(model, X, y, new, weight=None):
    return model.fit(X, y, weight).decision_function(np.vstack([X, new]))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kernel", [RBF, LINEAR], ids=["rbf", "linear"])
@pytest.mark.parametrize("name", COMPONENTS)
class TestRisks:
    @pytest.fixture(autouse=True)
    def _case(self, name, kernel, weighted):
        X, self.y, new = records()
        weight = np.linspace(0.5, 2, len(X)) if weighted else None
        self.brute = BruteForce(X, new, COMPONENTS[name], kernel[1], weight)
        self.data = X, self.y, new, weight
        components = {"joint": "joint", "columns": None}.get(name, COMPONENTS[name])
        self.arguments = {"components": components, "C": 2.0, "kernel": kernel[0], **EXACT}

    def test_svm_minimises_the_expected_hinge_loss(self):
        expected = self.brute.scores(2.0 * self.brute.expected(self.y, cp.pos))
        for solver in ["auto", "coordinate", "cvxpy"]:
            model = gl.AdditiveSVC(**self.arguments, max_completions=None, solver=solver)
            assert_allclose(scores(model, *self.data), expected, atol=2e-4)

    def test_svm_minimises_the_worst_hinge_loss(self):
        expected = self.brute.scores(2.0 * self.brute.worst_case(self.y))
        model = gl.AdditiveSVC(**self.arguments, missing="worst_case")
        assert_allclose(scores(model, *self.data), expected, atol=5e-4)

    def test_ls_svm_minimises_the_expected_squared_loss(self):
        expected = self.brute.scores(self.brute.expected(self.y, cp.square))
        assert_allclose(scores(gl.AdditiveLSSVC(**self.arguments), *self.data), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("make", "loss"),
    [(partial(gl.AdditiveSVC, C=1.0), cp.pos), (partial(gl.AdditiveLSSVC, C=2.0), cp.square)],
)
def test_overlapping_interactions_have_the_exact_expected_loss(make, loss):
    X, y, new = records(n=10, share=0.3, seed=3)
    star = nx.star_graph(["y", 0, 1, 2])
    star.add_node("y", target=True)
    gl.add_hyperedge(star, ["y", 0, 1])
    gl.add_hyperedge(star, ["y", 1, 2])
    quadratic = kernels.Polynomial(2, standardize=False), lambda A: (1 + A @ A.T) ** 2
    brute = BruteForce(X, new, COMPONENTS["columns"], quadratic[1], interactions=[(0, 1), (1, 2)])
    found = scores(make(star, kernel=quadratic[0], **EXACT), X, y, new)
    assert_allclose(found, brute.scores(brute.expected(y, loss)), atol=5e-4)


def test_worst_case_centres_each_component():
    X, y, new = records(n=30, share=0.1)
    standard = [(part - np.nanmean(X, axis=0)) / np.nanstd(X, axis=0) for part in (X, new)]
    brute = BruteForce(*standard, COMPONENTS["columns"], linear_kernel)
    model = gl.AdditiveSVC(kernel=LINEAR[0], missing="worst_case")
    assert_allclose(scores(model, X, y, new), brute.scores(brute.worst_case(y)), atol=5e-4)


def test_lemma_1_the_risk_exceeds_that_at_the_mean_output_by_the_variance():
    X, y, _ = records(n=30)
    model = gl.AdditiveLSSVC("joint", C=5.0, kernel=RBF[0], **EXACT).fit(X, y)
    f, whole = model.decision_function(X), ~np.isnan(X).any(axis=1)
    assert_allclose(f[~whole], f[whole].mean())
    drawn = np.square(y[~whole, None] - f[whole]).mean(axis=1).sum()
    assert drawn - np.square(y - f)[~whole].sum() == pytest.approx(f[whole].var() * (~whole).sum())
    assert f[whole].var() > 0.1


def test_corollary_1_a_linear_model_is_mean_imputation_with_a_variance_penalty():
    X, y, _ = records(n=40)
    model = gl.AdditiveLSSVC(C=3.0, kernel=LINEAR[0], **EXACT).fit(X, y)
    filled = np.where(np.isnan(X), np.nanmean(X, axis=0), X)
    assert_allclose(model.decision_function(X), model.decision_function(filled))
    centred = filled - filled.mean(axis=0)
    penalty = np.diag(1 / 3.0 + np.isnan(X).sum(axis=0) * np.nanvar(X, axis=0))
    coef = np.linalg.solve(centred.T @ centred + penalty, centred.T @ y)
    assert_allclose(model.decision_function(X), centred @ coef + y.mean())


@pytest.mark.parametrize("cost", [0.01, 1.0, 30.0])
@pytest.mark.parametrize("missing", ["expected", "worst_case"])
def test_corollary_2_without_gaps_it_is_the_standard_svm(missing, cost):
    X, y, new = records(n=60, share=0)
    model = gl.AdditiveSVC("joint", C=cost, kernel=RBF[0], missing=missing, **EXACT)
    reference = SVC(C=cost, gamma=0.5, tol=1e-9)
    assert_allclose(scores(model, X, y, new), scores(reference, X, y, new), atol=2e-4)


def test_classes_are_fitted_each_against_the_rest():
    X, _, _ = records(n=60, share=0)
    y = X.argmax(axis=1)
    expected = OneVsRestClassifier(SVC(kernel="linear", tol=1e-9)).fit(X, y).decision_function(X)
    model = gl.AdditiveSVC(kernel=LINEAR[0], **EXACT).fit(X, y)
    assert_allclose(model.decision_function(X), expected, atol=2e-4)


def test_a_structured_component_is_the_svm_on_its_gram_matrix():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcd"), 9)) for _ in range(50)]
    y, kernel = np.array(["ab" in word for word in words]), kernels.Subsequence(2)
    star = nx.Graph([("y", "word")])
    star.add_nodes_from([("y", {"target": True}), ("word", {"kernel": kernel})])
    model = gl.AdditiveSVC(star, C=5.0, **EXACT).fit({"word": words[:40]}, y[:40])
    reference = SVC(C=5.0, kernel="precomputed", tol=1e-9).fit(kernel(words[:40]), y[:40])
    expected = reference.decision_function(kernel(words, words[:40]))
    assert_allclose(model.decision_function({"word": words}), expected, atol=2e-4)


def test_drawn_completions_come_close_to_all_of_them():
    X, y, new = records(n=100)
    every, drawn = (scores(gl.AdditiveSVC(max_completions=m), X, y, new) for m in (None, 64))
    assert 0 < np.abs(every - drawn).mean() < 0.03
