"""Filling the gaps of some records: a prediction for each, and then the rules in turn."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import numpy as np

from graphlearn.core import Array, parallel_map, track
from graphlearn.networks.beliefs import Target
from graphlearn.networks.decoders import Decoder, Guess
from graphlearn.networks.filling._bounded import fill_intervals, within_bounds
from graphlearn.networks.filling._constraints import constraints_of
from graphlearn.networks.filling._exempt import Exemptions
from graphlearn.networks.filling._group_constants import GroupConstant, group_constants
from graphlearn.networks.filling._rules import Rules
from graphlearn.networks.filling._withheld import (
    LEAST_CONFIDENCE,
    Withheld,
    is_copied,
    trust_in_copies,
    without,
)
from graphlearn.networks.questions import FittedNetwork
from graphlearn.records import Fills, Table, as_column


@dataclass
class Imputation:
    """The fills of n records, and how sure they are.

    Attributes
    ----------
    fills : Fills
    withheld : list of Withheld
        The gaps that are left by default.
    confidence : dict
        From a column of labels or objects to ``(n,)``: the chance that a row's fill is right.
    intervals : dict
        From a column of numbers to ``(n, 2)``. Both are to be read only at the filled rows.
    """

    fills: Fills
    withheld: list[Withheld]
    confidence: dict[Hashable, Array] = field(default_factory=dict)
    intervals: dict[Hashable, Array] = field(default_factory=dict)


def impute(
    fitted: FittedNetwork,
    table: Table,
    rules: Rules,
    min_confidence: float | None,
    level: float | None,
) -> Imputation:
    """Fill every gap, and give the numbers intervals at any ``level``.

    ``where`` and ``min_confidence`` come last, so they leave some gaps open and change no other
    fill.
    """
    gaps = {
        target.index: target.is_absent(table) | decoder.unfinished(target, table)
        for decoder, target in fitted.targets()
        if target.domain.held and not fitted.schema.is_identifier(target.index)
    }
    holed = {index: mask for index, mask in gaps.items() if mask.any()}
    asked, table = fitted.among(table, inferred=True) if holed else (fitted, table)
    if asked is not fitted:
        # A fill follows its related records, also where they have left the training range.
        rules = replace(rules, schema=fitted.schema.widened(table))
    guesses = _predict(asked, table, holed, level)
    constants = {q: each for q, each in group_constants(fitted, table).items() if q in holed}
    for index, constant in constants.items():
        is_number = fitted.schema.encoders[index].source.kind == "number"
        guesses[index] = constant.agreed(np.flatnonzero(gaps[index]), guesses[index], is_number)
    fills, owners = _valid_fills(asked, table, rules, gaps, guesses)
    found = Imputation(*_under_rules(fitted, asked, table, rules, fills))
    unsure = []
    for name, (rows, cells) in found.fills.items():
        decoder, target = asked.decoders[index := owners[name]], Target(asked, index)
        if not len(rows) or index not in guesses:
            continue
        copied = _copy_from_group(constants.get(index), target, table, rules, rows, cells)
        guess = Guess(*(part[np.cumsum(gaps[index])[rows] - 1] for part in guesses[index]))
        if "confidence" in decoder.questions:
            confidence = _confidence(decoder, target, table, rows, cells, guess)
            confidence *= trust_in_copies(target, table.take(rows))
            confidence[copied] = 1.0
            found.confidence[name] = _at(rows, confidence, len(table))
            least = (
                LEAST_CONFIDENCE * is_copied(target) if min_confidence is None else min_confidence
            )
            if least:
                unsure.append(Withheld(name, rows[~(confidence >= least)], "unsure"))
        elif level is not None and "predict_interval" in decoder.questions:
            some, column = (table.take(rows), rules.take(rows)), as_column(cells, "fills")
            ends = fill_intervals(
                asked, constraints_of(fitted), *some, target.source.name, column, guess, level
            )
            ends[copied] = cells[copied, None]
            found.intervals[name] = _at(rows, ends, len(table))
    found.fills = without(found.fills, unsure)
    found.withheld += unsure if min_confidence is None else []
    return found


def _copy_from_group(
    constant: GroupConstant | None,
    target: Target,
    table: Table,
    rules: Rules,
    rows: Array,
    cells: Array,
) -> Array:
    """Overwrite the ``cells`` whose group holds their value, and give a mask of those."""
    if constant is None:
        return np.zeros(len(rows), dtype=bool)
    held = target.source.read(table).take(constant.holder[rows])
    copied = constant.holder[rows] >= 0
    if (name := target.source.columns[0]) in rules.bounds:
        low, high = (end[rows] for end in rules.bounds[name])
        copied &= (low <= held.values) & (held.values <= high)
    cells[copied] = target.typed(held.take(copied).objects())
    return np.asarray(copied)


def _predict(
    fitted: FittedNetwork, table: Table, gaps: dict[int, Array], level: float | None
) -> dict[int, Guess]:
    """Each class's guesses at its mask of ``gaps``.

    For the numbers and labels that can share it, a block is encoded and conditioned only once.
    """
    schema, model, decoders = fitted.schema, fitted.model, fitted.decoders
    shared = [index for index in gaps if decoders[index].is_scalar and index in fitted.sharing]
    # The first class goes alone, so that what all of them need is made on every thread.
    made = [decoders[q].guesser(Target(fitted, q), level) for q in shared[:1]]
    rest = parallel_map(lambda q: decoders[q].guesser(Target(fitted, q), level), shared[1:])
    guessers = dict(zip(shared, [*made, *track(rest, "Learning", len(shared[1:]))], strict=True))
    blocks, subjects = schema.blocks(table) if shared else [], fitted.groups[1]
    starts = np.cumsum([0, *map(len, blocks)])

    def guess(number: int) -> dict[int, tuple[Array, Array]]:
        batch = schema.encode(blocks[number])
        batch = batch if subjects is None else subjects.marked(batch)
        own = slice(starts[number], starts[number + 1])
        beliefs = model.beliefs(batch, model, ~batch.observed)
        asked = ((index, np.flatnonzero(gaps[index][own])) for index in shared)
        return {q: guessers[q](batch.take(at), beliefs[q](at)) for q, at in asked if len(at)}

    parts = list(track(parallel_map(guess, range(len(blocks))), "Predicting", len(blocks)))
    guesses = {
        index: Guess(
            *map(np.concatenate, zip(*(p[index] for p in parts if index in p), strict=True))
        )
        for index in shared
    }
    for index in track([index for index in gaps if index not in guesses], "Filling"):
        records = table.take(np.flatnonzero(gaps[index]))
        guesses[index] = decoders[index].guess(Target(fitted, index), records, level)
    return guesses


def _valid_fills(
    fitted: FittedNetwork,
    table: Table,
    rules: Rules,
    gaps: dict[int, Array],
    guesses: dict[int, Guess],
) -> tuple[Fills, dict[Hashable, int]]:
    """The guesses as cells within their bounds, and for each column the class that filled it.

    A column that two classes share is filled by the first.
    """
    fills: dict[Hashable, tuple[Array, Array]] = {}
    owners: dict[Hashable, int] = {}
    for index, mask in gaps.items():
        decoder = fitted.decoders[index]
        target = Target(fitted, index, wider=rules.schema.domains[index])
        values = guesses[index].values if index in guesses else np.zeros(0)
        for name, (at, cells) in decoder.fills(target, table, np.flatnonzero(mask), values).items():
            if name in fills:
                continue
            if name in rules.bounds and len(at):
                cells = within_bounds(decoder, target, table.take(at), rules.take(at), name, cells)
            fills[name], owners[name] = (at, cells), index
    return fills, owners


def _under_rules(
    fitted: FittedNetwork, asked: FittedNetwork, table: Table, rules: Rules, fills: Fills
) -> tuple[Fills, list[Withheld]]:
    """The fills under the rules that training obeyed, and the gaps that do not apply."""

    def probabilities(index: int, rows: Array) -> Array:
        return asked.decoders[index].predict_proba(Target(asked, index), table.take(rows))

    exemptions = Exemptions.of(fitted)
    fills = exemptions.zero(table, exemptions.reconcile(table, fills), rules)
    fills, exempt = exemptions.withhold(table, fills, rules)
    fills = constraints_of(fitted).apply(table, fills, rules, expected=probabilities)
    # A constraint may have changed a cell on which others depend.
    fills, more = exemptions.withhold(table, rules.allowed(fills), rules)
    return fills, exempt + more


def _confidence(
    decoder: Decoder, target: Target, table: Table, rows: Array, cells: Array, guess: Guess
) -> Array:
    """That of the guess, scaled down where a rule chose a less likely level."""
    confidence = guess.certainty.copy()
    if decoder.is_scalar:
        levels = target.domain.levels
        own, best = (as_column(each, "fills").index_in(levels) for each in (cells, guess.values))
        if len(changed := np.flatnonzero(own != best)):
            shares = decoder.predict_proba(target, table.take(rows[changed]))
            confidence[changed] *= shares[np.arange(len(changed)), own[changed]] / shares.max(
                axis=1
            )
    return confidence


def _at(rows: Array, values: Array, n: int) -> Array:
    """The values of some rows among ``n``."""
    whole = np.zeros((n, *values.shape[1:]), values.dtype)
    whole[rows] = values
    return whole
