"""Cross-validation beside baselines."""

import warnings
from typing import Any

from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from graphlearn.core import Remedy, as_seed, check_number, task, track, warn
from graphlearn.evaluation._entrant import fit
from graphlearn.evaluation._findings import Findings
from graphlearn.evaluation._folds import make_folds
from graphlearn.evaluation._graph_check import check_graph
from graphlearn.evaluation._result import Evaluation
from graphlearn.evaluation._task import pose
from graphlearn.evaluation._units import with_units
from graphlearn.evaluation.contests import Contest, contest_for
from graphlearn.networks import GaussianNetwork, NetworkImputer
from graphlearn.relations import SCREENING_NOTICES
from graphlearn.relations.screening.leaks import LEAK_NOTICE, warn_of_leak


@task("Evaluating")
def evaluate(
    model: Any,
    X: Any,
    target: Any,
    *,
    groups: Any = None,
    sample_weight: Any = None,
    folds: int = 5,
    random_state: Any = 0,
) -> Evaluation:
    """Cross-validate a model beside a simple baseline, a linear model and gradient boosting.

    All get the same folds and the same columns, so the result says when the model loses. It
    also says if a network's declared graph predicts much worse than the complete one, and which
    relation to add.

    Parameters
    ----------
    model : estimator
        A network, `AdditiveSurvival`, or any classifier or regressor. Copies are fitted, and it is
        left as it is.
    X : records
        In memory. A record without the target is not scored, but still teaches a network.
    target : hashable or array
        The column or class to predict, or its values if ``X`` does not hold them. For a survival
        model, the names of the time and the event, such as ``("days", "died")``, or its ``y``.
    groups : hashable, array or False, optional
        A column, or a value for each record. Records of one group, such as a patient or a site,
        stay in one fold. The column is not learned from unless the model's graph declares it.
        A ``fit`` that takes ``groups`` gets them. By default they are a group that the graph
        declares; or else the subjects that a column marks, such as a repeating id; or else
        stretches of a series' time; and the copies of a row. False deals every row apart.
    sample_weight : hashable or array, optional
        A column, or a weight for each record, if the target is a label, a number, a vector or a
        follow-up. They weigh the scores, the baselines' fits, and the model's if it takes them.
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
        vector; ``f1``, ``micro_f1`` and ``exact`` for a set; ``exact`` and the share of
        right ``tokens`` for a sequence; and ``mrr``, ``top_1`` and ``top_10`` for any other object,
        ranked among those of its fold. A label also has a ``brier`` score, and a label or a
        number a ``calibration_slope``, which is under 1 if predictions are too extreme. Each has
        its standard error in ``<metric>_se``. ``result.predictions`` holds the held-out answers.
        A survival model has ``integrated_brier``, ``concordance`` and the slope, and its rivals are
        the Kaplan-Meier curve and a Cox model.

    Notes
    -----
    Folds are stratified for a label, and records without a group count as one group. A level that a
    fold's training records lack gets the same small probability from every contestant. A classifier
    without ``predict_proba`` is judged by accuracy. ``auc`` averages each level against the rest,
    ``r2`` is against the variance of all records, and an object is ranked among those of up to
    1,000 records of its fold.

    A network that relates records is asked about a fold together with the training records, and the
    fold's targets are hidden. With links it is fitted to those records too, so that no link breaks.

    The baselines see a text or another object as 32 principal components of its kernel, and
    boosting also its 256 commonest words, grams or fragments. Both pool a target's levels beyond
    the 29 commonest, and those of under three records; with over 30 levels, the verdict says so and
    nearest neighbours join them. For a wide vector or an object, boosting predicts the 12 leading
    components and ridge regression the rest. For a set they choose among the 1,000 commonest
    members, and for a sequence they predict each place apart.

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
    task, seed = pose(model, X, target, groups, sample_weight), as_seed(random_state)
    task = with_units(model, task) if groups is None else task
    contest = contest_for(task)
    dealt = make_folds(task, folds, seed, contest.strata, contest.most_tests)
    contest.check()
    _check_weights(model, contest)
    names = [source.columns[0] for source in task.inputs if not source.stacked]
    leak = None
    for column, labels in task.outcomes:
        leak = leak or warn_of_leak(task.table, names, column, labels=labels)
    with warnings.catch_warnings():
        # Each fold would repeat them.
        warnings.filterwarnings("ignore", f"{LEAK_NOTICE}|{SCREENING_NOTICES}|rows with the same")
        played = [
            contest.play(fit(model, task, fold.train), fold, seed)
            for fold in track(dealt, "Cross-validating")
        ]
    findings = Findings.of(clone(model), contest, dealt, played)
    remarks = [check_graph(findings, dealt, seed), leak and f"Note: {leak}"]
    return Evaluation(findings, " ".join(filter(None, remarks)))


def _check_weights(model: Any, contest: Contest) -> None:
    if contest.task.weight is None:
        return
    if not contest.takes_weights:
        option = Remedy("sample_weight", "--weights")
        raise ValueError(
            option + " is for a label, a number, a vector or a follow-up. Leave it out."
        )
    if not has_fit_parameter(model, "sample_weight"):
        warn(f"{type(model).__name__} is fitted without the weights, and only scored with them.")
