"""Cross-validation beside baselines."""

from collections import defaultdict
from typing import Any

import numpy as np
from sklearn.base import clone

from graphlearn.core import as_seed, check_number, generator, track
from graphlearn.evaluation import _entrant
from graphlearn.evaluation._answers import Lineup, score
from graphlearn.evaluation._baselines import CHANCE, rivals
from graphlearn.evaluation._folds import make_folds
from graphlearn.evaluation._reliability import Reliability
from graphlearn.evaluation._result import Evaluation
from graphlearn.evaluation._task import pose
from graphlearn.networks import GaussianNetwork, NetworkImputer


def evaluate(
    model: Any, X: Any, target: Any, *, groups: Any = None, folds: int = 5, random_state: Any = 0
) -> Evaluation:
    """Cross-validate a model beside a simple baseline, a linear model and gradient boosting.

    All get the same folds and the same columns, so the result says when the model loses.

    Parameters
    ----------
    model : estimator
        A network, or any classifier or regressor. Copies are fitted, and it is left as it is.
    X : records
        In memory. A record without the target is not scored, but still teaches a network.
    target : hashable or array
        The column or class to predict, or its values if ``X`` does not hold them.
    groups : hashable or array, optional
        A column, or a value for each record. Records of one group, such as a patient or a site,
        stay in one fold. The column is not learned from unless the model's graph declares it.
    folds : int
        Fewer are used if there are fewer groups.
    random_state : int
        Fixes the folds and the baselines.

    Returns
    -------
    result
        ``result.scores`` is a polars frame with a row for the model and each baseline, and
        ``result.verdict`` says who won. Printing shows both. The metrics are ``log_loss``,
        ``accuracy`` and ``auc`` for a label; ``rmse``, ``mae`` and ``r2`` for a number or a
        vector; and ``mrr``, ``top_1`` and ``top_10`` for any other object, which is ranked among
        those of its fold. Each has its standard error in ``<metric>_se``.

    Examples
    --------
    >>> import graphlearn as gl
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> result = gl.evaluate(gl.AdditiveLSSVC(), X, y, folds=2)
    >>> result.scores["model"].to_list()
    ['AdditiveLSSVC', 'baseline: base rate', 'linear model', 'gradient boosting']
    >>> result.scores["accuracy"][0] > 0.85
    True
    """
    check_number("folds", folds, least=2, whole=True)
    if isinstance(model, NetworkImputer):
        network = GaussianNetwork() if model.network is None else clone(model.network)
        usual = NetworkImputer().get_params()
        shared = {key: getattr(model, key) for key in ("max_rank", "n_jobs", "random_state")}
        model = network.set_params(**{k: v for k, v in shared.items() if v != usual[k]})
    task, seed, name = pose(model, X, target, groups), as_seed(random_state), type(model).__name__
    dealt = make_folds(task, folds, seed)
    scores, reliability = defaultdict(list), defaultdict(list)
    for place, fold in enumerate(track(dealt, "Cross-validating")):
        lineup = None
        if task.kind == "object":
            lineup = Lineup.of(task, fold.test, generator(seed, "lineup", place))
        fitted = _entrant.fit(model, task, fold.train)
        own = _entrant.answer(fitted, task, fold.test, len(fold.labelled), lineup)
        for contestant, answers in ({name: own} | rivals(task, fold, lineup, seed)).items():
            scores[contestant].append(score(task, fold.test, answers))
            if contestant == name and lineup is not None:
                scores[CHANCE].append(lineup.chance())
            if (found := Reliability.of(task, fold.test, answers)) is not None:
                reliability[contestant].append(found)
    return Evaluation(
        clone(model),
        task,
        {contestant: np.array(values) for contestant, values in scores.items()},
        np.array([len(fold.test) for fold in dealt]),
        {contestant: Reliability.joined(parts) for contestant, parts in reliability.items()},
    )
