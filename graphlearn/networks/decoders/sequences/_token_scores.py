"""What the rest of a record says of a sequence: each place's token, and how often each gram comes.

Both are outputs of one regression on the neighbours' whole kernels, which needs no model.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from graphlearn.core import Array, cached, cached_property, generator, subsample
from graphlearn.learners import Predictor
from graphlearn.networks.beliefs import Belief, Evidence, Target, by_whole_kernels
from graphlearn.networks.decoders.sequences._tokens import TokenOptions, tokens_in
from graphlearn.networks.decoders.sequences._transduction import LONGEST, Transduction
from graphlearn.networks.decoders.sequences.solver import NOTHING, gram_counts, gram_keys
from graphlearn.networks.encoding import FeatureBatch

# The most records times outputs in the regression, which keeps a number for each.
_CELLS = 2**24
_GRAMS = 1500
# What an option counts for beyond the training sequences that took it.
PSEUDO_COUNT = 0.05
# One sequence in so many may be left out for its length, from the fewest sequences on.
_RARE, _FEWEST = 200, 50


def _of_usual_length(sequences: Array) -> Array:
    """A mask without the few that are over twice as long as all the others.

    Nothing can be learned of the places that only they reach, yet every record would pay for them.
    """
    lengths = np.array(list(map(len, sequences)))
    longest = np.sort(lengths)[-1 - (len(lengths) >= _FEWEST) * max(1, len(lengths) // _RARE)]
    return np.asarray(lengths <= max(2 * longest, LONGEST))


class TokenScores(NamedTuple):
    """What is known of the sequences of some records.

    Attributes
    ----------
    scores : (n, outputs)
        The regression's, as departures from the mean.
    spread : (n,)
    given : (n, places)
        The codes that are settled, GAP for some token, and NOTHING where anything may come.
    inputs : (n, transductions, places)
        The codes of the neighbours that are sequences.
    own, fold : (n,)
        For a validation row, its record's place in the panel, and its fold; else -1.
    """

    scores: Array
    spread: Array
    given: Array
    inputs: Array
    own: Array
    fold: Array

    def take(self, rows: Array | slice) -> "TokenScores":
        return TokenScores(*(field[rows] for field in self))


@cached
@dataclass
class TokenRegression:
    """A regression whose outputs are the options' indicators, and then the counts of grams.

    Attributes
    ----------
    options : TokenOptions
    grams : (grams,)
        The sorted keys of the commonest. Long sequences have none.
    mean : (outputs,)
    predictor : Predictor
    panel : (m, places)
        The codes of the sequences that it learned from.
    transductions : list of Transduction
    """

    options: TokenOptions
    grams: Array
    mean: Array
    predictor: Predictor[Evidence]
    panel: Array
    transductions: list[Transduction]

    @classmethod
    def fit(cls, target: Target) -> tuple["TokenRegression", TokenScores, Array]:
        """The regression, its scores on the validation rows, and their weights."""
        rows = np.flatnonzero(target.sample.observed)
        sequences = tokens_in(target.source, target.sample)[rows]
        usual = _of_usual_length(sequences)
        rows, sequences = rows[usual], sequences[usual]
        options = TokenOptions.of(target.source.name, sequences)
        rng = generator(target.network.seed, "sequences", target.index)
        kept = subsample(len(rows), _CELLS // (len(options) + _GRAMS), rng)
        rows, codes = rows[kept], options.alphabet.encode(sequences[kept])

        outputs, grams = options.indicators(codes), np.zeros(0, dtype=np.int64)
        transductions = []
        # A long sequence is hardly ever among the proposals that these would put in order.
        if np.median(list(map(len, sequences))) <= LONGEST:
            transductions = Transduction.all_of(target, rows, codes, options.alphabet.size, rng)
            keys = np.hstack(gram_keys(codes, options.alphabet.size))
            grams, counts = np.unique(keys[keys >= 0], return_counts=True)
            grams = np.sort(grams[np.argsort(-counts, kind="stable")[:_GRAMS]])
            outputs = np.hstack([outputs, gram_counts(keys, grams).toarray()])
        mean = outputs.mean(axis=0)
        training = target.training_set(rows, outputs - mean)
        estimate, held_out = by_whole_kernels(training), training.held_out
        regression = cls(options, grams, mean, estimate.predictor, codes, transductions)
        own = np.searchsorted(rows, held_out.rows)
        given, fold = np.full_like(codes[own], NOTHING), target.network.fold_of[held_out.rows]
        inputs = held_out.collect(lambda batch, _: regression._inputs(batch))
        asked = TokenScores(estimate.held_out, held_out.spread, given, inputs, own, fold)
        return regression, asked, held_out.weight

    def without_folds(self) -> "TokenRegression":
        """Without the models that only validation rows need."""
        return replace(self, transductions=[each.last() for each in self.transductions])

    def _inputs(self, batch: FeatureBatch) -> Array:
        inputs = np.zeros((len(batch), len(self.transductions), LONGEST + 1), dtype=np.int32)
        for at, transduction in enumerate(self.transductions):
            inputs[:, at] = transduction.read(batch)
        return inputs

    @cached_property
    def _taken(self) -> Array:
        return np.ascontiguousarray(self.options.taken(self.panel).T)

    def copied(self, codes: Array, own: Array) -> tuple[Array, Array, Array, Array]:
        """The arguments of `Copying` for rows of codes: panel, shares, known and own."""
        shares = self.options.shares(self.options.counts + PSEUDO_COUNT)
        return self._taken, shares, self.options.taken(codes), own

    def __call__(self, batch: FeatureBatch, belief: Belief, given: Array) -> TokenScores:
        scores, new = self.predictor(Evidence(batch, belief)), np.full(len(batch), -1)
        return TokenScores(scores, belief.spread, given, self._inputs(batch), new, new)
