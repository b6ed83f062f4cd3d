"""A belief to calibrated probabilities of levels, or to values with intervals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import log_softmax
from scipy.stats import t as student

from graphlearn.calibration import (
    FEW_LEVELS,
    Blend,
    Gates,
    HitRate,
    IntervalCalibrator,
    ScaledIntervals,
    ScaleModel,
    fit_temperature,
)
from graphlearn.core import Array
from graphlearn.networks.beliefs._held_out import Lesson
from graphlearn.networks.beliefs._protocol import Belief, Expert, Opinion, Readout
from graphlearn.networks.encoding._schema import Batch

# The misfit, in nats, of a level that training never showed; no known level is given as much.
UNSEEN_LEVEL = 15.0
_FEW_STRANGERS = 20


@dataclass
class _Panel:
    """A read-out's experts with the blend of their answers."""

    experts: list[Expert]
    route: Callable[[Batch], Array]
    gates: Gates
    blend: Blend

    def __call__(self, batch: Batch, belief: Belief) -> Array:
        answers = np.stack([expert(batch, belief) for expert in self.experts], axis=1)
        return self.blend(answers, self.gates(belief.spread, self.route(batch)))

    @classmethod
    def fit(
        cls, readout: Readout, lesson: Lesson, truth: Array, fit_blend: Callable[..., Blend]
    ) -> tuple["_Panel", Array]:
        """The panel, and its answers on the trials."""
        trials, used = lesson.trials, lesson.trials.evidence
        route = trials.collect(lambda batch, _: readout.route(batch))
        gates = Gates.fit(trials.spread[used], route[used], readout.routes)
        answers = np.stack([opinion.on_trials for opinion in readout.opinions], axis=1)
        opened = gates(trials.spread, route)
        defaults = np.array([opinion.weight for opinion in readout.opinions])
        blend = fit_blend(answers[used], opened[used], truth[used], trials.weight[used], defaults)
        experts = [opinion.expert for opinion in readout.opinions]
        return cls(experts, readout.route, gates, blend), blend(answers, opened)


def _by_temperature(answers: Array, gates: Array, codes: Array, weight: Array, _: Array) -> Blend:
    weights = np.zeros((gates.shape[1], answers.shape[1]))
    weights[:, 0] = fit_temperature(answers[:, 0], codes, weight)
    return Blend(weights, np.zeros((gates.shape[1], answers.shape[2])))


@dataclass
class LabelDecoder:
    """``hit_rate`` is there for a label whose new records often bring a new level.

    A record with an unseen level of another class, such as a new artist, resembles the training
    records less than they do each other. Its confidence is calibrated apart.
    """

    log_prior: Array
    panel: _Panel | None = None
    hit_rate: HitRate | None = None
    is_strange: Callable[[Batch], Array] | None = None
    strangers_hit_rate: HitRate | None = None

    @classmethod
    def fit(cls, counts: Array, lesson: Lesson, readout: Readout) -> "LabelDecoder":
        decoder, trials = cls(np.log(counts / counts.sum())), lesson.trials
        codes = np.argmax(lesson.answers + np.exp(decoder.log_prior), axis=1)
        # A held-out record must not count towards the prior of its own level.
        left = np.tile(decoder.log_prior, (len(codes), 1))
        if len(counts) > FEW_LEVELS:
            left[np.arange(len(codes)), codes] += np.log1p(-1 / np.maximum(counts[codes], 2))
        prior = Opinion(decoder._prior, left, 1.0)
        readout.opinions.append(prior)
        fit_blend = _by_temperature if readout.as_it_stands else Blend.for_levels
        decoder.panel, logits = _Panel.fit(readout, lesson, codes, fit_blend)
        logs = log_softmax(logits, axis=1)
        right = (logs.argmax(axis=1) == codes) & (counts[codes] > 1)
        top, clues = np.exp(logs.max(axis=1)), trials.spread[:, None]

        def hit_rate(rows: Array) -> HitRate:
            rows = rows & trials.evidence
            return HitRate.fit(top[rows], clues[rows], right[rows], trials.weight[rows])

        # Held out, a record whose level no other record has is like one with an unseen level.
        strange = trials.collect(
            lambda batch, _: lesson.schema.has_rare_level(batch, lesson.target, 1)
        )
        if np.sum(counts == 1) > max(0.01 * counts.sum(), 2):
            decoder.hit_rate = hit_rate(~strange)
        if len(np.unique(trials.rows[strange])) >= _FEW_STRANGERS:
            decoder.is_strange = partial(lesson.schema.has_rare_level, but=lesson.target, count=0)
            decoder.strangers_hit_rate = hit_rate(strange)
        return decoder

    def _prior(self, batch: Batch, _: Belief) -> Array:
        return np.tile(self.log_prior, (len(batch), 1))

    def log_proba(self, batch: Batch, belief: Belief) -> Array:
        if self.panel is None:
            return self._prior(batch, belief)
        logs = log_softmax(self.panel(batch, belief), axis=1)
        return np.where(belief.evidence[:, None], logs, self.log_prior)

    def choose(self, batch: Batch, belief: Belief) -> tuple[Array, Array]:
        """The likeliest level's index, and the probability that it is right."""
        logs = self.log_proba(batch, belief)
        top, clues = np.exp(logs.max(axis=1)), belief.spread[:, None]
        right = top if self.hit_rate is None else self.hit_rate(top, clues)
        if self.is_strange is not None and self.strangers_hit_rate is not None:
            right = np.where(self.is_strange(batch), self.strangers_hit_rate(top, clues), right)
        return logs.argmax(axis=1), np.where(belief.evidence, right, np.nan)

    def misfit(self, batch: Batch, belief: Belief, codes: Array) -> Array:
        """How much less likely the rest of the record makes its level."""
        loss = self.log_prior[codes] - self.log_proba(batch, belief)[np.arange(len(codes)), codes]
        return np.where(loss > 0, UNSEEN_LEVEL * np.tanh(loss / UNSEEN_LEVEL), loss)


def tamed(values: Array) -> Array:
    """Values with any wild one pulled in, so that it cannot take over a least-squares fit."""
    low = np.quantile(values, 0.01, axis=0, method="higher")
    high = np.quantile(values, 0.99, axis=0, method="lower")
    reach = np.where(high > low, 10 * (high - low), np.inf)
    return np.where(values > high + reach, high, np.where(values < low - reach, low, values))


@dataclass
class ValueDecoder:
    """Numbers and vectors, as ``(n, d)``. ``values`` are those of the sample."""

    values: Array
    centre: Array
    scale: Array
    panel: _Panel | None = None
    sizes: ScaleModel | None = None
    intervals: ScaledIntervals | None = None

    @classmethod
    def prior(cls, values: Array) -> tuple["ValueDecoder", Array]:
        """The decoder that knows only the mean, and the standardised values to learn."""
        tame = tamed(values)
        centre = tame[0] + (tame - tame[0]).mean(axis=0)
        scale = (tame - centre).std(axis=0)
        return cls(values, centre, scale), (tame - centre) / np.where(scale > 0, scale, 1.0)

    def learn(self, lesson: Lesson, readout: Readout) -> None:
        trials, truth = lesson.trials, lesson.answers
        self.panel, predicted = _Panel.fit(readout, lesson, truth, Blend.for_values)
        if truth.shape[1] > 1:
            return
        predicted = predicted * trials.evidence[:, None]
        observed = trials.collect(lambda batch, _: batch.observed)
        residuals, clues = (truth - predicted)[:, 0], _clues(trials.spread, observed, predicted)
        # Some trials with nothing shown tell the scale model where ignorance ends.
        blind = truth[:: max(1, len(truth) // 200), 0]
        nothing = _clues(np.ones(len(blind)), observed[: len(blind)] & False, 0 * blind[:, None])
        # Copies of a record repeat its noise, so the ridge grows with their number.
        ridge = 10 * len(truth) / trials.weight.sum()
        self.sizes = ScaleModel.fit(np.append(residuals, blind), np.vstack([clues, nothing]), ridge)
        binned = IntervalCalibrator.fit(residuals, self.sizes(clues))
        self.intervals = ScaledIntervals(binned, len(np.unique(trials.rows)))

    def _standard(self, batch: Batch, belief: Belief) -> Array:
        if self.panel is None:
            return np.zeros((len(batch), len(self.centre)))
        return self.panel(batch, belief) * belief.evidence[:, None]

    def predict(self, batch: Batch, belief: Belief) -> Array:
        return self.centre + self.scale * self._standard(batch, belief)

    def interval(self, batch: Batch, belief: Belief, level: float) -> Array:
        bounds = np.quantile(self.values, [(1 - level) / 2, (1 + level) / 2])
        if self.sizes is None or self.intervals is None:
            return np.tile(bounds, (len(batch), 1))
        middle = self._standard(batch, belief)
        sizes = self.sizes(_clues(belief.spread, batch.observed, middle))
        ends = middle + self.intervals.half_width(sizes, level)[:, None] * [-1, 1]
        return np.where(belief.evidence[:, None], self.centre + self.scale * ends, bounds)

    def misfit(self, batch: Batch, belief: Belief, values: Array) -> Array:
        """The log odds that a number comes from a wide law, not from what the record implies."""
        if self.sizes is None:
            return np.zeros(len(batch))
        middle = self._standard(batch, belief)
        sizes = self.sizes(_clues(belief.spread, batch.observed, middle)) + 1e-3
        standard = ((values - self.centre) / self.scale).clip(-1e100, 1e100)
        return student.logpdf(standard, 2) - student.logpdf(standard, 5, middle[:, 0], sizes)


def _clues(spread: Array, observed: Array, predicted: Array) -> Array:
    """What a residual's size may depend on. A clue with a larger scale is shrunk less."""
    tame = np.tanh(predicted / 2)
    alone = observed & (observed.sum(axis=1, keepdims=True) == 1)
    return np.column_stack(
        [4 * np.log(spread + 1e-6), 4 * spread, tame / 2, tame**2 / 2, observed, alone]
    )
