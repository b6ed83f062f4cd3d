"""Gradient boosting as a fair rival.

scikit-learn's defaults overfit a small table, which would flatter any model beside them, and its
early stopping knows nothing of groups. So the number of trees is chosen here.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from graphlearn.core import Array, task, waited
from graphlearn.evaluation._design import BaselineInputs

# Trees are added in these stages, until the best number lies well before the end of one.
_STAGES = (25, 45, 75, 120, 200, 320, 500)
_PATIENCE = 15
# A label of many levels is target-encoded, on at most this many of the target's classes.
_ENCODED_LEVELS = 4

Losses = Callable[[Any, Array, Array], Iterator[Array]]


def boost_labels(inputs: BaselineInputs, codes: Array, seed: int) -> Array:
    """The test rows' probabilities of the levels 0, 1, ..., all of which ``codes`` holds."""

    def losses(model: Any, X: Array, y: Array) -> Iterator[Array]:
        for chances in model.staged_predict_proba(X):
            yield -np.log(chances[np.arange(len(y)), y].clip(1e-15))

    X, coded = inputs.for_trees(codes[:, None] == np.arange(min(codes.max(), _ENCODED_LEVELS)))
    held_out = inputs.parts == 0
    # Every level must be among the other rows.
    held_out &= np.isin(codes, codes[~held_out])
    model = _model(HistGradientBoostingClassifier, inputs.n, coded, seed)
    return np.asarray(
        _fit(model, X, codes, inputs.weight, held_out, losses).predict_proba(X[inputs.n :])
    )


def boost_numbers(inputs: BaselineInputs, values: Array, seed: int) -> Array:
    """The test rows' predictions."""

    def losses(model: Any, X: Array, y: Array) -> Iterator[Array]:
        return (np.square(predicted - y) for predicted in model.staged_predict(X))

    X, coded = inputs.for_trees(values[:, None])
    model = _model(HistGradientBoostingRegressor, inputs.n, coded, seed)
    return np.asarray(
        _fit(model, X, values, inputs.weight, inputs.parts == 0, losses).predict(X[inputs.n :])
    )


def _model(kind: Any, n: int, coded: Array, seed: int) -> Any:
    return kind(
        max_leaf_nodes=int(np.clip(n // 80, 6, 31)),
        min_samples_leaf=int(np.clip(n // 25, 2, 20)),
        l2_regularization=1.0,
        max_features=0.5 if len(coded) > 5 else 1.0,
        categorical_features=coded if coded.any() else None,
        early_stopping=False,
        random_state=seed,
    )


@task("Boosting, for comparison")
def _fit(model: Any, X: Array, y: Array, weight: Array, held_out: Array, losses: Losses) -> Any:
    """Choose the number of trees on the ``held_out`` training rows, and then fit to them all."""
    X, trees = X[: len(y)], _STAGES[0]

    def fit(X: Array, rows: Array | slice) -> Any:
        # Given any weights, scikit-learn bins the columns in a slower way.
        return waited(model.fit, X[rows], y[rows], weight[rows] if np.ptp(weight) else None)

    if held_out.any() and not held_out.all():
        # The other rows may have no value in a sparse column, which boosting cannot bin.
        pilot = np.where(np.isnan(X[~held_out]).all(axis=0), 0.0, X)
        # A few held-out rows can go on favouring more trees by luck alone.
        most = max(_STAGES[0], len(y) // 4)
        for stage in sorted({min(stage, most) for stage in _STAGES}):
            model.set_params(max_iter=stage, warm_start=True)
            each = losses(fit(pilot, ~held_out), pilot[held_out], y[held_out])
            found = np.array([np.average(loss, weights=weight[held_out]) for loss in each])
            # Gains that are lost in rounding are no reason to go on.
            best = 1 + int(np.argmax(found <= found.min() + 1e-3 * found[0]))
            if best + _PATIENCE <= stage:
                break
        # A lucky early minimum on few held-out rows would stop far too soon.
        trees = max(int(1.1 * best), 20 if found.min() < 0.98 * found[0] else 5)
    model.set_params(max_iter=trees, warm_start=False)
    return fit(X, slice(None))
