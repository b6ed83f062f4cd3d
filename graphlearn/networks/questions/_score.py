"""One figure for how well a class is predicted."""

from functools import partial

import numpy as np
from sklearn.metrics import r2_score

from graphlearn.core import Array
from graphlearn.networks.decoders._candidates import Catalogue
from graphlearn.networks.decoders._top_k import reciprocal_ranks
from graphlearn.networks.questions._fitted_network import Fitted
from graphlearn.networks.questions._rank import features_of
from graphlearn.records import Chunks, Column, Table, positions


def score(fitted: Fitted, chunks: Chunks, target: int) -> float:
    """Accuracy, R² or mean reciprocal rank. Of a Dask frame, only the answers are gathered."""
    outcomes, whole = partial(_outcomes, fitted, target), chunks.whole()
    parts = chunks.total(outcomes) if whole is None else outcomes(whole)
    if not parts:
        name = fitted.schema.names[target]
        raise ValueError(f"no record of X holds {name!r}, so there is nothing to score.")
    joined = np.concatenate(parts)
    return float(joined.mean() if joined.ndim == 1 else r2_score(joined[:, 0], joined[:, 1]))


def _outcomes(fitted: Fitted, target: int, table: Table) -> list[Array]:
    """For each record that holds the target: its credit, or its true and predicted values."""
    source = fitted.schema.encoders[target].source
    truth = source.read(table)
    held = np.isfinite(truth.values.sum(axis=1)) if source.kind == "vector" else truth.observed
    if not held.any():
        return []
    table, truth = table.take(held), truth.take(held)
    if source.kind == "object":
        return [_reciprocal_ranks(fitted, table, target, truth)]
    if source.kind == "label":
        chosen = fitted.ask(table, target, fitted.labels(target).choose)[0]
        return [chosen == truth.index_in(fitted.schema.domains[target].levels)]
    predicted = fitted.ask(table, target, fitted.values(target).predict)
    if source.kind == "number" and source.dtypes[0] == "int":
        predicted = np.round(predicted)
    return [np.stack([truth.values.reshape(predicted.shape), predicted], axis=1)]


def _reciprocal_ranks(fitted: Fitted, table: Table, target: int, truth: Column) -> Array:
    """How well each record finds its own object among the distinct objects of all of them."""
    features = features_of(fitted, target, truth)
    distinct = Catalogue.of(truth, features, most=len(truth)).features
    shown = fitted.schema.apart_from(target)

    def ranks(block: Table) -> Array:
        belief = fitted.model.belief(fitted.schema.encode(block, shown), target)
        own = belief.score_own(features[positions(truth.rows, block.rows)])
        return reciprocal_ranks(lambda part: belief.score(distinct[part]), own, len(distinct))

    return np.asarray(fitted.each_block(fitted.schema.blocks(table, shown), ranks))
