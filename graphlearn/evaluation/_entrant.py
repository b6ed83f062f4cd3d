"""Fitting the user's model to a fold, and calling it as its kind of estimator requires."""

from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import networkx as nx
import numpy as np
import polars as pl
from sklearn.base import clone, is_regressor
from sklearn.utils.validation import has_fit_parameter

from graphlearn.additive import AdditiveModel
from graphlearn.core import Array
from graphlearn.evaluation._folds import Fold
from graphlearn.evaluation._reliability import INTERVAL_LEVELS
from graphlearn.evaluation._task import Task
from graphlearn.networks import (
    Network,
    NetworkClassifier,
    NetworkRegressor,
    network_of,
    with_evidence,
)
from graphlearn.records import (
    TIMES,
    Table,
    as_column,
    as_frame,
    as_grid,
    as_table,
    to_cells,
    with_named,
)

_ADAPTERS = (NetworkClassifier, NetworkRegressor)


def fit(model: Any, task: Task, rows: Array) -> Any:
    """A copy of the model, fitted to those of some rows that it can learn from."""
    model, name = clone(model), task.target.name
    if _is_network(model) and any(node.kind == "links" for node in task.relating):
        # Leaving records out would cut the links that run through them.
        task, rows = task.knowing(rows), np.arange(len(task.table))
    if isinstance(model, Network):
        # A fold by itself could suggest another kind of target than all the records do.
        model.set_params(kernels={**(model.kernels or {}), name: task.target.kernel})
        return model.fit(task.table.take(rows))
    if isinstance(model, _ADAPTERS):
        graph = getattr(model.network, "graph", None)
        if not isinstance(graph, nx.Graph) or model.target not in graph:
            model.set_params(target=name)
    else:
        rows = rows[task.scored[rows]]
    truth = task.truth.take(rows)
    if task.target.survival:
        y: Any = dict(zip(("time", "event"), truth.values.T, strict=True))
    elif is_regressor(model):
        y = truth.values
    elif truth.order is not None and isinstance(model, (AdditiveModel, *_ADAPTERS)):
        y = truth
    else:
        y = to_cells(truth.objects(), truth.dtype) if truth.observed.all() else truth.cells()
    # Groups that were detected, and not given, are left for the model to detect again.
    given = {"groups": None if task.found else task.groups, "sample_weight": task.weight}
    taken = {k: v[rows] for k, v in given.items() if v is not None and has_fit_parameter(model, k)}
    return model.fit(_records(model, task, rows), y, **taken)


def arguments(model: Any, task: Task, fold: Fold) -> tuple[Any, ...]:
    """What the model's questions take: the test records and, for a network, the target's name."""
    if task.relating and _is_network(model):
        X = with_evidence(network_of(model), _known(model, task.knowing(fold.train)))
        # Read again, the fold's links would seem to lead nowhere.
        links = [node.column for node in task.relating if node.kind == "links"]
        X = replace(X.take(fold.test), names=tuple(name for name in X.names if name not in links))
    else:
        X = _records(model, task, fold.test)
    return (X, task.target.name) if isinstance(model, Network) else (X,)


def bounds(model: Any, X: Any, *target: Any) -> Array | None:
    """A model's intervals at each of `INTERVAL_LEVELS`, if it has any."""
    if not hasattr(model, "predict_interval"):
        return None
    found = [model.predict_interval(X, *target, level=level) for level in INTERVAL_LEVELS]
    return as_numbers(np.array(found))


def as_numbers(answers: Array) -> Array:
    """Predictions as floats, with times as days."""
    answers = np.asarray(answers)
    return as_column(answers.ravel(), "prediction").quantified().values.reshape(answers.shape)


def _is_network(model: Any) -> bool:
    return isinstance(model, (Network, *_ADAPTERS))


def _known(model: Any, task: Task) -> Table:
    """All the records, with the target under the name by which the model knows it."""
    if isinstance(model, Network):
        return task.table
    return with_named(task.features, replace(task.truth, name=model.target))


def _records(model: Any, task: Task, rows: Array) -> Any:
    """Rows without the target. Another library's estimator gets the user's kind of container."""
    if isinstance(model, (Network, AdditiveModel, *_ADAPTERS)):
        return task.features.take(rows)
    names: list[Any] = list(task.features.names)
    if (frame := as_frame(task.records)) is not None:
        places = [frame.columns.index(name) for name in names]
        return nw.to_native(frame[rows, places])
    if as_table(task.records).naming == "position":
        return as_grid(task.records)[np.ix_(rows, names)]
    return _as_polars(task.features.take(rows))


def _as_polars(table: Table) -> pl.DataFrame:
    columns = []
    for column in map(table.__getitem__, table.names):
        plain = column.codes is None and column.dtype not in TIMES
        cells = column.values if plain else column.cells().tolist()
        dtype = pl.Object if column.dtype == "object" else None
        columns.append(pl.Series(str(column.name), cells, dtype, strict=False, nan_to_null=True))
    return pl.DataFrame(columns)
