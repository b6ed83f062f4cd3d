"""Cross-validation beside baselines."""

from typing import Any

from sklearn.base import clone

from graphlearn.core import as_seed, check_number, track
from graphlearn.evaluation._entrant import fit
from graphlearn.evaluation._findings import Findings
from graphlearn.evaluation._folds import make_folds
from graphlearn.evaluation._graph_check import check_graph
from graphlearn.evaluation._result import Evaluation
from graphlearn.evaluation._task import pose
from graphlearn.evaluation.contests import contest_for
from graphlearn.networks import GaussianNetwork, NetworkImputer


def evaluate(
    model: Any, X: Any, target: Any, *, groups: Any = None, folds: int = 5, random_state: Any = 0
) -> Evaluation:
    """Cross-validate a model beside a simple baseline, a linear model and gradient boosting.

    All get the same folds and the same columns, so the result says when the model loses. It
    also says if a network's declared graph predicts much worse than the complete one, and which
    relation to add.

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
        vector; ``f1``, ``micro_f1`` and ``exact`` for a set;
        and ``mrr``, ``top_1`` and ``top_10`` for any other object, which is ranked among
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
    task, seed = pose(model, X, target, groups), as_seed(random_state)
    contest = contest_for(task)
    dealt = make_folds(task, folds, seed, contest.strata, contest.most_tests)
    contest.check()
    played = [
        contest.play(fit(model, task, fold.train), fold, seed)
        for fold in track(dealt, "Cross-validating")
    ]
    findings = Findings.of(clone(model), contest, dealt, played)
    return Evaluation(findings, check_graph(findings, dealt, seed))
