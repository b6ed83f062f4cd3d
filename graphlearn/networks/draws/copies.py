"""Completed copies of the user's container."""

from collections.abc import Hashable, Iterable
from typing import Any

import polars as pl

from graphlearn.networks.draws._departures import Departures
from graphlearn.networks.draws._sample import draw_fills
from graphlearn.networks.filling import Rules, Withheld
from graphlearn.networks.questions import FittedNetwork
from graphlearn.records import with_fills


def draw_copies(
    fitted: FittedNetwork,
    X: Any,
    n_draws: int,
    seed: int,
    *,
    shift: Any = None,
    ignore: Any = None,
    **given: Any,
) -> list[tuple[Any, list[Withheld]]]:
    """Each copy of ``X``, and the gaps that it leaves. The options are those of ``sample``."""
    table = fitted.schema.table(X)
    rules = Rules.read(fitted.schema, X, table, **given)
    departures = Departures.read(rules, X, shift, ignore)
    draws = draw_fills(fitted, table, rules, departures, n_draws, seed)
    copies = [with_fills(X, fills) for fills, _ in draws]
    if isinstance(X, pl.DataFrame):
        filled = {name for fills, _ in draws for name, (rows, _) in fills.items() if len(rows)}
        copies = _with_one_order(X, copies, filled)
    return [(copy, withheld) for copy, (_, withheld) in zip(copies, draws, strict=True)]


def _with_one_order(
    X: pl.DataFrame, copies: list[pl.DataFrame], filled: Iterable[Hashable]
) -> list[pl.DataFrame]:
    """The copies with an Enum for each filled Categorical, whose levels are in the order of X.

    A Categorical has no order of its own. pandas gives it that in which its levels first appear,
    so a draw in the first row would decide which level a model takes as its reference.
    """
    columns = [copy.to_dict() for copy in copies]
    for name in (str(name) for name in filled if X.schema.get(str(name)) == pl.Categorical):
        cells = pl.concat([X.get_column(name), *(own[name] for own in columns)]).alias("")
        levels = pl.Enum(cells.drop_nulls().unique(maintain_order=True).cast(pl.String))
        for own in columns:
            own[name] = own[name].alias("").cast(pl.String).cast(levels)
    return list(map(pl.DataFrame, columns))
