"""The user's model as a contestant: fitted to a fold, and asked in its own way."""

from typing import Any

import narwhals.stable.v2 as nw
import networkx as nx
import numpy as np
import polars as pl
from sklearn.base import clone

from graphlearn.additive._base import AdditiveModel
from graphlearn.core import Array
from graphlearn.evaluation._answers import INTERVAL_LEVELS, Answers, Lineup, over_levels
from graphlearn.evaluation._task import Task
from graphlearn.networks import Network, NetworkClassifier, NetworkRegressor
from graphlearn.records import TIMES, Table, as_column, as_table, to_cells
from graphlearn.records._containers import as_frame, as_grid

_ADAPTERS = (NetworkClassifier, NetworkRegressor)


def fit(model: Any, task: Task, rows: Array) -> Any:
    """A copy of the model, fitted to those of some rows that it can learn from."""
    model, name = clone(model), task.target.name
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
    if task.kind == "number":
        y: Any = truth.values
    elif truth.order is not None and isinstance(model, (AdditiveModel, *_ADAPTERS)):
        y = truth
    else:
        y = to_cells(truth.objects(), truth.dtype) if truth.observed.all() else truth.cells()
    return model.fit(_records(model, task, rows), y)


def answer(model: Any, task: Task, rows: Array, n: int, lineup: Lineup | None) -> Answers:
    """What a model, fitted to ``n`` labelled rows, says of other rows."""
    X = _records(model, task, rows)
    target = (task.target.name,) if isinstance(model, Network) else ()
    if lineup is not None:
        ranking = model.rank(X, *target, candidates=lineup.objects, k=len(lineup.objects))
        return Answers(lineup.ranks(ranking.indices))
    if task.kind != "label":
        values = as_numbers(model.predict(X, *target)).reshape(-1, *task.truth.values.shape[1:])
        return Answers(values, bounds=None if task.kind == "vector" else bounds(model, X, *target))
    if not hasattr(model, "predict_proba"):
        chosen = as_column(model.predict(X), "prediction").index_in(task.levels)
        return Answers((chosen[:, None] == np.arange(len(task.levels))) * 1.0, probabilistic=False)
    levels = model.levels_[target[0]] if target else model.classes_
    known = as_column(levels, "levels").index_in(task.levels)
    return Answers(over_levels(model.predict_proba(X, *target), known, len(task.levels), n))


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
