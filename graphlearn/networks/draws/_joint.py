"""All the classes of some records, drawn together and as yet under no rule but their bounds."""

from collections.abc import Collection, Hashable, Iterable
from functools import partial

import numpy as np

from graphlearn.core import Array, generator, listing, warn
from graphlearn.networks.draws._classes import DrawnClass
from graphlearn.networks.draws._levels import Level
from graphlearn.networks.draws._predicted import pair_scores
from graphlearn.networks.draws._relations import Relations
from graphlearn.networks.questions import FittedNetwork
from graphlearn.records import Fills, Table
from graphlearn.records.outcomes import check_events, read_outcome

# The most pairs of columns that a notice names.
_NAMED_PAIRS = 4


class JointDraws:
    """The chains that draw some ``classes``. The records teach beside the network's sample."""

    def __init__(
        self,
        fitted: FittedNetwork,
        table: Table,
        classes: dict[int, DrawnClass],
        ignored: Array,
        seed: int,
    ) -> None:
        rows, counted, is_called = _rows([drawn.keys() for drawn in classes.values()], ignored)
        _check(classes.values(), rows[counted])
        groups = fitted.schema.of_kind("group")
        self._classes = {q: c for q, c in classes.items() if q not in groups or c.has_gaps()}
        relations = Relations.read(fitted, table, rows, counted, is_called)
        homes = relations.homes({q: c for q, c in self._classes.items() if q not in groups})
        shared = relations.shared_parts(self._classes, homes, seed)
        scores = [
            pair_scores(predictor, classes[index].target, table, rows, counted)
            for index, predictor in fitted.model.predictors.items()
            if index in classes and classes[index].has_gaps()
        ]

        def covariates(number: int) -> Array:
            rng = generator(seed, "scores", number)
            return np.hstack([shared(number), *(rng.normal(*score) for score in scores)])

        self._levels: list[Level] = []
        for home in dict.fromkeys([*homes.values(), None]):
            own = {q: drawn for q, drawn in self._classes.items() if homes.get(q) == home}
            given = relations.units(home), own, [*self._levels], covariates, seed
            self._levels.append(Level(fitted.schema, *given))

    def fills(self, number: int, rng: np.random.Generator) -> Fills:
        """One draw. It does not depend on how many others there are."""
        records, fills = self._levels[-1], dict[Hashable, tuple[Array, Array]]()
        values = records.draw(number)
        for index, drawn in self._classes.items():
            own = records.places[index]
            context = partial(records.linear_features, values, but=own[-1:])
            fills |= drawn.fills([values[at] for at in own], context, rng)
        return fills

    def warn_of_doubts(self, among: Collection[Hashable]) -> None:
        """Say what the draws of some columns cannot be trusted for."""
        chains = [(level.names, level.chain) for level in self._levels if level.chain is not None]
        pairs = dict.fromkeys((names[a], names[b]) for names, c in chains for a, b in c.apart)
        if apart := [f"{a!r} and {b!r}" for a, b in pairs if a != b and {a, b} <= set(among)]:
            more = len(apart) - _NAMED_PAIRS
            warn(
                f"no row holds both {', or both '.join(apart[:_NAMED_PAIRS])}"
                f"{f' (and {more:,} more such pairs)' * (more > 0)}, so no method can know how "
                "they go together. Each copy takes another of the relations that the other columns "
                "allow. Report no estimate of it, or add rows that hold both."
            )
        for names, chain in chains:
            if drifting := dict.fromkeys(names[j] for j in chain.unsettled):
                warn(
                    f"the draws had not settled after {chain.sweeps} sweeps: those that bear on "
                    f"{listing(drifting)} were still drifting, so estimates that rest on them may "
                    "be biased. Leave out columns that are nearly all gaps, or that nearly repeat "
                    "others."
                )


def _check(classes: Iterable[DrawnClass], counted: Array) -> None:
    for drawn in classes:
        source, held = drawn.target.source, ~np.isnan(drawn.keys())
        if (held.any(axis=0) & ~held[counted].any(axis=0)).any():
            raise ValueError(
                f"ignore leaves no row that holds {source.name!r}, so nothing can be learned of "
                "it. Ignore fewer rows, or leave it out of the table."
            )
        if source.survival and len(both := np.flatnonzero(held[: len(drawn.table)].all(axis=1))):
            time, event = source.given(drawn.table.take(both))
            outcome = read_outcome(time, event)
            if not np.nansum(drawn.keys()[:, 1]):
                check_events(outcome, source.columns[1])


def _rows(keys: list[Array], ignored: Array) -> tuple[Array, Array, Array]:
    """The chain's rows among the records and the sample; which to fit on; and which are records.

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
        teaches = _unmatched(groups[n:], groups[:n][ignored & bool(held)])
        is_twin = ~_unmatched(groups[n:], groups[:n]) & bool(held)
        return (
            np.arange(len(groups)),
            np.append(spare & ~ignored, teaches),
            np.append(np.full(n, True), is_twin),
        )
    rows = np.append(np.arange(n), n + np.flatnonzero(_unmatched(groups[n:], groups[:n])))
    return rows, np.append(~ignored, np.full(len(rows) - n, True)), rows < n


def _unmatched(codes: Array, others: Array) -> Array:
    """A mask of the codes that are left once each of the others has taken an equal one."""
    order = np.argsort(codes, kind="stable")
    earlier = np.empty(len(codes), dtype=int)
    earlier[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return np.asarray(earlier >= np.bincount(others, minlength=codes.max(initial=0) + 1)[codes])
