"""A number or a label in a hyperedge with two classes whose objects repeat.

The network keeps too few records to learn this later, so ``fit`` gives the class a pair
model of all the records. It answers in place of the read-outs.
"""

from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from scipy.special import log_softmax, ndtri
from scipy.stats import t as student

from graphlearn.core import Array, cached, stored
from graphlearn.networks.beliefs._belief import Belief
from graphlearn.networks.beliefs._target import Target
from graphlearn.networks.decoders._base import Decoder
from graphlearn.networks.decoders._labels import LabelDecoder, LevelClassifier
from graphlearn.networks.decoders._regression import Regression, sample_values, winsorised
from graphlearn.networks.decoders._values import NumberDecoder
from graphlearn.networks.encoding._prepare import SAMPLE_ROWS, members_of
from graphlearn.networks.encoding._schema import FeatureBatch
from graphlearn.pairs import (
    Member,
    PairModel,
    PairScores,
    PairTarget,
    find_members,
    fit_pair_model,
    may_pair,
    most_pairs,
)
from graphlearn.records import Chunks, Table
from graphlearn.relations import Declaration, ObjectClass
from graphlearn.solvers.smoothing import Logistic, Multinomial, Squared

# Each level of a label is a fit of its own.
_MOST_LEVELS = 12
# The features of the target's other neighbours, for all the records, fill at most this many cells.
_CONTEXT_CELLS = 2**25


@dataclass(frozen=True)
class FoundPair:
    """A target with its pair.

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
        return [index for member in self.members for index in member.classes]


def find_pairs(
    chunks: Chunks, declaration: Declaration, sources: list[ObjectClass], seed: int
) -> list[FoundPair]:
    """For each class that has one, its first hyperedge that is a pair."""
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
class NetworkPair:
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
    centre, scale : (1,)
        A number is centre + scale × score. They are empty for a label, as is the next.
    gap_variances : (classes,)
        What each of the other neighbours explains, and so leaves unknown when it is missing.
    """

    target: int
    model: PairModel
    sources: list[ObjectClass]
    context: Array
    centre: Array
    scale: Array
    gap_variances: Array

    def decoder(self, target: Target) -> Decoder:
        """The target's decoder, already fitted."""
        if target.source.kind == "label":
            classifier = PairClassifier(_log_prior(target), pair=self)
            return LabelDecoder(classifier=classifier, quick_classifier=classifier)
        regression = PairRegression(sample_values(target), self.centre, self.scale, pair=self)
        return NumberDecoder(regression=regression, quick_regression=regression)

    def __call__(self, batch: FeatureBatch, belief: Belief) -> PairScores:
        columns = list(batch.columns)
        for index in self.model.classes:
            hidden, levels = ~batch.observed[:, index], self.sources[index].known_levels
            # A batch shows no unseen level, but the pair model may make something of its spelling.
            if levels is not None and hidden.any():
                hidden &= columns[index].index_in(levels) >= 0
            columns[index] = columns[index].without(hidden)
        answers = self.model(columns, belief.context[:, self.context])
        evidence = answers.informed | belief.evidence
        return replace(answers, scores=answers.scores * evidence[:, None])

    def evidence(self, batch: FeatureBatch, belief: Belief) -> Array:
        if belief.evidence.all():
            return belief.evidence
        return np.asarray(belief.evidence | self(batch, belief).informed)


@cached
@dataclass
class PairRegression(Regression):
    """Predicts centre + scale × ``pair``."""

    pair: NetworkPair = field(kw_only=True)

    def evidence(self, batch: FeatureBatch, belief: Belief) -> Array:
        return self.pair.evidence(batch, belief)

    def predict(self, batch: FeatureBatch, belief: Belief) -> Array:
        return np.asarray(self.centre + self.scale * self.pair(batch, belief).scores)

    def interval(self, batch: FeatureBatch, belief: Belief, level: float) -> Array:
        answers = self.pair(batch, belief)
        # Other classes may stand in for the missing ones, and the belief's spread allows for that.
        unknown = np.clip(~batch.observed @ self.pair.gap_variances, 0, belief.spread)
        gaps = ndtri((1 + level) / 2) * np.sqrt(unknown)
        half = np.hypot(self.pair.model.half_width(answers, level), gaps)
        return np.asarray(self.centre + self.scale * (answers.scores + half[:, None] * [-1, 1]))

    def misfit(self, batch: FeatureBatch, belief: Belief, values: Array) -> Array:
        low, high = ((self.interval(batch, belief, 0.9) - self.centre) / self.scale).T
        sizes = (high - low) / (2 * student.ppf(0.95, 5))
        return self._log_odds(values, (low + high) / 2, sizes)


@cached
@dataclass
class PairClassifier(LevelClassifier):
    """The logits are the log prior plus the ``pair``'s scores; of two levels, the second's."""

    pair: NetworkPair = field(kw_only=True)

    def evidence(self, batch: FeatureBatch, belief: Belief) -> Array:
        return self.pair.evidence(batch, belief)

    def log_proba(self, batch: FeatureBatch, belief: Belief) -> Array:
        scores = self.pair(batch, belief).scores
        scores = np.pad(scores, [(0, 0), (len(self.log_prior) - scores.shape[1], 0)])
        return np.asarray(log_softmax(self.log_prior + scores, axis=1))


def _log_prior(target: Target) -> Array:
    counts = target.domain.level_counts
    return np.asarray(np.log(counts / counts.sum()))


def fit_pair(found: FoundPair, target: Target, neighbours: Array) -> NetworkPair:
    """The target's pair model. ``neighbours`` masks the classes of its context."""
    schema, table = target.schema, found.table
    sources = [encoder.source for encoder in schema.encoders]
    columns = [source.read(table) for source in sources]
    others = np.setdiff1d(np.flatnonzero(neighbours & target.shown), found.covered)
    picks, context = _context(target, table, others)
    places = np.cumsum(np.repeat(neighbours, np.diff(schema.bounds)))[picks] - 1

    def fit(values: Array, offset: Array, loss: Squared | Logistic | Multinomial) -> NetworkPair:
        offset, weight = np.tile(offset, (len(values), 1)), np.ones(len(values))
        wanted = PairTarget(
            values, offset, weight, loss, not loss.quadratic, context, groups=table.groups
        )
        model = fit_pair_model(found.members, sources, columns, wanted, target.network.seed)
        return NetworkPair(target.index, model, sources, places, *np.zeros((3, 0)))

    if target.source.kind == "label":
        prior, codes = _log_prior(target), columns[target.index].index_in(target.domain.levels)
        if len(prior) == 2:
            return fit(codes[:, None] == 1, np.diff(prior), Logistic())
        return fit(codes[:, None] == np.arange(len(prior)), prior, Multinomial())
    values = winsorised(columns[target.index].values[:, None])
    centre, scale = values.mean(axis=0), values.std(axis=0)
    pair = fit((values - centre) / scale, np.zeros(1), Squared())
    owners = np.searchsorted(schema.bounds, picks, side="right") - 1
    effects = context * pair.model.stages[0].products.context
    gaps = np.zeros(len(sources))
    gaps[others] = [effects[:, owners == index].sum(axis=1).var() for index in others]
    return replace(pair, centre=centre, scale=scale, gap_variances=gaps)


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
