"""From scores to sequences: a softmax at each place, a beam, and a choice among what it proposes.

Each stage is a conditional logit on a few covariates, fitted to validation rows. Where a training
sequence has a gap, its row takes any token there as right.

The softmax takes a token's score and frequency, and for a partial sequence the posterior of the
copying model. Short proposals are then ordered anew by the beam's score, their length, the fit of
their grams, and any transducers, which also add their own answers. A logistic model maps the best
one's probability to its rate of being right.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from graphlearn.core import Array, blocks, cached, parallel_map, subsample
from graphlearn.networks.decoders.sequences._token_scores import (
    PSEUDO_COUNT,
    TokenRegression,
    TokenScores,
)
from graphlearn.networks.decoders.sequences.solver import (
    END,
    GAP,
    NOTHING,
    OTHER,
    Copying,
    best_paths,
    fit_choice,
    found_in,
    gram_counts,
    gram_keys,
    trimmed,
)
from graphlearn.numerics import log_shares
from graphlearn.numerics.calibration import HitRate

# The beam's width.
PROPOSALS = 64
# A regression's score is about a probability, and under this it is mostly noise.
_FLOOR = 0.02
# Scales the hit rate's covariates up against its prior precision of about 1, since a change of a
# tenth in one can double the odds.
_COVARIATE_SCALE = 10.0
# Enough options to fit the softmax's few weights, and enough steps for the copying model's two.
_FITTED_CELLS, _COPYING_STEPS = 500_000, 20_000_000
_BLOCK_CELLS = 2**21
# The most, in nats, that one place can hold against a transducer's answer.
_UNLIKELY = 10.0
# The shares of a sequence that validation rows hide; at 0, one token.
_HIDDEN = (0.0, 0.1, 0.2, 0.3, 0.5, 0.7)


class Proposals(NamedTuple):
    """The ``codes`` ``(n, k, places)`` of sequences, and their log probabilities ``(n, k)``."""

    codes: Array
    logs: Array


def _log(scores: Array) -> Array:
    return np.asarray(np.log(scores.clip(0) + _FLOOR))


def _with_gaps(truth: Array, rng: np.random.Generator) -> Array:
    """Rows of codes with some tokens hidden: scattered, or in one row of four as a run."""
    n, places = truth.shape
    draws, lengths = rng.random(truth.shape), (truth > END).sum(axis=1, keepdims=True)
    runs = np.abs(np.arange(places) - rng.random((n, 1)) * lengths)
    draws = np.where(truth > END, np.where(rng.random((n, 1)) < 0.25, runs, draws), np.inf)
    count = np.maximum(rng.choice(_HIDDEN, (n, 1)) * lengths, 1)
    return np.where((draws.argsort(axis=1).argsort(axis=1) < count) & (truth > END), GAP, truth)


@cached
@dataclass
class Builder:
    """Builds whole sequences or, if it has ``copying``, finishes those with gaps.

    Attributes
    ----------
    place_weights : (covariates,)
        Of an option, in the softmax of its place.
    proposal_weights : (covariates,) or None
        Of a proposal. Long sequences keep the beam's order.
    copying : Copying or None
    hit_rate : HitRate or None
        From the best proposal's probability to its chance of being right.
    """

    place_weights: Array
    proposal_weights: Array | None = None
    copying: Copying | None = None
    hit_rate: HitRate | None = None

    @classmethod
    def fit(
        cls,
        regression: TokenRegression,
        asked: TokenScores,
        weight: Array,
        rng: np.random.Generator,
        *,
        for_gaps: bool,
    ) -> "Builder":
        truth = regression.panel[asked.own]
        truth = np.where(truth == GAP, OTHER, truth)
        given = _with_gaps(truth, rng) if for_gaps else np.where(truth == OTHER, OTHER, NOTHING)
        asked, options = asked._replace(given=given), regression.options
        builder = cls(np.array([1.0, 0.0, 0.0, 1.0] if for_gaps else [1.0, 0.0, 1.0]))
        if for_gaps:
            some = subsample(len(truth), max(_COPYING_STEPS // regression.panel.size, 4), rng)
            copied = regression.copied(given[some], asked.own[some])
            builder.copying = Copying.fit(*copied, options.taken(truth[some]))
        some = subsample(len(truth), _FITTED_CELLS // len(options), rng)
        builder._fit_places(regression, asked.take(some), truth[some], weight[some])
        builder._fit_proposals(regression, asked, truth, weight)
        return builder

    def _fit_places(
        self, regression: TokenRegression, asked: TokenScores, truth: Array, weight: Array
    ) -> None:
        options = regression.options
        judged = ((asked.given <= GAP) & (truth >= END))[:, options.places]
        rows, at = np.nonzero(judged & _allowed(regression, asked))
        covariates = np.column_stack(
            [covariate[rows, at] for covariate in self._place_covariates(regression, asked)]
        )
        groups = rows * options.alphabet.places + options.places[at]
        right = truth[rows, options.places[at]] == options.codes[at]
        self.place_weights = fit_choice(covariates, groups, right, weight[rows], self.place_weights)

    def _fit_proposals(
        self, regression: TokenRegression, asked: TokenScores, truth: Array, weight: Array
    ) -> None:
        def propose(rows: slice) -> tuple[Array, Array, Array]:
            part = asked.take(rows)
            found = self._proposed(regression, part, PROPOSALS if len(regression.grams) else 1)
            right = (found.codes == truth[rows, None]).all(axis=2) & (found.logs > -np.inf)
            return found.logs, _proposal_covariates(regression, part, found), right

        parts = parallel_map(propose, blocks(len(truth), block_rows(regression, PROPOSALS)))
        logs, covariates, right = map(np.concatenate, zip(*parts, strict=True))
        if len(regression.grams):
            rows, _ = used = np.nonzero(right.any(axis=1, keepdims=True) & (logs > -np.inf))
            usual = np.eye(covariates.shape[2])[0]
            self.proposal_weights = fit_choice(
                covariates[used], rows, right[used], weight[rows], usual
            )
            logs = _reweighed(logs, covariates @ self.proposal_weights)
        hit = right[np.arange(len(right)), logs.argmax(axis=1)]
        self.hit_rate = HitRate.fit(
            np.exp(logs.max(axis=1)), self._hit_covariates(asked), hit, weight
        )

    def _hit_covariates(self, asked: TokenScores) -> Array:
        """The spread, the mean run of gaps and the share that is unknown, for the hit rate.

        Gaps in a run, or with little known around them, are right or wrong together, which the
        product of their probabilities does not show.
        """
        columns = [(asked.spread - 0.5) ** power for power in (1, 2)]
        if self.copying is not None:
            gaps, unknown = asked.given == GAP, np.isin(asked.given, [GAP, OTHER]).sum(axis=1)
            runs = (gaps[:, :-1] > gaps[:, 1:]).sum(axis=1)
            columns.append(np.log(gaps.sum(axis=1).clip(1) / runs.clip(1)))
            columns.append(unknown / (unknown + (asked.given > END).sum(axis=1)).clip(1))
        return _COVARIATE_SCALE * np.column_stack(columns)

    def _place_covariates(self, regression: TokenRegression, asked: TokenScores) -> Iterator[Array]:
        options = regression.options
        scores, mean = asked.scores[:, : len(options)], regression.mean[: len(options)]
        yield _log(mean + scores) - _log(mean)
        yield scores
        own = regression.panel[asked.own][:, options.places] == options.codes
        yield np.log(options.counts - own * (asked.own >= 0)[:, None] + PSEUDO_COUNT)
        if self.copying is not None:
            yield np.log(self.copying(*regression.copied(asked.given, asked.own)))

    def place_logs(self, regression: TokenRegression, asked: TokenScores) -> Array:
        """Each option's log probability ``(n, options)``, once its place has been reached."""
        covariates = zip(self.place_weights, self._place_covariates(regression, asked), strict=True)
        scores = sum(weight * covariate for weight, covariate in covariates)
        allowed = _allowed(regression, asked)
        logs = log_shares(np.where(allowed, scores, -1e30), regression.options.starts[:-1])
        return np.where(allowed, logs, -np.inf)

    def _proposed(self, regression: TokenRegression, asked: TokenScores, k: int) -> Proposals:
        options, given = regression.options, asked.given[:, None]
        ends = options.codes == END
        by_place = self.place_logs(regression, asked)
        paths, logs = best_paths(by_place, options.starts, ends, k)
        codes = np.where(paths >= 0, options.codes[paths], NOTHING)
        if self.copying is not None:
            return Proposals(np.where(given == GAP, codes, given), logs)
        found = Proposals(np.where((given == OTHER) & (paths >= 0), OTHER, codes), logs)
        _add_rewritings(regression, asked, by_place, found)
        return found

    def build(self, regression: TokenRegression, asked: TokenScores, k: int) -> Proposals:
        """The ``k`` best sequences, best first. Where there are fewer, the rest score -inf."""
        if self.proposal_weights is None:
            return self._proposed(regression, asked, k)
        found = self._proposed(regression, asked, max(k, PROPOSALS))
        covariates = _proposal_covariates(regression, asked, found)
        logs = _reweighed(found.logs, covariates @ self.proposal_weights)
        order = np.argsort(-logs.round(9), axis=1, kind="stable")[:, :k]
        rows = np.arange(len(order))[:, None]
        return Proposals(found.codes[rows, order], logs[rows, order])

    def confidence(self, asked: TokenScores, best: Proposals) -> Array:
        """The chance that the first of each record's sequences is right."""
        top = np.exp(best.logs[:, 0])
        return top if self.hit_rate is None else self.hit_rate(top, self._hit_covariates(asked))


def block_rows(regression: TokenRegression, k: int) -> int:
    """How many records to build for at once."""
    cells = len(regression.mean) + max(k, PROPOSALS) * regression.options.alphabet.places
    return _BLOCK_CELLS // cells


def _allowed(regression: TokenRegression, asked: TokenScores) -> Array:
    """The options ``(n, options)`` that a path may take.

    A settled place leaves just one, which stands in for its code, as that may have no option. A
    sequence that is finished may also be of any length, so its path runs on to the last place.
    """
    options = regression.options
    given, is_token = asked.given[:, options.places], options.codes != END
    last = np.arange(len(options)) + 1 == options.starts[options.places + 1]
    ended = (np.cumsum(asked.given == END, axis=1) > 0)[:, options.places]
    free = (given == NOTHING) & ~ended
    return np.asarray(last | free | ((given == GAP) & is_token))


def _add_rewritings(
    regression: TokenRegression, asked: TokenScores, by_place: Array, found: Proposals
) -> None:
    """Put each transducer's own answer at the end of the usual beam, which misses shifted ones."""
    options, alphabet = regression.options, regression.options.alphabet
    by_place = np.pad(by_place, [(0, 0), (0, 1)], constant_values=-np.inf).clip(-_UNLIKELY)
    for at, transduction in enumerate(regression.transductions):
        inputs, last = asked.inputs[:, at], PROPOSALS - 1 - at
        codes = transduction.transducer.greedy(inputs, alphabet.size, asked.fold, alphabet.places)
        logs = np.take_along_axis(by_place, options.taken(codes), axis=1) * (codes != NOTHING)
        new = (inputs[:, 0] != NOTHING) & (asked.given == NOTHING).all(axis=1)
        new &= (found.codes != codes[:, None]).any(axis=2).all(axis=1)
        found.codes[new, last], found.logs[new, last] = codes[new], logs[new].sum(axis=1)


def _proposal_covariates(
    regression: TokenRegression, asked: TokenScores, found: Proposals
) -> Array:
    """``(n, k, covariates)``: the scores of the beam and the transducers, and how the grams fit."""
    (n, k), first = found.logs.shape, len(regression.options)
    length = (found.codes > END).sum(axis=2)
    covariates = [np.where(found.logs > -np.inf, found.logs, 0.0), length, -length]
    expected = np.pad(regression.mean[first:] + asked.scores[:, first:], [(0, 0), (0, 1)])
    codes, size = trimmed(found.codes), regression.options.alphabet.size
    for at, transduction in enumerate(regression.transductions):
        covariates.append(transduction(asked.inputs[:, at], codes, size, asked.fold))
    for keys in gram_keys(codes, size) if len(regression.grams) else []:
        own = expected[np.arange(n)[:, None, None], found_in(regression.grams, keys)]
        counts = gram_counts(keys.reshape(n * k, codes.shape[2]), regression.grams)
        repeats = (counts * counts - counts).sum(axis=1).reshape(n, k)
        covariates += [own.sum(axis=2), (_log(own) * (keys >= 0)).sum(axis=2), -repeats]
    return np.stack(covariates, axis=2)


def _reweighed(logs: Array, scores: Array) -> Array:
    """The beam's total probability, shared among its proposals by a softmax of the scores.

    Those beyond the usual beam take no part in the sums and never come first, so that asking for
    more sequences leaves the best one as it is.
    """
    scores, usual = np.where(logs > -np.inf, scores, -np.inf), np.s_[:, :PROPOSALS]
    shift = logsumexp(logs[usual], axis=1) - logsumexp(scores[usual], axis=1)
    return np.minimum(scores, scores[usual].max(axis=1, keepdims=True)) + shift[:, None]
