"""Gradient-boosted trees, grown from scratch until a held-out fold stops improving."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from graphlearn.core import Array
from graphlearn.solvers.deep._problem import DeepProblem
from graphlearn.solvers.smoothing import Gamma, Logistic, Multinomial, Poisson, Squared
from graphlearn.solvers.trees import Trees, from_boosting

# Inputs arrive binned, since scikit-learn takes seconds to find the quantiles of weighted rows.
BINS = 255
# Trees grow a third faster on this many, which only a calendar or the like finds too few.
COARSE_BINS = 64
# A round grows a tree for each class. Past this many, they cost the most and add nothing.
_MOST_CLASSES = 10
_LOSSES: dict[type, str] = {Squared: "squared_error", Poisson: "poisson", Gamma: "gamma"}
# A lower rate or more rounds cost more time than the blend gains by them.
_SETTINGS = {
    "learning_rate": 0.1,
    "max_iter": 400,
    "n_iter_no_change": 15,
    "min_samples_leaf": 3,
    "l2_regularization": 1.0,
    "max_features": 0.3,
    "early_stopping": True,
    "tol": 0.0,
}
_SEVERAL_CLASSES = {
    "learning_rate": 0.3,
    "max_iter": 60,
    "n_iter_no_change": 4,
    "min_samples_leaf": 10,
    "l2_regularization": 3.0,
    "max_features": 0.4,
}
# A tree takes time in proportion to its leaves, and few rows for each output need few leaves.
_ROWS_A_LEAF, _FEWEST_LEAVES, _MOST_LEAVES = 125, 10, 31


def coarse(bins: Array) -> Array:
    """`BINS` merged into `COARSE_BINS`."""
    return np.floor(bins * (COARSE_BINS / BINS))


def can_boost(problem: DeepProblem) -> bool:
    """Whether the target varies, and any classes are few and all among the rows.

    Under a log link, no fold may hold zeros alone.
    """
    if isinstance(problem.loss, Poisson):
        folds = np.unique(problem.folds, return_inverse=True)[1]
        if not np.bincount(folds, problem.target[:, 0]).all():
            return False
    return problem.target.shape[1] <= _MOST_CLASSES and bool(np.ptp(problem.target, axis=0).all())


def boost(
    problem: DeepProblem, bins: Array, held: Array, rng: np.random.Generator, **changes: Any
) -> Trees:
    """Trees on any ``bins`` of the problem's rows, which stop on the rows that ``held`` marks."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    several, weight = problem.target.shape[1] > 1, problem.weight
    leaves = np.clip(
        len(bins) // problem.target.shape[1] // _ROWS_A_LEAF, _FEWEST_LEAVES, _MOST_LEAVES
    )
    settings = _SETTINGS | (_SEVERAL_CLASSES if several else {})
    settings |= {"max_leaf_nodes": int(leaves), **changes}
    settings["random_state"] = int(rng.integers(2**31))
    # scikit-learn cannot bin a column in which it sees nothing but gaps.
    bins = np.where(np.isnan(bins[~held]).all(axis=0), 0.0, bins)
    target = problem.target.argmax(axis=1) if several else problem.target[:, 0]
    settings["max_bins"] = COARSE_BINS if np.nanmax(bins) < COARSE_BINS else BINS
    # Gradients are in single precision, so a number loses its unit.
    shift, unit = 0.0, 1.0
    if isinstance(problem.loss, Logistic | Multinomial):
        model = HistGradientBoostingClassifier(**settings)
    else:
        model = HistGradientBoostingRegressor(loss=_LOSSES[type(problem.loss)], **settings)
        if problem.loss.quadratic:
            shift, unit = target.mean(), np.ptp(target)
            target = (target - shift) / unit
        else:
            shift, target = np.log(target.mean()), target / target.mean()
    # OpenMP's threads would not survive a fork, and the sums would depend on their number.
    with _openmp().limit(limits=1):
        model.fit(
            bins[~held],
            target[~held],
            weight[~held] if np.ptp(weight) else None,
            X_val=bins[held],
            y_val=target[held],
            sample_weight_val=weight[held],
        )
    trees = from_boosting(model, int(np.argmax(model.validation_score_)))
    return replace(trees, base=shift + unit * trees.base, values=unit * trees.values)


@functools.cache
def _openmp() -> Any:
    """The loaded OpenMP libraries. Looking for them takes as long as a small fit."""
    return ThreadpoolController().select(user_api="openmp")
