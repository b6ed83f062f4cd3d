"""Monotone constraints on the curves of single columns.

Such a column is in no interaction, and is not used to infer missing cells, so its curve is its only
effect. The curve is fitted freely and projected onto the monotone functions; the other terms are
then fitted again around it. Its standard errors are those of the free curve.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.isotonic import isotonic_regression

from graphlearn.additive._components import DeclaredStar, column_named
from graphlearn.additive._targets import Targets
from graphlearn.additive.gam.columns._tables import ColumnBasis
from graphlearn.additive.gam.smoother import (
    Lookup,
    Schedule,
    Smoother,
    Tabulated,
    Total,
    TrainingRows,
)
from graphlearn.core import Remedy, warn
from graphlearn.records import in_order
from graphlearn.relations import ObjectClass

_REFITTING = Schedule("Fitting around monotone curves", updates=0)
# A curve with this deviation, in logits or in deviations of the target, is more than noise.
_CLEAR_CURVE = 0.25

_OPTION = Remedy("monotone", "--monotone")


def read_directions(monotone: Any, star: DeclaredStar, names: Sequence[Any]) -> dict[int, int]:
    """The argument ``monotone``, checked, as a direction for each of some leaves."""
    if not isinstance(monotone, Mapping | None):
        raise TypeError(f"monotone must be a dict such as {{'dose': 1}}; got {monotone!r}.")
    own = {leaf.name: q for q, leaf in enumerate(star.leaves)}
    directions: dict[int, int] = {}
    for name, direction in (monotone or {}).items():
        if isinstance(direction, bool) or direction not in (-1, 0, 1):
            raise ValueError(
                f"monotone[{name!r}] must be 1 to rise, -1 to fall or 0; got {direction!r}."
            )
        columns = star.leaves[own[name]].columns if name in own else [column_named(name, names)]
        users = [q for q, leaf in enumerate(star.leaves) if set(columns) & set(leaf.columns)]
        if direction and (len(users) != 1 or any(users[0] in t.members for t in star.interactions)):
            raise ValueError(
                _OPTION
                + f" needs {name!r} to be a component of its own, and in no interaction. Change "
                + Remedy("components or interactions", "the graph")
                + ", or leave it out of "
                + _OPTION
                + "."
            )
        directions |= dict.fromkeys(users if direction else (), int(direction))
    return directions


def _last_class(targets: Targets) -> int:
    """The position of the class whose probability a direction refers to."""
    assert targets.classes is not None
    return int(in_order(targets.classes.tolist(), targets.order)[-1])


def of_scores(directions: Mapping[int, int], targets: Targets) -> dict[int, int]:
    """The directions in terms of the score, which is the logit of the second sorted class."""
    turned = targets.classes is not None and not _last_class(targets)
    return {leaf: -direction if turned else direction for leaf, direction in directions.items()}


def check_ordered(
    directions: Mapping[int, int], leaves: Sequence[ObjectClass], bases: Sequence[ColumnBasis]
) -> None:
    """Refuse a direction for a leaf whose values have no order."""
    points = {basis.grid.leaf: basis.grid.points.tolist() for basis in bases}
    for leaf in (leaf for leaf in directions if leaves[leaf].seen):
        if not all(isinstance(point, Real) for point in points.get(leaf, [None])):
            raise ValueError(
                _OPTION
                + f" needs {leaves[leaf].name!r} to be a number, a date or an ordered category, "
                "under its usual kernel. Declare its order, or leave it out of " + _OPTION + "."
            )


def hold_monotone(
    smoother: Smoother,
    bases: Sequence[ColumnBasis],
    directions: Mapping[int, int],
    total: Total,
    sample: TrainingRows,
    mass: float,
) -> Lookup:
    """The fitted function with monotone curves. The smoother is left as it is."""
    lookup = smoother.lookup
    fixed = Lookup(np.zeros(1), lookup.starts, np.zeros_like(lookup.values), [], [])
    held = [basis for basis in bases if basis.grid.leaf in directions]
    if not held:
        return lookup
    for basis in held:
        grid, first = basis.grid, lookup.starts[basis.column]
        order, curve = np.argsort(grid.points), lookup.values[first:][: basis.size, 0].copy()
        curve[order] = isotonic_regression(
            curve[order],
            sample_weight=grid.share[order] + 1e-9,
            increasing=directions[grid.leaf] > 0,
        )
        fixed.values[first:][: grid.states] = basis.extended((curve - grid.share @ curve)[:, None])
    columns, smoother = {basis.column for basis in held}, smoother.copy()
    smoother.drop(
        [
            index
            for index, group in enumerate(smoother.design.groups)
            if isinstance(group, Tabulated)
            and group.column in columns
            and group.kind != "indicator"
        ]
    )

    def around(function: Callable[[TrainingRows], Any]) -> Any:
        return total(partial(_around, fixed, function))

    smoother.fit(around, _with_offset(fixed, sample), mass, _REFITTING)
    return replace(smoother.lookup, values=smoother.lookup.values + fixed.values)


def warn_of_flattened(
    free: Lookup,
    held: Lookup,
    bases: Sequence[ColumnBasis],
    directions: Mapping[int, int],
    leaves: Sequence[ObjectClass],
    targets: Targets,
) -> None:
    """Give notice of a clear curve that runs against its direction, which may be the wrong one."""
    for basis in (basis for basis in bases if basis.grid.leaf in directions):
        curves = (
            each.values[each.starts[basis.column] :][: basis.size, 0] for each in (free, held)
        )
        before, after = (np.sqrt(np.cov(c, aweights=basis.grid.share, ddof=0)) for c in curves)
        if before > _CLEAR_CURVE and after < before / 4:
            what = "the prediction"
            if targets.classes is not None:
                what = f"the probability of {targets.classes.tolist()[_last_class(targets)]!r}"
            way = "rise" if directions[basis.grid.leaf] > 0 else "fall"
            warn(
                f"{what} may only {way} with {leaves[basis.grid.leaf].name!r}, but the data run "
                "the other way, so that column was left almost without effect. Check its direction."
            )


def _with_offset(fixed: Lookup, rows: TrainingRows) -> TrainingRows:
    return replace(rows, offset=replace(rows, dense=()).scores(fixed))


def _around(fixed: Lookup, function: Callable[[TrainingRows], Any], rows: TrainingRows) -> Any:
    return function(_with_offset(fixed, rows))
