"""A short sequence as a rewriting of a neighbour that is one too, such as a word and its sounds.

A regression learns each place apart, and so must learn anew at the fourth what it knows at the
third. A transducer shares what it learns, and finds the alignment.
"""

from dataclasses import dataclass, replace

import numpy as np

from graphlearn.core import Array, cached, subsample
from graphlearn.kernels.protocol import takes_tokens
from graphlearn.networks.beliefs import Target, neighbours_of
from graphlearn.networks.decoders.sequences._tokens import Alphabet, tokens_in
from graphlearn.networks.decoders.sequences.solver import (
    END,
    GAP,
    NOTHING,
    OTHER,
    Transducer,
    trimmed,
)
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.relations import ObjectClass

# The most tokens on either side, and the most neighbours that are read in this way.
LONGEST, _NEIGHBOURS = 40, 3
# A pair takes steps in proportion to both lengths and the alphabet: at most so many on average,
# and so many in one pass of training.
_PAIR_STEPS, _PASS_STEPS = 20_000, 15_000_000
# A context has weights for each token, and a larger alphabet has too many to keep or to learn.
_TOKENS = 100
_FEWEST_PAIRS = 10


def _short(source: ObjectClass, batch: FeatureBatch, index: int) -> Array:
    """A class's tokens, or None where a record does not show them or they are too many."""
    sequences = tokens_in(source, batch.columns[index].without(~batch.observed[:, index]))
    sequences[[tokens is not None and len(tokens) > LONGEST for tokens in sequences]] = None
    return sequences


@cached
@dataclass
class Transduction:
    """A ``transducer`` from the class at ``index``, which has this ``source`` and ``alphabet``."""

    index: int
    source: ObjectClass
    alphabet: Alphabet
    transducer: Transducer

    @classmethod
    def all_of(
        cls, target: Target, rows: Array, codes: Array, size: int, rng: np.random.Generator
    ) -> list["Transduction"]:
        """Those that are worth fitting to the target's ``codes`` in some ``rows`` of the sample.

        Each has a model without each of the network's folds, and last one with them all.
        """
        found: list[Transduction] = []
        lengths, folds = (codes > END).sum(axis=1), target.network.fold_of
        usable = (lengths <= LONGEST) & ~(codes == GAP).any(axis=1)
        for index in neighbours_of(target.schema, target.index):
            source = target.schema.encoders[index].source
            if not takes_tokens(source.kernel) or len(found) == _NEIGHBOURS or size > _TOKENS:
                continue
            inputs = _short(source, target.network.batch, index)[rows]
            pairs = np.flatnonzero(usable & [tokens is not None for tokens in inputs])
            if len(pairs) < _FEWEST_PAIRS:
                continue
            steps = size * np.mean((lengths[pairs] + 1) * [len(t) + 1 for t in inputs[pairs]])
            if steps <= _PAIR_STEPS:
                pairs = pairs[subsample(len(pairs), int(_PASS_STEPS / steps), rng)]
                alphabet = replace(Alphabet.of(inputs[pairs]), places=LONGEST + 1)
                taught = folds[rows[pairs]] != np.arange(folds.max() + 2)[:, None]
                outputs = trimmed(codes[pairs])
                fitted = Transducer.fit(
                    trimmed(alphabet.encode(inputs[pairs])), outputs, size, taught, rng
                )
                found.append(cls(index, source, alphabet, fitted))
        return found

    def last(self) -> "Transduction":
        return replace(self, transducer=self.transducer.last())

    def read(self, batch: FeatureBatch) -> Array:
        return self.alphabet.encode(_short(self.source, batch, self.index))

    def __call__(self, inputs: Array, outputs: Array, size: int, folds: Array) -> Array:
        """Log probabilities ``(n, k)``, or 0 in a row where any of them cannot be had."""
        unknown = (outputs == OTHER).any(axis=(1, 2)) | (outputs[..., LONGEST:] > END).any((1, 2))
        rows = np.flatnonzero((inputs[:, 0] != NOTHING) & ~unknown)
        logs = np.zeros(outputs.shape[:2])
        logs[rows] = self.transducer(
            trimmed(inputs[rows]), trimmed(outputs[rows]), size, folds[rows]
        )
        return logs
