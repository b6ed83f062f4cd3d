"""The self-tuning solver and its design, against scikit-learn on the written-out matrix."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.linear_model import BayesianRidge, LogisticRegression, Ridge

from graphlearn.additive.gam.smoother import (
    Dense,
    Schedule,
    Smoother,
    Tabulated,
    TensorProduct,
    TrainingRows,
)
from graphlearn.numerics import Logistic, Multinomial, Squared

RNG = np.random.default_rng(0)
N = 400
POSITIONS = RNG.uniform(0, 9, (N, 2)).astype(np.float32)
TABLES = RNG.normal(size=(3, 10, 5))
DENSE = RNG.normal(size=(N, 3)).astype(np.float32)
WEIGHT = RNG.uniform(0.5, 1.5, N)
GROUPS = [
    Tabulated("any", 1, TABLES[0], scipy.sparse.csc_array(np.eye(10, 4))),
    TensorProduct("any", (0, 1), TABLES[1], TABLES[2][:, :2]),
    Dense("any", 3),
]


def read(table, column):
    return np.column_stack([np.interp(POSITIONS[:, column], range(10), f) for f in table.T])


PRODUCTS = read(TABLES[1], 0)[:, :, None] * read(TABLES[2][:, :2], 1)[:, None, :]
MATRIX = np.hstack([read(TABLES[0], 1), read(np.eye(10, 4), 1), PRODUCTS.reshape(N, -1), DENSE])
SIGNAL = MATRIX @ RNG.normal(0, 0.4, MATRIX.shape[1]) + RNG.normal(size=N)


def fitted(loss, rows, groups=GROUPS, *, updates=0, hessian_rows=N):
    starts = np.arange(rows.positions.shape[1] + 1, dtype=np.uint32) * 10
    smoother = Smoother(starts, loss, np.zeros(rows.target.shape[1]), {"any": 2.0}, 1.0)
    smoother.add(groups)
    schedule = Schedule("test", updates, (3,), hessian_rows, tolerance=1e-12)
    smoother.fit(lambda function: function(rows), rows, rows.weight.sum(), schedule)
    return smoother


def dense_rows(matrix, y):
    empty = np.zeros((len(y), 0), np.float32)
    return TrainingRows(empty, (matrix.astype(np.float32),), y[:, None], np.ones(len(y)))


@pytest.mark.parametrize("hessian_rows", [N, 100])
@pytest.mark.parametrize("loss", [Squared(), Logistic(), Multinomial()])
def test_fixed_penalties_give_the_penalised_optimum(loss, hessian_rows):
    y = {Squared: SIGNAL, Logistic: SIGNAL > 0, Multinomial: np.digitize(SIGNAL, [-1, 1])}[
        type(loss)
    ]
    target = np.eye(3)[y] if isinstance(loss, Multinomial) else y[:, None].astype(float)
    smoother = fitted(
        loss, TrainingRows(POSITIONS, (DENSE,), target, WEIGHT), hessian_rows=hessian_rows
    )
    peer = Ridge(1.0) if loss.quadratic else LogisticRegression(tol=1e-10, max_iter=2000)
    # Half the weights for twice the penalty, whose argument scikit-learn renamed in 1.10.
    expected = np.atleast_2d(peer.fit(MATRIX, y, WEIGHT / 2).coef_).T
    assert_allclose(smoother.weights[1:], expected, atol=5e-3)


def test_one_group_finds_the_penalty_and_noise_of_greatest_evidence():
    smoother = fitted(Squared(), dense_rows(MATRIX, SIGNAL), [Dense("any", 22)], updates=12)
    peer = BayesianRidge(tol=1e-9).fit(MATRIX, SIGNAL)
    assert_allclose([smoother.penalties[0], 1 / smoother.noise], [peer.lambda_, peer.alpha_], 0.01)


@pytest.mark.parametrize("width", [10, 600])
def test_leverage_gives_the_residual_of_leaving_a_row_out(width):
    matrix, y = np.random.default_rng(1).normal(size=(40, width)) / width**0.5, SIGNAL[:40]
    rows = dense_rows(matrix, y)
    smoother = fitted(Squared(), rows, [Dense("any", width)])
    residual = (y - rows.scores(smoother.lookup)[:, 0]) / (1 - smoother.leverage(rows))
    without = Ridge(2.0).fit(matrix[1:], y[1:])
    assert_allclose(residual[0], y[0] - without.predict(matrix[:1])[0], rtol=1e-3)
