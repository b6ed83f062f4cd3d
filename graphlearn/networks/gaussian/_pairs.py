"""Pair models in a Gaussian network, such as that of a rating given a user and a film.

The target is a number or a label, in a hyperedge with two classes whose objects repeat. The sample
is too small to learn this later, so ``fit`` fits and calibrates the model on all the records, and
it takes the place of a stack.
"""

from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from graphlearn.core import Array, generator, stored
from graphlearn.learners import ColumnInputs, Response
from graphlearn.learners.pairs import (
    Member,
    PairLearner,
    PairModel,
    PairScores,
    find_members,
    may_pair,
    most_pairs,
)
from graphlearn.networks.beliefs import Cache, Calibrated, Evidence, Target
from graphlearn.networks.decoders import winsorised
from graphlearn.networks.encoding import SAMPLE_ROWS, FeatureBatch, members_of
from graphlearn.numerics import Logistic, Loss, Multinomial, Squared
from graphlearn.records import Chunks, Column, Table
from graphlearn.relations import Declaration, ObjectClass

# Each level of a label is a fit of its own.
_MOST_LEVELS = 12
# The features of the target's other neighbours, for all the records, fill at most this many cells.
_CONTEXT_CELLS = 2**25


@dataclass(frozen=True)
class FoundPair:
    """A target, and the two members that its pair model will read.

    Attributes
    ----------
    target : int
    members : [Member, Member]
    table : Table
        The records that hold the target.
    """

    target: int
    members: list[Member]
    table: Table

    @property
    def covered(self) -> list[int]:
        """All the classes that describe either member."""
        return [index for member in self.members for index in member.classes]


def find_pairs(
    chunks: Chunks, declaration: Declaration, sources: list[ObjectClass], seed: int
) -> list[FoundPair]:
    """For each number or label, its first hyperedge of three that holds pair data, if any."""
    found: dict[int, FoundPair] = {}
    relations = members_of(declaration) if declaration.hyperedges else []
    draw = cache(lambda size: chunks.sample(declaration.columns, size, seed))
    for relation in (r for r in relations if len(r) == 3):
        for target in relation:
            source, members = sources[target], [m for m in relation if m != target]
            apart = [i for i, s in enumerate(sources) if set(source.columns).isdisjoint(s.columns)]
            if target in found or source.kind not in ("number", "label") or {*members} - {*apart}:
                continue
            if not may_pair([sources[m] for m in members], *draw(SAMPLE_ROWS)):
                continue
            table = draw(most_pairs(chunks, sources))[0]
            column = source.read(table)
            values = len(column.distinct()[0])
            if values < 2 or (source.kind == "label" and values > _MOST_LEVELS):
                continue
            held = table if column.observed.all() else table.take(np.flatnonzero(column.observed))
            others = (index for index in apart if index not in members)
            if pair := find_members(sources, held, members, others):
                found[target] = FoundPair(target, pair, held)
    return list(found.values())


@stored("network-pair")
@dataclass
class NetworkPair(Calibrated):
    """A pair model that reads a network's batches.

    Attributes
    ----------
    target : int
    model : PairModel
    sources : list of ObjectClass
        The network's classes.
    context : (width,)
        The features of the target's other neighbours, by position in a belief's context, which
        has them filled in where they are missing.
    centre : (1,) or (levels,)
    scale : (1,)
        A number is centre + scale × score. A label's logits are centre + score, and its scale is
        empty, as is the next.
    gap_variances : (classes,)
        What each of the other neighbours explains, and so leaves unknown when it is missing.
    levels : (levels,) or None
        A label's, in the order of its logits.
    """

    target: int
    model: PairModel
    sources: list[ObjectClass]
    context: Array
    centre: Array
    scale: Array
    gap_variances: Array
    levels: Array | None = None
    cache: Cache = field(default_factory=Cache, init=False, repr=False, compare=False)

    @property
    def compared(self) -> list[int]:
        return self.model.compared

    def informed(self, batch: FeatureBatch) -> Array:
        """Which records hold an object that the pair model knows or can describe."""
        return self.model.informed(ColumnInputs(self._columns(batch)))

    def __call__(self, inputs: Evidence, truth: Column | None = None) -> Array:
        scores = self._answers(inputs, truth).scores
        if len(self.scale):
            return np.asarray(self.centre + self.scale * scores)
        # Of two levels, only the second has a score.
        return self.centre + np.pad(scores, [(0, 0), (len(self.centre) - scores.shape[1], 0)])

    def interval(
        self, inputs: Evidence, level: float, truth: Column | None = None
    ) -> tuple[Array, Array]:
        answers = self._answers(inputs, truth)
        # Other classes may stand in for the missing ones, and the belief's spread allows for that.
        unknown = np.clip(~inputs.observed @ self.gap_variances, 0, inputs.belief.spread)
        half = self.model.half_width(answers, np.sqrt(unknown), level)
        values = self.centre + self.scale * answers.scores
        return values, values + self.scale * half[:, None] * [-1, 1]

    def _columns(self, batch: FeatureBatch) -> list[Column]:
        columns = list(batch.columns)
        for index in self.model.classes:
            hidden, levels = ~batch.observed[:, index], self.sources[index].known_levels
            # A batch shows no unseen level, but the pair model may make something of its spelling.
            if levels is not None and hidden.any():
                hidden &= columns[index].index_in(levels) >= 0
            columns[index] = columns[index].without(hidden)
        return columns

    def _answers(self, inputs: Evidence, truth: Column | None) -> PairScores:
        given, rows = (
            ColumnInputs(self._columns(inputs.batch), None, inputs.features[:, self.context]),
            None,
        )
        if truth is not None and self.model.records is not None:
            outputs = _outputs(truth, self.centre, self.scale, self.levels)
            rows = np.where(truth.observed, self.model.training_rows(given, outputs), -1)
            if (rows >= 0).any():
                # Under the cache's lock, so that blocks which come side by side share one fit.
                self.cache.get("held out", lambda: self.model.cross_fitted)
        answers = self.model.answers(given, rows)
        return replace(answers, scores=answers.scores * inputs.belief.evidence[:, None])


def _outputs(column: Column, centre: Array, scale: Array, levels: Array | None) -> Array:
    """A target as its loss takes it: standardised, one-hot, or 0 and 1 for two levels."""
    if levels is None:
        return np.asarray((column.values[:, None] - centre) / scale)
    wanted = np.arange(len(levels)) if len(levels) > 2 else 1
    return np.asarray(column.index_in(levels)[:, None] == wanted, dtype=float)


def fit_pair(found: FoundPair, target: Target, neighbours: Array) -> NetworkPair:
    """The target's pair model. ``neighbours`` masks the classes of its context."""
    schema, table = target.schema, found.table
    sources = [encoder.source for encoder in schema.encoders]
    columns = [source.read(table) for source in sources]
    others = np.setdiff1d(np.flatnonzero(neighbours & target.shown), found.covered)
    picks, context = _context(target, table, others)
    places = np.cumsum(np.repeat(neighbours, np.diff(schema.bounds)))[picks] - 1

    def fit(outputs: Array, scores: Array | float, loss: Loss) -> PairModel:
        n, seed = len(table), target.network.seed
        groups = np.arange(n) if table.groups is None else table.groups
        response = Response(outputs, np.ones(n), groups, loss, scores)
        learner, inputs = (
            PairLearner(found.members, sources, seed),
            ColumnInputs(columns, covariates=context),
        )
        return learner.fit(inputs, response, generator(seed, "pairs")).predictor

    if target.source.kind == "label":
        counts, levels, none = target.domain.level_counts, target.domain.levels, np.zeros(0)
        prior = np.log(counts / counts.sum())
        outputs = _outputs(columns[target.index], prior, none, levels)
        start = (np.diff(prior), Logistic()) if len(levels) == 2 else (prior, Multinomial())
        model = fit(outputs, *start)
        return NetworkPair(target.index, model, sources, places, prior, none, none, levels)
    values = winsorised(columns[target.index].values[:, None])
    centre, scale = values.mean(axis=0), values.std(axis=0)
    model = fit((values - centre) / scale, 0.0, Squared())
    owners = np.searchsorted(schema.bounds, picks, side="right") - 1
    effects = context * model.slopes[:, 0]
    gaps = np.zeros(len(sources))
    gaps[others] = [effects[:, owners == index].sum(axis=1).var() for index in others]
    return NetworkPair(target.index, model, sources, places, centre, scale, gaps)


def _context(target: Target, table: Table, classes: Array) -> tuple[Array, Array]:
    """The places of some classes' leading features in a batch, and their expected values."""
    schema = target.schema
    shown = np.isin(np.arange(len(schema.encoders)), classes)
    widths = np.diff(schema.bounds)
    ranks = np.arange(schema.bounds[-1]) - np.repeat(schema.bounds[:-1], widths)
    picks = np.flatnonzero(np.repeat(shown, widths))
    most = max(_CONTEXT_CELLS // len(table), len(classes))
    picks = np.sort(picks[np.argsort(ranks[picks], kind="stable")[:most]])
    if not len(picks):
        return picks, np.zeros((len(table), 0))

    def expected(block: Table) -> Array:
        batch = schema.encode(block, shown)
        values, gaps = batch.features[:, picks], ~batch.observed[:, classes].all(axis=1)
        if gaps.any():
            rest = schema.encode(block.take(np.flatnonzero(gaps)), target.shown)
            values[gaps] = model.expectations(rest)[:, picks]
        return np.asarray(values)

    model = target.network.model
    return picks, np.concatenate([expected(block) for block in target.blocks(table)])
