"""What each class adds to an answer: the answer with it, less the answer without it."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from graphlearn.core import Array
from graphlearn.networks.beliefs import Target, each_block
from graphlearn.networks.decoders import Decoder
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.records import Table


def contributions(
    decoder: Decoder, target: Target, table: Table, level: int | None = None
) -> dict[Hashable, Array]:
    """For each class but the target. ``level`` is a label's, by default each record's likeliest."""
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
