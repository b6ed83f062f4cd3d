"""What the rest of a record says of a sequence: each place's token, and how often each gram comes.

Both are outputs of one regression on the neighbours' whole kernels, which needs no model.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from graphlearn.core import Array, cached_property, generator, stored, subsample
from graphlearn.networks.beliefs._belief import Belief, Readout
from graphlearn.networks.beliefs._target import Target
from graphlearn.networks.beliefs._whole_kernels import by_whole_kernels
from graphlearn.networks.decoders._tokens import END, NOTHING, TokenOptions, found_in, tokens_in
from graphlearn.networks.encoding._schema import FeatureBatch

# The most records times outputs in the regression, which keeps a number for each.
_CELLS = 2**24
_GRAMS = 1500
# Beyond this median length the truth is hardly ever among the proposals that grams would reorder.
_SHORT = 40


class Evidence(NamedTuple):
    """What is known of the sequences of some records.

    Attributes
    ----------
    scores : (n, outputs)
        The regression's, as departures from the mean.
    spread : (n,)
    given : (n, places)
        The codes that are settled, GAP for some token, and NOTHING where anything may come.
    own : (n,)
        For a held-out question, its record's place in the panel; else -1.
    """

    scores: Array
    spread: Array
    given: Array
    own: Array

    def take(self, rows: Array | slice) -> "Evidence":
        return Evidence(*(field[rows] for field in self))


def gram_keys(codes: Array, size: int) -> list[Array]:
    """The keys of the 1-grams and the 2-grams that end at each place, or -1. Both ends count."""
    before = np.concatenate([np.full_like(codes[..., :1], END), codes[..., :-1]], axis=-1)
    pairs = (before.astype(np.int64) + 1) * size + codes
    return [np.where(codes > END, codes, -1), np.where((codes >= END) & (before >= END), pairs, -1)]


def gram_counts(keys: Array, grams: Array) -> Any:
    """Sparse counts ``(n, grams)`` from rows of keys."""
    rows, places = np.nonzero((found := found_in(grams, keys)) >= 0)
    cells = (np.ones(len(rows)), (rows, found[rows, places]))
    return scipy.sparse.csr_array(cells, shape=(len(keys), len(grams)))


@stored("token-regression")
@dataclass
class TokenRegression:
    """A regression whose outputs are the options' indicators, and then the counts of grams.

    Attributes
    ----------
    options : TokenOptions
    grams : (grams,)
        The sorted keys of the commonest. Long sequences have none.
    mean : (outputs,)
    readout : Readout
    panel : (m, places)
        The codes of the sequences that it learned from.
    """

    options: TokenOptions
    grams: Array
    mean: Array
    readout: Readout
    panel: Array

    @classmethod
    def fit(cls, target: Target) -> tuple["TokenRegression", Evidence, Array]:
        """The regression, its held-out questions, and their weights."""
        rows = np.flatnonzero(target.sample.observed)
        sequences = tokens_in(target.source, target.sample)[rows]
        options = TokenOptions.of(target.source.name, sequences)
        rng = generator(target.network.seed, "sequences", target.index)
        kept = subsample(len(rows), _CELLS // (len(options) + _GRAMS), rng)
        rows, codes = rows[kept], options.alphabet.encode(sequences[kept])

        outputs, grams = options.indicators(codes), np.zeros(0, dtype=np.int64)
        if np.median(list(map(len, sequences))) <= _SHORT:
            keys = np.hstack(gram_keys(codes, options.alphabet.size))
            grams, counts = np.unique(keys[keys >= 0], return_counts=True)
            grams = np.sort(grams[np.argsort(-counts, kind="stable")[:_GRAMS]])
            outputs = np.hstack([outputs, gram_counts(keys, grams).toarray()])
        mean = outputs.mean(axis=0)
        training = target.training_set(rows, outputs - mean)
        estimate, held_out = by_whole_kernels(training), training.held_out
        own = np.searchsorted(rows, held_out.rows)
        asked = Evidence(estimate.held_out, held_out.spread, np.full_like(codes[own], NOTHING), own)
        regression = cls(options, grams, mean, estimate.readout, codes)
        return regression, asked, held_out.weight

    @cached_property
    def taken(self) -> Array:
        """The panel's options, place by place."""
        return np.ascontiguousarray(self.options.taken(self.panel).T)

    def __call__(self, batch: FeatureBatch, belief: Belief, given: Array) -> Evidence:
        return Evidence(self.readout(batch, belief), belief.spread, given, np.full(len(batch), -1))
