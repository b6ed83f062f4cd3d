"""Drawing every gap of some records, several times over."""

from collections.abc import Hashable

from graphlearn.core import generator, parallel_map, task, track
from graphlearn.networks.draws._classes import (
    DrawnClass,
    DrawnNumbers,
    DrawnObjects,
    DrawnSequences,
)
from graphlearn.networks.draws._departures import Departures, with_cells
from graphlearn.networks.draws._joint import JointDraws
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
    departures: Departures,
    n_draws: int,
    seed: int,
) -> list[tuple[Fills, list[Withheld]]]:
    """For each draw: each column's rows to fill and their values, and the gaps that are left.

    More draws leave the earlier ones as they are.
    """
    classes = _classes(fitted, table, rules)
    if not any(drawn.has_gaps() for drawn in classes.values()):
        return [({}, []) for _ in range(n_draws)]
    with task("Starting the chains"):
        joint = JointDraws(fitted, table, classes, departures.ignored, seed)
    constraints = constraints_of(fitted)
    exemptions = Exemptions.of(fitted)
    targets = (drawn.target for drawn in classes.values() if drawn.has_gaps())
    personal = [t.source.columns[0] for t in targets if is_personal(t)]

    def draw(number: int) -> tuple[Fills, list[Withheld]]:
        rng = generator(seed, "draw", number)
        fills = joint.fills(number, rng)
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

    draws = list(track(parallel_map(draw, range(n_draws)), "Drawing", n_draws))
    # Columns that apply to different records are rightly never seen together.
    fills, withheld = draws[0]
    left = {each.column for each in withheld if len(each.rows)}
    joint.warn_of_doubts({name for name, (rows, _) in fills.items() if len(rows)} - left)
    return draws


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
