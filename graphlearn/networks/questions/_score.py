"""One figure for how well a class is predicted."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial

import numpy as np

from graphlearn.core import Array
from graphlearn.networks.questions._fitted_network import FittedNetwork
from graphlearn.records import Chunks, Table


def score(fitted: FittedNetwork, chunks: Chunks, name: Hashable) -> float:
    """The decoder's score of the records. Of a Dask frame, only the outcomes are gathered."""
    decoder, _ = fitted.target(name)
    outcomes, whole = partial(_outcomes, fitted, name), chunks.whole()
    parts = chunks.total(outcomes) if whole is None else outcomes(whole)
    if not parts:
        raise ValueError(f"no record of X holds {name!r}, so there is nothing to score.")
    return decoder.score(np.concatenate(parts))


def _outcomes(fitted: FittedNetwork, name: Hashable, table: Table) -> list[Array]:
    source = fitted.target(name)[1].source
    truth, rest = source.read(table), tuple(n for n in table.names if n not in source.columns)
    # No record's target is evidence for another's.
    fitted, table = fitted.among(replace(table, names=rest))
    decoder, target = fitted.target(name)
    held = decoder.is_whole(truth)
    return [decoder.outcomes(target, table.take(held), truth.take(held))] if held.any() else []
