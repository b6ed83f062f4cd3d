"""Gaps inside sequences, drawn from the probabilities that their decoder gives to each place."""

from dataclasses import replace
from typing import Any

import numpy as np

from graphlearn.core import Array
from graphlearn.networks.beliefs._target import Target
from graphlearn.networks.decoders.sequences._decoder import SequenceDecoder
from graphlearn.records import Column, Table, object_array

# Each round draws every so-manyth gap of a sequence, given those of the rounds before. Gaps that
# are drawn at once are then far apart.
_ROUNDS = 6


def finished(
    decoder: SequenceDecoder,
    target: Target,
    records: Table,
    sequences: Array,
    rng: np.random.Generator,
) -> Array:
    """The tokens of one sequence for each record, with one drawn for each None."""
    name, tokens = target.source.columns[0], object_array(map(list, sequences))
    gaps = [[at for at, token in enumerate(own) if token is None] for own in tokens]
    for turn in range(min(_ROUNDS, max(map(len, gaps), default=0))):
        rows = np.flatnonzero([len(own) > turn for own in gaps])
        asked = records.take(rows)
        column = Column(name, "object", tokens[rows], np.arange(len(rows)), asked.rows)
        drawn = _draw_places(decoder, target, _with(asked, column), rng)
        for row, own in zip(rows, drawn, strict=True):
            for at in gaps[row][turn::_ROUNDS]:
                tokens[row][at] = own[at]
    return object_array(map(tuple, tokens))


def _with(table: Table, column: Column) -> Table:
    names = tuple(dict.fromkeys([*table.names, column.name]))
    return replace(table, names=names, load=lambda n: column if n == column.name else table[n])


def _draw_places(
    decoder: SequenceDecoder, target: Target, table: Table, rng: np.random.Generator
) -> list[Any]:
    """The records' sequences, with each gap drawn by itself."""
    regression = decoder._regression(target)
    options = regression.options
    logs, given = decoder._ask(
        replace(target, partial=True),
        table,
        1,
        lambda group: (group.builder.place_logs(regression, group.asked), group.given),
    )
    logs += rng.gumbel(size=logs.shape)
    ends = zip(options.starts, options.starts[1:], strict=False)
    codes = np.column_stack([options.codes[a + logs[:, a:b].argmax(axis=1)] for a, b in ends])
    return list(map(options.alphabet.decode, codes, given))
