"""The rivals that every model is scored beside."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from graphlearn.core import Array
from graphlearn.evaluation._answers import Answers, Lineup, over_levels
from graphlearn.evaluation._boosting import boost_labels, boost_numbers
from graphlearn.evaluation._design import Design, design, fit_object_features
from graphlearn.evaluation._folds import Fold
from graphlearn.evaluation._task import Task

BASE_RATE = "baseline: base rate"
MEAN = "baseline: mean"
CHANCE = "baseline: chance"
LINEAR = "linear model"
NEIGHBOUR = "nearest neighbour"
BOOSTING = "gradient boosting"

# Boosting grows trees for each level or output, so it gets this many; it pools the rarer levels,
# and predicts the leading components of a vector or an object.
MAX_LEVELS = 30
_FEWEST_ROWS = 3
_OUTPUTS = 12
_OBJECT_RANK = 256
# On fewer rows, threads cost boosting more than they save.
_THREADED_ROWS = 20_000


def rivals(task: Task, fold: Fold, lineup: Lineup | None, seed: int) -> dict[str, Answers]:
    """Each baseline's answers for a fold, from the same classes that the model has."""
    inputs = design(task, fold, seed)
    threads = 1 if inputs.n < _THREADED_ROWS else None
    # Their complaints, such as slow convergence, are nothing that the user could mend.
    with warnings.catch_warnings(action="ignore"), threadpool_limits(threads, "openmp"):
        if lineup is not None:
            return _for_objects(task, fold, inputs, lineup, seed)
        if task.kind == "label":
            return _for_labels(task.codes[fold.labelled], len(task.levels), inputs, seed)
        values = task.truth.values[fold.labelled]
        outputs = values.reshape(len(values), -1)
        found = {
            MEAN: np.tile(outputs.mean(axis=0), (len(fold.test), 1)),
            LINEAR: _ridge(inputs, outputs),
            BOOSTING: _boosted_outputs(inputs, outputs, seed),
        }
    return {name: Answers(v.reshape(-1, *values.shape[1:])) for name, v in found.items()}


def _for_labels(codes: Array, levels: int, inputs: Design, seed: int) -> dict[str, Answers]:
    known, codes, counts = np.unique(codes, return_inverse=True, return_counts=True)
    prior = np.tile(counts / counts.sum(), (inputs.rows - inputs.n, 1))
    apart = min(int(np.sum(counts >= _FEWEST_ROWS)), MAX_LEVELS - 1)
    pool = np.argsort(np.argsort(-counts, kind="stable")).clip(max=apart)
    within = counts / np.bincount(pool, counts)[pool]

    def pooled(classify: Callable[[Design, Array, int], Array]) -> Array:
        return classify(inputs, pool[codes], seed)[:, pool] * within if pool.any() else prior

    found = {BASE_RATE: prior, LINEAR: pooled(_logistic)}
    if levels > MAX_LEVELS:
        # Pooling handicaps the other two, so a rival that knows every level joins them.
        near, votes = _nearest(inputs, 10), prior.copy()
        for place, column in enumerate(near.T):
            votes[np.arange(len(near)), codes[column]] += 1 / (place + 1)
        found[NEIGHBOUR] = votes / votes.sum(axis=1, keepdims=True)
    found[BOOSTING] = pooled(boost_labels)
    return {name: Answers(over_levels(p, known, levels, inputs.n)) for name, p in found.items()}


def _for_objects(
    task: Task, fold: Fold, inputs: Design, lineup: Lineup, seed: int
) -> dict[str, Answers]:
    """Predict the object's features, and rank the candidates by their angle to that."""
    train = task.truth.take(fold.labelled)
    encoder = fit_object_features(task.target, train, _OBJECT_RANK, seed)
    features, candidates = encoder.encode(train)[0], encoder.map(lineup.objects)
    candidates /= np.linalg.norm(candidates, axis=1, keepdims=True).clip(1e-12)
    if not encoder.width:
        features, candidates = np.zeros((inputs.n, 1)), np.zeros((len(candidates), 1))
    found = {
        NEIGHBOUR: features[_nearest(inputs, 1)[:, 0]],
        LINEAR: _ridge(inputs, features),
        BOOSTING: _boosted_outputs(inputs, features, seed),
    }
    return {
        name: Answers(lineup.ranks(np.argsort(-guess @ candidates.T, axis=1, kind="stable")))
        for name, guess in found.items()
    }


def _nearest(inputs: Design, count: int) -> Array:
    X, n = inputs.for_lines(balanced=True), inputs.n
    search = NearestNeighbors(n_neighbors=min(count, n), algorithm="brute").fit(X[:n])
    return np.asarray(search.kneighbors(X[n:], return_distance=False))


def _ridge(inputs: Design, outputs: Array) -> Array:
    X, n = inputs.for_lines(), inputs.n
    if n < 2:
        return np.tile(outputs[0], (len(X) - n, 1))
    ridge = RidgeCV(np.logspace(-1, 4, 11)).fit(X[:n], outputs)
    return np.asarray(ridge.predict(X[n:])).reshape(len(X) - n, -1)


def _logistic(inputs: Design, codes: Array, seed: int) -> Array:
    X, n = inputs.for_lines(), inputs.n
    # Fewer rows for each column call for more shrinkage.
    cost = float(np.clip(n / (20 * X.shape[1]), 0.1, 1))
    return np.asarray(
        LogisticRegression(C=cost, max_iter=200).fit(X[:n], codes).predict_proba(X[n:])
    )


def _boosted_outputs(inputs: Design, outputs: Array, seed: int) -> Array:
    centred = outputs - (mean := outputs.mean(axis=0))
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    axes = np.eye(len(axes)) if len(axes) <= _OUTPUTS else axes[:, :_OUTPUTS]
    predicted = np.zeros((inputs.rows - inputs.n, outputs.shape[1]))
    for axis in axes.T:
        if (spread := (y := centred @ axis).std()) > 0:
            predicted += np.outer(boost_numbers(inputs, y / spread, seed) * spread, axis)
    if axes.shape[1] < len(axes):
        predicted += _ridge(inputs, centred - centred @ axes @ axes.T)
    return np.asarray(mean + predicted)
