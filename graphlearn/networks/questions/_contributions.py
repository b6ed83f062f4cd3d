"""What each class adds to an answer: the answer with it, less the answer without it."""

from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from graphlearn.core import Array, track
from graphlearn.networks.beliefs import Target, each_block
from graphlearn.networks.decoders import Decoder, check_question
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.networks.questions._fitted_network import FittedNetwork
from graphlearn.records import Table


def contributions(
    fitted: FittedNetwork, X: Any, name: Hashable, level: int | None = None
) -> dict[Hashable, Array]:
    """For each class but the target. ``level`` is a label's, by default each record's likeliest."""
    decoder, target = fitted.target(name)
    check_question("contributions", target.source)
    table = fitted.schema.table(X, target.index)
    if fitted.layout(table, inferred=False) is not None:
        return _of_columns(fitted, target, table, level)
    effects = _of_cells(decoder, target, table, level)
    links = (node.name for node in fitted.schema.relating if node.kind == "links")
    return effects | {name: np.zeros(len(table)) for name in links}


def _of_columns(
    fitted: FittedNetwork, target: Target, table: Table, level: int | None
) -> dict[Hashable, Array]:
    """Related records hear of a class through each other, so it is taken from them all."""

    def without(columns: Collection[Hashable]) -> Array:
        rest = replace(table, names=tuple(name for name in table.names if name not in columns))
        network, rest = fitted.among(rest, target.index)
        decoder, asked = network.target(target.source.name)
        return np.asarray(asked.ask(rest, decoder.quantities(asked)))

    parts = {encoder.source.name: encoder.source.columns for encoder in fitted.schema.encoders}
    parts |= {node.name: (node.column,) for node in fitted.schema.relating}
    del parts[target.source.name]
    whole = without(())
    answers = np.arange(len(table)), whole.argmax(axis=1) if level is None else level
    return {name: (whole - without(parts[name]))[answers] for name in track(parts, "Explaining")}


def _of_cells(
    decoder: Decoder, target: Target, table: Table, level: int | None
) -> dict[Hashable, Array]:
    schema, model, quantities = target.schema, target.network.model, decoder.quantities(target)
    others = [index for index in range(len(schema.encoders)) if index != target.index]

    def explain(block: Table) -> Array:
        batch, belief = target.believe(block)
        whole, rows = quantities(batch, belief), np.arange(len(block))
        chosen = whole.argmax(axis=1) if level is None else level
        effects = np.zeros((len(block), len(others)))
        for place, index in enumerate(others):
            if (held := batch.columns[index].observed).any():
                rest = _without(target, block, batch, index)
                lost = whole - quantities(rest, model.belief(rest, target.index))
                effects[held, place] = lost[rows, chosen][held]
        return effects

    effects = each_block(target.blocks(table), explain)
    return {schema.names[index]: effects[:, place].copy() for place, index in enumerate(others)}


def _without(target: Target, block: Table, batch: FeatureBatch, index: int) -> FeatureBatch:
    """The records without a class's columns, which other classes may read too."""
    schema, apart = target.schema, target.schema.apart_from(index)
    # A level that training lacked is never shown, yet a pair model reads its spelling.
    is_shown = np.array_equal(batch.observed[:, index], batch.columns[index].observed)
    if np.count_nonzero(~apart) == 1 and is_shown:
        return target.marked(batch.showing(apart))
    hidden = schema.encoders[index].source.columns
    names = tuple(name for name in block.names if name not in hidden)
    return target.marked(schema.encode(replace(block, names=names), target.shown))
