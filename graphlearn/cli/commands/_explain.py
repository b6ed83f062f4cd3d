"""The columns that ``predict --explain`` adds."""

from collections.abc import Hashable

import numpy as np
import polars as pl

from graphlearn.additive import blank_terms, inferred_terms, training_columns
from graphlearn.cli._data import FileRows
from graphlearn.cli._model import FittedModel
from graphlearn.core import Array
from graphlearn.networks import contributions_toward

_REASONS = 3


def _additive_effects(
    model: FittedModel, rows: FileRows, chosen: Array | None
) -> tuple[Array, Array]:
    """Each term's contribution in favour of the answer, and a remark if it rests on a gap."""
    X = rows.table()
    effects = model.estimator.contributions(X)
    if effects.ndim == 3:
        effects = effects[np.arange(len(X)), :, chosen]
    elif chosen is not None:
        effects = effects * (2 * chosen - 1)[:, None]
    remarks = np.where(inferred_terms(model.estimator, X), " (inferred)", "")
    return effects, np.where(blank_terms(model.estimator, X), " (being blank)", remarks)


def _measure_next(model: FittedModel, rows: FileRows) -> pl.Series:
    worth = model.estimator.measurement_value(rows.table())
    names = pl.Series("measure_next", map(str, training_columns(model.estimator)), pl.String)
    return names.gather(worth.argmax(axis=1)).set(pl.Series(worth.max(axis=1) <= 1e-9), None)


def _signed(effect: float) -> str:
    """Three digits, with no exponent for an amount such as a price."""
    return f"{float(f'{effect:.3g}'):+.15g}"


def explanation(
    model: FittedModel, target: Hashable, rows: FileRows, chosen: Array | None, toward: int | None
) -> list[pl.Series]:
    """The main reasons in words, then every effect.

    They favour the level ``toward``, if there is one, and else the ``chosen`` level of each row.
    """
    if model.is_network:
        by_class = contributions_toward(model.estimator, rows.table(), target, toward)
        names, effects = list(by_class), np.column_stack(list(by_class.values()))
        remarks = np.full(effects.shape, "")
    else:
        names = model.estimator.term_names_
        chosen = chosen if toward is None else np.full(len(rows.lines), toward)
        effects, remarks = _additive_effects(model, rows, chosen)

    reasons = [
        "; ".join(
            f"{names[at]} {_signed(effect[at])}{remark[at]}"
            for at in order
            if abs(effect[at]) > 1e-9
        )
        or None
        for effect, remark, order in zip(
            effects,
            remarks,
            np.argsort(-np.abs(effects), kind="stable")[:, :_REASONS],
            strict=True,
        )
    ]
    columns = [pl.Series("reasons", reasons, pl.String)]
    if hasattr(model.estimator, "measurement_value"):
        columns.append(_measure_next(model, rows))
    for name, effect in zip(names, effects.T, strict=True):
        columns.append(pl.Series(f"contribution_{name}", effect).round_sig_figs(6) + 0.0)
    return columns
