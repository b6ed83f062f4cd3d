import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import graphlearn as gl
from graphlearn import kernels
from graphlearn.additive.svm.solver import _newton
from graphlearn.records import stream_chunks

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 8))
Y = X[:, 0] + RNG.normal(size=200) > 0


def test_listing_too_many_completions_is_refused_before_any_kernel_runs():
    def unreachable(A, B):
        raise AssertionError

    gappy = np.vstack([X[1:], np.full(8, np.nan)])
    model = gl.AdditiveSVC(kernel=kernels.Custom(unreachable), max_completions=None)
    with pytest.raises(ValueError, match=r"2\.5e\+18 completions.*max_completions='auto'"):
        model.fit(gappy, Y)


def test_too_large_a_worst_case_is_refused():
    large = np.random.default_rng(0).normal(size=(50_000, 8))
    with pytest.raises(ValueError, match=r"programme of [\d,]+ entries.*missing='expected'"):
        gl.AdditiveSVC(missing="worst_case").fit(large, large[:, 0] > 0)


def test_stopping_early_warns(monkeypatch):
    monkeypatch.setattr(_newton, "_ROUNDS", 1)
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        gl.AdditiveSVC().fit(X, Y)


def test_records_outside_memory_are_sent_elsewhere():
    with pytest.raises(TypeError, match="Use AdditiveLSSVC"):
        gl.AdditiveSVC().fit(stream_chunks(lambda: [(X, Y)]), None)


@pytest.mark.parametrize(
    "arguments",
    [
        {"C": 0},
        {"C": "auto"},
        {"tol": -1},
        {"missing": "mean"},
        {"solver": "smo"},
        {"max_completions": 0},
        {"scale_features": "no"},
        {"missing": "worst_case", "solver": "coordinate"},
    ],
)
def test_a_bad_argument_is_named(arguments):
    with pytest.raises(ValueError, match=f"^{next(iter(arguments))}"):
        gl.AdditiveSVC(**arguments).fit(X, Y)


@pytest.mark.parametrize("missing", ["expected", "worst_case"])
def test_a_point_that_cvxpy_wrongly_calls_optimal_gets_the_warning(missing, monkeypatch):
    import cvxpy as cp

    large = 1e4 * X[:80, :3]
    large[::9, 0] = np.nan
    kernel = kernels.Linear(standardize=False)
    model = gl.AdditiveSVC(kernel=kernel, solver="cvxpy", missing=missing, scale_features=False)
    assert model.fit(large, Y[:80]).score(large, Y[:80]) > 0.6
    solve, loose = cp.Problem.solve, {"tol_gap_rel": 0.1, "tol_feas": 0.1, "tol_ktratio": 0.1}
    monkeypatch.setattr(cp.Problem, "solve", lambda self, name, **_: solve(self, name, **loose))
    with pytest.warns(ConvergenceWarning, match="duality gap.*scale_features=True"):
        model.fit(large, Y[:80])
