"""The boosted-trees learner: scikit-learn's histogram boosting, stopped on validation rows."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from graphlearn.core import Array, deal
from graphlearn.learners._protocol import Fit, Inputs, Learner, Response
from graphlearn.learners.boosted._sklearn import from_boosting
from graphlearn.learners.boosted._trees import Trees
from graphlearn.numerics import Gamma, Multinomial, Poisson, Squared

# A round grows a tree for each class. Past this many, they cost the most and add nothing.
_MOST_CLASSES = 10
_REGRESSIONS: dict[type, str] = {Squared: "squared_error", Poisson: "poisson", Gamma: "gamma"}
# A lower rate or more rounds cost more time than a blend gains by them.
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


@dataclass(frozen=True)
class Boosted(Learner):
    """Boosted trees for one number, or for a label of a few classes. A feature may be NaN.

    They are grown from scratch, so they give whole scores and ignore the scores so far.

    Attributes
    ----------
    settings : dict
        Any parameters of scikit-learn's ``HistGradientBoosting`` estimators, such as ``max_iter``.
    folds : int
        Given no validation rows, trees are grown without each of so many folds. The first predict.
    """

    settings: Mapping[str, Any] = field(default_factory=dict)
    folds: int = 5

    def fit(self, inputs: Inputs, response: Response, rng: np.random.Generator) -> Fit | None:
        if response.validation is None:
            folds, count = deal(response.groups, self.folds, rng), self.folds
        else:
            folds, count = np.where(response.validation, 0, -1), 1
        if not all(_can_boost(response, folds == fold) for fold in range(count)):
            return None
        # One at a time: scikit-learn swaps the process's warning filters, and threads lose them.
        grown = [self._grow(inputs.features, response, folds == k, rng) for k in range(count)]

        def held_out(shown: Inputs, rows: Array) -> Array:
            return np.stack([trees(shown) for trees in grown])[folds[rows], np.arange(len(rows))]

        return Fit(grown[0], held_out)

    def _grow(
        self, features: Array, response: Response, held: Array, rng: np.random.Generator
    ) -> Trees:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        (rows, outputs), weight, loss = response.target.shape, response.weight, response.loss
        leaves = int(np.clip(rows // outputs // _ROWS_A_LEAF, _FEWEST_LEAVES, _MOST_LEAVES))
        settings = _SETTINGS | (_SEVERAL_CLASSES if outputs > 1 else {})
        settings |= {"max_leaf_nodes": leaves, "random_state": int(rng.integers(2**31))}
        settings |= self.settings
        # scikit-learn cannot bin a column in which it sees nothing but gaps.
        features = np.where(np.isnan(features[~held]).all(axis=0), 0.0, features)
        target = response.target.argmax(axis=1) if outputs > 1 else response.target[:, 0]
        # Gradients are in single precision, so a number loses its unit.
        shift, unit = 0.0, 1.0
        if type(loss) not in _REGRESSIONS:
            model = HistGradientBoostingClassifier(**settings)
        else:
            model = HistGradientBoostingRegressor(loss=_REGRESSIONS[type(loss)], **settings)
            if loss.quadratic:
                shift, unit = target.mean(), np.ptp(target)
                target = (target - shift) / unit
            else:
                shift, target = np.log(target.mean()), target / target.mean()
        # OpenMP's threads would not survive a fork, and the sums would depend on their number.
        with _openmp().limit(limits=1):
            model.fit(
                features[~held],
                target[~held],
                weight[~held] if np.ptp(weight) else None,
                X_val=features[held],
                y_val=target[held],
                sample_weight_val=weight[held],
            )
        trees = from_boosting(model, int(np.argmax(model.validation_score_)))
        return replace(trees, base=shift + unit * trees.base, values=unit * trees.values)


def _can_boost(response: Response, held: Array) -> bool:
    """Whether each output varies in the rows not ``held``. A count needs one above 0 in both."""
    target, loss = response.target, response.loss
    if held.all() or not held.any() or (isinstance(loss, Poisson) and not target[held].any()):
        return False
    most = _MOST_CLASSES if isinstance(loss, Multinomial) else 1
    return target.shape[1] <= most and bool(np.ptp(target[~held], axis=0).all())


@functools.cache
def _openmp() -> Any:
    """The loaded OpenMP libraries. Looking for them takes as long as a small fit."""
    return ThreadpoolController().select(user_api="openmp")
