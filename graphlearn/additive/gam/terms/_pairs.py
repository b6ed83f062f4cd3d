"""Declared hyperedges whose two members repeat.

The pair model holds the main effects too, since an object can be held out only from a fit that has
all of its effects. Its term is therefore the pair model less the terms of the leaves that it reads.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from graphlearn.additive._base import TrainingData
from graphlearn.additive.gam._sampling import draw_sample
from graphlearn.additive.gam.columns._encoder import CompletedCells, EncodedCells
from graphlearn.additive.gam.smoother import interpolate
from graphlearn.additive.gam.terms._base import TermInputs
from graphlearn.additive.gam.terms._draft import Draft
from graphlearn.core import Array, blocks, generator, parallel_map, stored
from graphlearn.learners import ColumnInputs, Predictor, Response
from graphlearn.learners.pairs import (
    Member,
    PairLearner,
    PairModel,
    find_members,
    may_pair,
    most_pairs,
)
from graphlearn.records import Column, Table
from graphlearn.relations import ObjectClass

_BLOCK_ROWS = 32_768


class DeclaredPair(NamedTuple):
    """A pair model's term, and its members in ``table``, which holds all the records."""

    term: int
    members: list[Member]
    table: Table

    @property
    def leaves(self) -> list[int]:
        return [leaf for member in self.members for leaf in member.classes]


def repeating_pairs(
    training: TrainingData,
    leaves: list[ObjectClass],
    sample: Table,
    apart: Collection[int],
    seed: int,
) -> list[DeclaredPair]:
    """The declared terms that `add_pair` fits. The leaves ``apart`` keep their own terms."""
    terms, records = training.star.terms, training.targets.rows
    possible = [
        q for q, t in enumerate(terms) if may_pair([leaves[m] for m in t.members], sample, records)
    ]
    if not possible:
        return []
    table, found = draw_sample(training, seed, most_pairs(training.chunks, leaves))[0], []
    for term in possible:
        members = terms[term].members
        others = [q for q in range(len(leaves)) if q not in members and q not in apart]
        if pair := find_members(leaves, table, members, others):
            found.append(DeclaredPair(term, pair, table))
    return found


@stored("pair-term")
@dataclass
class PairTerm(Predictor[TermInputs]):
    """``unit`` × ``model``, less some leaves' own terms.

    Attributes
    ----------
    model : PairModel
    unit, centre : float
        From the model's scale to that of the scores.
    tables : dict of (states, outputs)
        Those terms, by position among the grids.
    slopes : dict of (width, outputs)
        The same, by position among the object leaves.
    mean : (outputs,)
        The mean of their sum.
    """

    model: PairModel
    unit: float
    centre: float
    tables: dict[int, Array]
    slopes: dict[int, Array]
    mean: Array

    @property
    def leaves(self) -> list[int]:
        return self.model.classes

    def _inputs(self, leaves: list[ObjectClass], table: Table) -> ColumnInputs:
        empty = Column.empty(None, table.rows)
        return ColumnInputs(
            [leaf.read(table) if q in self.leaves else empty for q, leaf in enumerate(leaves)]
        )

    def __call__(self, term_inputs: TermInputs) -> Array:
        completed = term_inputs.completed
        inputs = self._inputs(completed.encoder.leaves, completed.cells.table)
        # A value that `measurement_values` drew is in no record, so its leaf's own term is kept.
        drawn = completed.encoder.measured(completed.cells)
        drawn &= ~inputs.observed
        replaced = _own_terms(completed, self.tables, self.slopes, ~drawn)
        return self.unit * self.model(inputs) - replaced + self.mean

    def half_width(
        self,
        leaves: list[ObjectClass],
        table: Table,
        scores: Array,
        gaps: Array,
        is_log: bool,
        level: float,
    ) -> Array:
        """The half-width of intervals around ``scores``; ``gaps`` is missing cells' deviation."""
        answers = self.model.answers(self._inputs(leaves, table))
        answers = replace(answers, scores=(scores[:, None] - self.centre) / self.unit)
        unit = np.exp(self.centre) if is_log else self.unit
        return np.asarray(unit * self.model.half_width(answers, gaps / unit, level))


def _own_terms(
    completed: CompletedCells, tables: dict[int, Array], slopes: dict[int, Array], used: Array
) -> Array:
    """The sum of some leaves' terms, in the cells of a ``(rows, leaves)`` mask."""
    encoder, total = completed.encoder, np.zeros((len(used), 1))
    for q, table in tables.items():
        own = interpolate(table, completed.positions[:, q])
        total = total + own * used[:, [encoder.grids[q].leaf]]
    for k, slope in slopes.items():
        total = total + completed.dense[k] @ slope * used[:, [encoder.objects[k].leaf]]
    return total


def add_pair(draft: Draft, pair: DeclaredPair) -> None:
    """Fit a pair model to the residuals of the other leaves' terms, on all the records."""
    predictor, response, table = draft.predictor, draft.response, pair.table
    encoder, leaves = predictor.encoder, predictor.encoder.leaves
    own = set(pair.leaves) - set(predictor.paired)
    tables = {q: predictor.table(q) for q, grid in enumerate(encoder.grids) if grid.leaf in own}
    objects = (k for k, part in enumerate(encoder.objects) if part.leaf in own)
    slopes = {k: predictor.lookup.slopes[k] for k in objects}

    def parts(cells: EncodedCells) -> tuple[Array, Array]:
        completed = encoder.complete(cells)
        everywhere = np.ones((len(cells.positions), len(leaves)), dtype=bool)
        replaced = _own_terms(completed, tables, slopes, everywhere)
        return predictor.raw_scores(completed)[0] - replaced, replaced

    rest, replaced = parts(draft.cells)
    mean = np.average(replaced, axis=0, weights=response.weight(draft.cells.table))
    if np.ptp(rest, axis=0).max() <= 1e-6 * replaced.std():
        rest = np.tile(rest[0], (len(table), 1))
    elif len(table) > len(rest) or draft.training.chunks.whole() is None:
        pieces = [table.take(rows) for rows in blocks(len(table), _BLOCK_ROWS)]
        rest = np.concatenate(list(parallel_map(lambda t: parts(draft.read(t))[0], pieces)))
    unit, centre = response.score_scale
    groups = np.arange(len(table)) if table.groups is None else table.groups
    scores = (rest + mean - centre) / unit
    wanted = Response(response.matrix(table), response.weight(table), groups, response.loss, scores)
    learner = PairLearner(pair.members, leaves, draft.seed, response.likelihood.mean)
    inputs = ColumnInputs([leaf.read(table) for leaf in leaves])
    fit = learner.fit(inputs, wanted, generator(draft.seed, "pairs"))
    # An additive model neither audits nor draws, so it keeps no records.
    model = replace(fit.predictor, records=None)
    draft.add(PairTerm(model, unit, centre, tables, slopes, mean), pair.term)
