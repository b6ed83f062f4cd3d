"""Filling the gaps of some records: a guess for each, and then the rules, one after another."""

from collections.abc import Hashable

import numpy as np

from graphlearn.core import Array, track
from graphlearn.networks.beliefs._target import Target
from graphlearn.networks.decoders._base import Decoder
from graphlearn.networks.questions._bounded import within_bounds
from graphlearn.networks.questions._exempt import Exemptions
from graphlearn.networks.questions._fitted_network import FittedNetwork
from graphlearn.networks.questions._one_pass import OnePass
from graphlearn.networks.questions._rules import Rules
from graphlearn.networks.questions._withheld import LEAST_CONFIDENCE, Withheld, is_copied, without
from graphlearn.records import Fills, Table, as_column

# For each column, the class that fills it.
_Owners = dict[Hashable, tuple[Decoder, Target]]


def fills_for(
    fitted: FittedNetwork, table: Table, rules: Rules, min_confidence: float | None
) -> tuple[Fills, list[Withheld]]:
    """For each column, the rows to fill and their values; and the gaps that are left by default.

    ``where`` and ``min_confidence`` come last, so they leave some gaps open and change no other
    fill.
    """
    exemptions = Exemptions.of(fitted)
    fills, owners, one_pass = _guesses(fitted, table, rules)
    fills = exemptions.zero(table, exemptions.heed(table, fills), rules)
    fills, exempt = exemptions.withhold(table, fills, rules)
    fills = fitted.constraints().apply(
        table, fills, rules, expected=lambda index, rows: one_pass.shares(index, table.take(rows))
    )
    # A constraint may have changed a cell on which others depend.
    fills, more = exemptions.withhold(table, rules.allowed(fills), rules)
    unsure = [
        Withheld(name, _unsure(*owners[name], table, fill, min_confidence), "unsure")
        for name, fill in fills.items()
    ]
    return without(fills, unsure), exempt + more + (unsure if min_confidence is None else [])


def _guesses(fitted: FittedNetwork, table: Table, rules: Rules) -> tuple[Fills, _Owners, OnePass]:
    """A valid value for every gap. A column that two classes share is filled by the first."""
    targets = [
        (decoder, target)
        for decoder, target in fitted.targets()
        if target.domain.held and not fitted.schema.is_identifier(target.index)
    ]
    gaps = {t.index: t.is_absent(table) | decoder.unfinished(t, table) for decoder, t in targets}
    one_pass = OnePass.of(fitted, [index for index, mask in gaps.items() if mask.any()])
    guesses = one_pass.values(table, gaps)
    fills: dict[Hashable, tuple[Array, Array]] = {}
    owners: _Owners = {}
    for decoder, target in track(targets, "Filling"):
        rows, values = np.flatnonzero(gaps[target.index]), guesses.get(target.index, np.zeros(0))
        if len(rows) and target.index not in guesses:
            values = decoder.guess(target, table.take(rows))
        for name, (at, cells) in decoder.fills(target, table, rows, values).items():
            if name in fills:
                continue
            if name in rules.bounds and len(at):
                cells = within_bounds(decoder, target, table.take(at), rules.take(at), name, cells)
            fills[name], owners[name] = (at, cells), (decoder, target)
    return fills, owners, one_pass


def _unsure(
    decoder: Decoder, target: Target, table: Table, fill: tuple[Array, Array], least: float | None
) -> Array:
    """The rows whose fills are less likely than this to be right, or rest on no evidence."""
    rows, values = fill
    if not len(rows) or "confidence" not in decoder.questions:
        return rows[:0]
    if not (least := LEAST_CONFIDENCE * is_copied(target) if least is None else least):
        return rows[:0]
    records = table.take(rows)
    sure = decoder.confidence_in(target, records, as_column(values, "fills")) >= least
    if decoder.is_scalar:
        sure &= target.ask(records, lambda _, belief: belief.evidence)
    return np.asarray(rows[~sure])
