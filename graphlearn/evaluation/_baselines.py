"""The plain learners that every model is scored beside."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from graphlearn.core import Array
from graphlearn.evaluation._boosting import boost_numbers
from graphlearn.evaluation._design import BaselineInputs, design
from graphlearn.evaluation._folds import Fold
from graphlearn.evaluation._task import Task

LINEAR = "linear model"
NEIGHBOUR = "nearest neighbour"
BOOSTING = "gradient boosting"

# Boosting grows trees for each output, so it predicts this many leading components.
_OUTPUTS = 12
# On fewer rows, threads cost boosting more than they save.
_THREADED_ROWS = 20_000


@contextmanager
def inputs_for(task: Task, fold: Fold, seed: int) -> Iterator[BaselineInputs]:
    """The model's classes as plain matrices, for baselines that are fitted inside the block."""
    inputs = design(task, fold, seed)
    threads = 1 if inputs.n < _THREADED_ROWS else None
    # Their complaints, such as slow convergence, are nothing that the user could mend.
    with warnings.catch_warnings(action="ignore"), threadpool_limits(threads, "openmp"):
        yield inputs


def nearest(inputs: BaselineInputs, count: int) -> Array:
    X, n = inputs.for_lines(balanced=True), inputs.n
    search = NearestNeighbors(n_neighbors=min(count, n), algorithm="brute").fit(X[:n])
    return np.asarray(search.kneighbors(X[n:], return_distance=False))


def ridge(inputs: BaselineInputs, outputs: Array) -> Array:
    X, n = inputs.for_lines(), inputs.n
    if n < 2:
        return np.tile(outputs[0], (len(X) - n, 1))
    model = RidgeCV(np.logspace(-1, 4, 11)).fit(X[:n], outputs, inputs.weight)
    return np.asarray(model.predict(X[n:])).reshape(len(X) - n, -1)


def logistic(inputs: BaselineInputs, codes: Array, seed: int) -> Array:
    X, n = inputs.for_lines(), inputs.n
    # Fewer rows for each column call for more shrinkage.
    cost = float(np.clip(n / (20 * X.shape[1]), 0.1, 1))
    model = LogisticRegression(max_iter=200).fit(X[:n], codes, sample_weight=cost * inputs.weight)
    return np.asarray(model.predict_proba(X[n:]))


def boosted(inputs: BaselineInputs, outputs: Array, seed: int) -> Array:
    centred = outputs - (mean := outputs.mean(axis=0))
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    axes = np.eye(len(axes)) if len(axes) <= _OUTPUTS else axes[:, :_OUTPUTS]
    predicted = np.zeros((inputs.rows - inputs.n, outputs.shape[1]))
    for axis in axes.T:
        if (spread := (y := centred @ axis).std()) > 0:
            predicted += np.outer(boost_numbers(inputs, y / spread, seed) * spread, axis)
    if axes.shape[1] < len(axes):
        predicted += ridge(inputs, centred - centred @ axes @ axes.T)
    return np.asarray(mean + predicted)
