"""Drawing every gap of some records, several times over."""

from collections.abc import Hashable
from functools import partial

import numpy as np

from graphlearn.core import Array, generator, parallel_map, track
from graphlearn.networks.draws._classes import (
    DrawnClass,
    DrawnNumbers,
    DrawnObjects,
    DrawnSequences,
)
from graphlearn.networks.questions._fitted_network import FittedNetwork
from graphlearn.networks.questions._rules import Rules
from graphlearn.records import Fills, Table
from graphlearn.solvers.chained import Chain, Variable

_OF_OBJECTS = {"sequence": DrawnSequences}


def draw_fills(
    fitted: FittedNetwork, table: Table, rules: Rules, n_draws: int, seed: int
) -> list[Fills]:
    """For each draw and each column, the rows to fill and their values.

    The records teach beside the network's sample. More draws leave the earlier ones as they are.
    """
    classes = _classes(fitted, table, rules)
    if not any(drawn.has_gaps() for drawn in classes.values()):
        return [{} for _ in range(n_draws)]
    rows, counted = _rows([drawn.keys() for drawn in classes.values()], len(table))
    variables: list[Variable] = []
    places = {}
    for index, drawn in classes.items():
        own = drawn.variables(rows, counted)
        places[index] = range(len(variables), len(variables) + len(own))
        variables += own
    schema, constraints = fitted.schema, fitted.constraints()
    hyperedges = [
        [places[member] for member in members if member in places]
        for members in schema.relations
        if len(members) > 2
    ]
    chain = Chain(variables, hyperedges, generator(seed, "burn-in"))

    def draw(number: int) -> Fills:
        rng = generator(seed, "draw", number)
        values = chain.draw(rng)
        fills: dict[Hashable, tuple[Array, Array]] = {}
        for index, drawn in classes.items():
            own = places[index]
            context = partial(chain.lines, values, but=own[-1:])
            fills |= drawn.fills([values[at] for at in own], context, rng)
        return rules.allowed(constraints.apply(table, fills, rules, rng=rng))

    return list(track(parallel_map(draw, range(n_draws)), "Drawing", n_draws))


def _classes(fitted: FittedNetwork, table: Table, rules: Rules) -> dict[int, DrawnClass]:
    """The classes that can be filled. A column that two of them share belongs to the first."""
    classes: dict[int, DrawnClass] = {}
    taken: set[Hashable] = set()
    for decoder, target in fitted.targets():
        source = target.source
        usable = target.sample.observed.any() and not fitted.schema.is_identifier(target.index)
        if usable and not taken.issuperset(source.columns):
            classes[target.index] = (
                DrawnNumbers(target, table, rules, taken)
                if source.kind in ("number", "vector")
                else _OF_OBJECTS.get(source.kind, DrawnObjects)(target, table, decoder)
            )
            taken.update(source.columns)
    return classes


def _rows(keys: list[Array], n: int) -> tuple[Array, Array]:
    """The ``n`` records and then the rows of the sample that are not among them; and which count.

    Records that lack a whole class could be training records without being equal to any, so they
    do not count.
    """
    if any(np.isnan(key[:n]).all() for key in keys):
        rows = np.arange(len(keys[0]))
        return rows, rows >= n
    cells = np.ascontiguousarray(np.nan_to_num(np.hstack(keys), nan=np.inf) + 0.0)
    groups = np.unique(cells.view(f"V{cells.strides[0]}").ravel(), return_inverse=True)[1]
    asked = np.bincount(groups[:n], minlength=len(groups))
    order = n + np.argsort(groups[n:], kind="stable")
    earlier = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    rows = np.append(np.arange(n), np.sort(order[earlier >= asked[groups[order]]]))
    return rows, np.full(len(rows), True)
