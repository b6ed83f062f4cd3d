import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import SVC

from graphlearn.additive.svm.solver import Examples, HingeProblem, solve_hinges
from graphlearn.additive.svm.solver._coordinate import coordinate_rounds


def problem_of(n, widths, cost):
    """Examples that share their objects, with uneven caps of which some are zero."""
    rng = np.random.default_rng(0)
    tables = [rng.normal(1, size=(25, width)) / np.sqrt(width) for width in widths]
    examples = Examples(tables, rng.integers(25, size=(n, len(widths))))
    X = examples.rows(np.arange(n))
    signs = np.where(X[:, 0] - X[:, -1] + 0.3 * rng.normal(size=n) > 0.2, 1.0, -1.0)
    return HingeProblem(examples, signs, cost * rng.random(n) * (rng.random(n) > 0.1)), X


def libsvm(problem, X):
    held = problem.caps > 0
    return SVC(kernel="linear", tol=1e-9).fit(X[held], problem.signs[held], problem.caps[held])


@pytest.mark.parametrize("method", ["auto", "coordinate", "cvxpy"])
@pytest.mark.parametrize("cost", [0.01, 1, 100])
@pytest.mark.parametrize(("n", "widths"), [(150, [1, 4, 2]), (30, [40, 20])], ids=["tall", "wide"])
def test_reaches_libsvms_optimum(n, widths, cost, method):
    problem, X = problem_of(n, widths, cost)
    coef, bias, gaps = solve_hinges([problem], [1e-6], method, seed=0)
    assert gaps[0] <= 1e-6
    assert_allclose(X @ coef[0] + bias[0], libsvm(problem, X).decision_function(X), atol=5e-4)


def test_coordinate_ascent_converges_alone_and_its_gap_bounds_its_error():
    problem, X = problem_of(150, [1, 4, 2], 1)

    def objective(coef, bias):
        return coef @ coef / 2 + problem.caps @ (1 - problem.signs * (X @ coef + bias)).clip(0)

    reference = libsvm(problem, X)
    best = objective(reference.coef_[0], reference.intercept_[0])
    rounds = coordinate_rounds(problem, np.random.default_rng(0))
    for _ in range(300):
        point = next(rounds)
        assert 1 - best / objective(point.coef, point.bias) <= point.gap + 1e-12
    assert point.gap < 1e-6


def test_examples_of_one_sign_give_a_constant():
    problem, _ = problem_of(20, [3], 1)
    lone = HingeProblem(problem.examples, problem.signs, problem.caps * (problem.signs < 0))
    coef, bias, _ = solve_hinges([lone], [1e-6], "auto", seed=0)
    assert not coef.any()
    assert bias[0] == pytest.approx(-1)
