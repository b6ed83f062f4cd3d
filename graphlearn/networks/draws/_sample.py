"""Drawing every gap of some records, several times over."""

from collections.abc import Hashable, Iterable
from functools import partial

import numpy as np

from graphlearn.core import Array, generator, parallel_map, track
from graphlearn.imputation.chain import Chain, Variable
from graphlearn.networks.draws._classes import (
    DrawnClass,
    DrawnNumbers,
    DrawnObjects,
    DrawnSequences,
)
from graphlearn.networks.draws._departures import Departures, with_cells
from graphlearn.networks.draws._predicted import score_variables
from graphlearn.networks.filling import (
    Exemptions,
    Rules,
    Withheld,
    constraints_of,
    is_personal,
    without,
)
from graphlearn.networks.questions import FittedNetwork
from graphlearn.records import Fills, Table


def draw_fills(
    fitted: FittedNetwork,
    table: Table,
    rules: Rules,
    n_draws: int,
    seed: int,
    departures: Departures | None = None,
) -> list[tuple[Fills, list[Withheld]]]:
    """For each draw: each column's rows to fill and their values, and the gaps that are left.

    The records teach beside the network's sample. More draws leave the earlier ones as they are.
    """
    departures = departures or Departures({}, np.zeros(len(table), dtype=bool))
    classes = _classes(fitted, table, rules)
    if not any(drawn.has_gaps() for drawn in classes.values()):
        return [({}, []) for _ in range(n_draws)]
    rows, counted = _rows([drawn.keys() for drawn in classes.values()], departures.ignored)
    if departures.ignored.any():
        _check_donors(classes.values(), rows[counted])
    variables: list[Variable] = []
    places = {}
    for index, drawn in classes.items():
        own = drawn.variables(rows, counted)
        places[index] = range(len(variables), len(variables) + len(own))
        variables += own
    for index, predictor in fitted.model.predictors.items():
        if index in classes and classes[index].has_gaps():
            variables += score_variables(predictor, classes[index].target, table, rows, counted)
    schema, constraints = fitted.schema, constraints_of(fitted)
    hyperedges = [
        [places[member] for member in members if member in places]
        for members in schema.relations
        if len(members) > 2
    ]
    chain = Chain(variables, hyperedges, generator(seed, "burn-in"))
    exemptions = Exemptions.of(fitted)
    targets = (drawn.target for drawn in classes.values() if drawn.has_gaps())
    personal = [t.source.columns[0] for t in targets if is_personal(t)]

    def draw(number: int) -> tuple[Fills, list[Withheld]]:
        rng = generator(seed, "draw", number)
        values = chain.draw(rng)
        fills: dict[Hashable, tuple[Array, Array]] = {}
        for index, drawn in classes.items():
            own = places[index]
            context = partial(chain.linear_features, values, but=own[-1:])
            fills |= drawn.fills([values[at] for at in own], context, rng)
        own_rows = [Withheld(n, fills[n][0], "personal") for n in personal if n not in rules.where]
        kept = exemptions.reconcile(table, without(fills, own_rows), rng)
        kept, exempt = exemptions.withhold(table, exemptions.zero(table, kept, rules), rules)
        kept = constraints.apply(table, kept, rules, rng=rng)
        if shifted := departures.shifted(kept, rules, rng):
            # The other draws make way for the shifted ones, as a total does for its part.
            others = {name: fill for name, fill in kept.items() if name not in shifted}
            moved = with_cells(table, rules, shifted)
            kept = {**kept, **constraints.apply(moved, others, rules, rng=rng), **shifted}
        kept = rules.allowed(kept)
        kept, more = exemptions.withhold(table, kept, rules)
        return kept, own_rows + exempt + more

    return list(track(parallel_map(draw, range(n_draws)), "Drawing", n_draws))


def _classes(fitted: FittedNetwork, table: Table, rules: Rules) -> dict[int, DrawnClass]:
    """The classes that can be filled. A column that two of them share belongs to the first."""
    classes: dict[int, DrawnClass] = {}
    taken: set[Hashable] = set()
    for decoder, target in fitted.targets():
        source = target.source
        usable = target.sample.observed.any() and not fitted.schema.is_identifier(target.index)
        if usable and not taken.issuperset(source.columns):
            if source.kind in ("number", "vector"):
                classes[target.index] = DrawnNumbers(target, table, rules, taken)
            else:
                drawn = DrawnSequences if source.kind == "sequence" else DrawnObjects
                classes[target.index] = drawn(target, table, decoder)
            taken.update(source.columns)
    return classes


def _check_donors(classes: Iterable[DrawnClass], counted: Array) -> None:
    for drawn in classes:
        held = ~np.isnan(drawn.keys())
        if (held.any(axis=0) & ~held[counted].any(axis=0)).any():
            raise ValueError(
                f"ignore leaves no row that holds {drawn.target.source.name!r}, so nothing can be "
                "learned of it. Ignore fewer rows, or leave it out of the table."
            )


def _rows(keys: list[Array], ignored: Array) -> tuple[Array, Array]:
    """The chain's rows, which are the records and some of the sample, and which to fit on.

    No record is fitted on twice. Of one that is in the sample too, the sample's row is dropped. But
    if the records lack a whole class, that row knows more, and is fitted on in the record's place.
    """
    n = len(ignored)
    held = [key for key in keys if not np.isnan(key[:n]).all()]
    cells = np.hstack([np.zeros((len(keys[0]), 1)), *held])
    cells = np.ascontiguousarray(np.nan_to_num(cells, nan=np.inf) + 0.0)
    groups = np.unique(cells.view(f"V{cells.strides[0]}").ravel(), return_inverse=True)[1]
    if len(held) < len(keys):
        spare = _unmatched(groups[:n], groups[n:]) & bool(held)
        twins = _unmatched(groups[n:], groups[:n][ignored & bool(held)])
        return np.arange(len(groups)), np.append(spare & ~ignored, twins)
    rows = np.append(np.arange(n), n + np.flatnonzero(_unmatched(groups[n:], groups[:n])))
    return rows, np.append(~ignored, np.full(len(rows) - n, True))


def _unmatched(codes: Array, others: Array) -> Array:
    """A mask of the codes that are left once each of the others has taken an equal one."""
    order = np.argsort(codes, kind="stable")
    earlier = np.empty(len(codes), dtype=int)
    earlier[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return np.asarray(earlier >= np.bincount(others, minlength=len(codes) + len(others))[codes])
