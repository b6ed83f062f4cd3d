"""Filling every gap of some records with a valid value."""

from collections.abc import Hashable

import numpy as np

from graphlearn.core import Array, track
from graphlearn.networks.beliefs._target import Target
from graphlearn.networks.decoders._base import Decoder
from graphlearn.networks.questions._bounded import within_bounds
from graphlearn.networks.questions._fitted_network import FittedNetwork
from graphlearn.networks.questions._one_pass import OnePass
from graphlearn.networks.questions._rules import Rules
from graphlearn.records import Fills, Table, as_column


def fills_for(
    fitted: FittedNetwork, table: Table, rules: Rules, min_confidence: float | None
) -> Fills:
    """For each column, the rows to fill and their values.

    A column that two classes share is filled by the first. ``where`` and ``min_confidence`` come
    last, so they leave some gaps open and change no other fill.
    """
    targets = [
        (decoder, target)
        for decoder, target in fitted.targets()
        if target.domain.held and not fitted.schema.is_identifier(target.index)
    ]
    gaps = {t.index: t.is_absent(table) | decoder.unfinished(t, table) for decoder, t in targets}
    one_pass = OnePass.of(fitted, [index for index, mask in gaps.items() if mask.any()])
    guesses = one_pass.values(table, gaps)
    fills: dict[Hashable, tuple[Array, Array]] = {}
    labels = []
    for decoder, target in track(targets, "Filling"):
        rows, values = np.flatnonzero(gaps[target.index]), guesses.get(target.index, np.zeros(0))
        if len(rows) and target.index not in guesses:
            # A constraint may yet change a label, so its confidence is judged afterwards.
            least = None if decoder.is_scalar else min_confidence
            sure, values = decoder.guess(target, table.take(rows), least)
            rows = rows[sure]
        for name, (at, cells) in decoder.fills(target, table, rows, values).items():
            if name in fills:
                continue
            if name in rules.bounds and len(at):
                cells = within_bounds(decoder, target, table.take(at), rules.take(at), name, cells)
            fills[name] = at, cells
            if decoder.is_scalar and "confidence" in decoder.questions:
                labels.append((name, decoder, target))
    consistent = fitted.constraints().apply(
        table, fills, rules, expected=lambda index, rows: one_pass.shares(index, table.take(rows))
    )
    fills = dict(rules.allowed(consistent))
    for name, decoder, target in labels if min_confidence is not None else ():
        fills[name] = _confident(decoder, target, table, fills[name], min_confidence or 0.0)
    return fills


def _confident(
    decoder: Decoder, target: Target, table: Table, fill: tuple[Array, Array], least: float
) -> tuple[Array, Array]:
    """Those of a label's fills that are likely enough, and rest on some evidence."""
    rows, levels = fill
    if not len(rows):
        return fill
    records = table.take(rows)
    sure = decoder.confidence_in(target, records, as_column(levels, "fills")) >= least
    sure &= target.ask(records, decoder.evidence)
    return rows[sure], levels[sure]
