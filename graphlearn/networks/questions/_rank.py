"""Questions that choose among candidates: the user's own, or those seen in training."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlearn.core import Array, blocks, parallel_map, track
from graphlearn.networks.beliefs._protocol import Belief
from graphlearn.networks.decoders._top_k import Ranking, top_k
from graphlearn.networks.encoding._schema import Batch
from graphlearn.networks.questions._fitted_network import Fitted
from graphlearn.records import Column, Table, as_column, as_table, object_array

# The score of a level that training never showed: below all others, yet finite.
_NEVER = -1e6


@dataclass
class _Choice:
    """Candidates, and for a batch a function from a slice of them to their scores."""

    objects: Array
    scorer: Callable[[Batch, Belief], Callable[[slice], Array]]


def _read(fitted: Fitted, target: int, candidates: Any) -> Column:
    """Candidates come as a sequence of objects, or as records that hold the class's columns."""
    source = fitted.schema.encoders[target].source
    if isinstance(candidates, set | frozenset | str):
        raise TypeError(
            "candidates must be a list, array, series or table, so as to have an order."
        )
    candidates = list(candidates) if isinstance(candidates, Iterator) else candidates
    records = isinstance(candidates, dict | Table) or hasattr(candidates, "columns")
    if records or (isinstance(candidates, list) and candidates and isinstance(candidates[0], dict)):
        table = as_table(candidates)
        if absent := [name for name in source.columns if name not in table.names]:
            raise ValueError(f"candidates lacks the column {absent[0]!r} of class {source.name!r}.")
        column = source.read(table)
    else:
        column = source.accept(as_column(candidates, "candidates"))
    if not len(column):
        raise ValueError("candidates is empty. Pass at least one, or None for those of training.")
    if not column.observed.all():
        row = column.rows[int(np.argmin(column.observed))]
        raise ValueError(f"candidates has no usable object at row {row}. Leave such rows out.")
    return column


def features_of(fitted: Fitted, target: int, column: Column) -> Array:
    encoder, parts = fitted.schema.encoders[target], blocks(len(column), 2048)
    features = np.empty((len(column), encoder.width))

    def encode(rows: slice) -> None:
        features[rows] = encoder.encode(column.take(rows))[0]

    for _ in track(parallel_map(encode, parts), "Reading candidates", len(parts)):
        pass
    return features


def _choice(fitted: Fitted, target: int, candidates: Any) -> _Choice:
    schema = fitted.schema
    column = None if candidates is None else _read(fitted, target, candidates)
    if schema.kind(target) == "label":
        decoder, levels = fitted.labels(target), schema.domains[target].levels
        codes = np.arange(len(levels)) if column is None else column.index_in(levels)

        def by_probability(batch: Batch, belief: Belief) -> Callable[[slice], Array]:
            logs = np.column_stack([decoder.log_proba(batch, belief), np.full(len(batch), _NEVER)])
            return lambda part: logs[:, codes[part]]

        return _Choice(levels if column is None else column.objects(), by_probability)
    if column is None:
        known = fitted.objects(target)
        return _Choice(known.catalogue.objects, lambda _, b: lambda part: known.scores(b, part))
    features = features_of(fitted, target, column)
    return _Choice(column.objects(), lambda _, belief: lambda part: belief.score(features[part]))


def best(fitted: Fitted, table: Table, target: int, candidates: Any, k: int) -> tuple[Array, ...]:
    """The indices and scores of the ``k`` best candidates, and all the candidates."""
    choice = _choice(fitted, target, candidates)
    count = len(choice.objects)
    indices, scores = fitted.ask(
        table,
        target,
        lambda batch, b: top_k(choice.scorer(batch, b), len(batch), count, min(k, count)),
    )
    if candidates is not None and fitted.schema.kind(target) == "number":
        return indices, scores, choice.objects
    return indices, scores, fitted.schema.typed(target, choice.objects)


def rank(fitted: Fitted, table: Table, target: int, candidates: Any, k: int) -> Ranking:
    indices, scores, objects = best(fitted, table, target, candidates, k)
    if objects.ndim == 1:
        return Ranking(indices, scores, objects[indices])
    return Ranking(indices, scores, object_array(objects[indices.ravel()]).reshape(indices.shape))
