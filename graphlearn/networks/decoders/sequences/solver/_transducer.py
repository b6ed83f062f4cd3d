"""The probability of one sequence given another, by weights that all places share.

The transducer reads its input from left to right. At each step it writes a token, or moves on to
the next of the input, by a softmax on the tokens around the one that it reads, on the last two
that it wrote, and on whether it has yet written here. An output's probability is the sum over all
such alignments, and AdaGrad raises its logarithm.
"""

from dataclasses import dataclass, replace

import numpy as np

from graphlearn.core import Array, cached, parallel_map
from graphlearn.core.compiling import compiled
from graphlearn.networks.decoders.sequences.solver._grams import END, NOTHING, OTHER, found_in

# The places of each context, counted from the token that is read, or the one to be written.
_READ = ((), (0,), (-1,), (1,), (-2,), (2,), (-1, 0), (0, 1))
_WRITTEN = ((-1,), (-2, -1))
_RATE, _FIRST_SQUARE = 0.2, 0.1
# Training takes about so many steps, within a range of passes. More would learn pairs by heart.
_STEPS, _PASSES = 18_000, (4, 20)
# Moving on has the code of END, whose place it takes among the actions.
_MOVE = 0


def _contexts(codes: Array, windows: tuple[tuple[int, ...], ...], first: int) -> Array:
    """A key for each window at each place, ``(..., places, windows)``. Both ends read as END."""
    padded = np.where(codes == NOTHING, END, np.maximum(codes, OTHER)) - OTHER
    padded = np.pad(padded, [(0, 0)] * (codes.ndim - 1) + [(2, 2)], constant_values=END - OTHER)
    keys = np.zeros((*codes.shape, len(windows)), dtype=np.int64)
    for at, window in enumerate(windows):
        keys[..., at] = first + at
        for digit, offset in enumerate(window):
            tokens = padded[..., 2 + offset : 2 + offset + codes.shape[-1]]
            keys[..., at] += tokens.astype(np.int64) << (4 + 28 * digit)
    return keys


@cached
@dataclass
class Transducer:
    """One or more transducers over the same contexts.

    Attributes
    ----------
    contexts : (contexts,)
        The sorted keys of those that training showed.
    weights : (models, contexts + 1, 2, actions)
        Before and after writing at a place. The last context is any other, and stays 0.
    """

    contexts: Array
    weights: Array

    @classmethod
    def fit(
        cls, inputs: Array, outputs: Array, size: int, taught: Array, rng: np.random.Generator
    ) -> "Transducer":
        """A model for each mask of the rows in ``taught``. ``outputs`` has no gaps."""
        read, wrote = _contexts(inputs, _READ, 0), _contexts(outputs, _WRITTEN, len(_READ))
        contexts = np.unique(np.r_[read.ravel(), wrote.ravel()])
        weights = np.zeros((len(taught), len(contexts) + 1, 2, size), dtype=np.float32)
        # Most tokens are written as one, so moving on starts as likely once something is written.
        weights[:, 0, 1, _MOVE] = np.log(size) + 1
        transducer = cls(contexts, weights)
        pairs = transducer._pairs(inputs, outputs[:, None])
        passes = int(np.clip(_STEPS // len(inputs), *_PASSES))
        order = np.concatenate([rng.permutation(len(inputs)) for _ in range(passes)])

        def train(model: int) -> None:
            squares = np.full_like(weights[model], _FIRST_SQUARE)
            _run(*pairs, order[taught[model][order]], weights[model], squares, _RATE)

        list(parallel_map(train, range(len(taught))))
        return transducer

    def last(self) -> "Transducer":
        return replace(self, weights=self.weights[-1:].copy())

    def _pairs(self, inputs: Array, outputs: Array) -> tuple[Array, Array, Array, Array]:
        read = found_in(self.contexts, _contexts(inputs, _READ, 0))
        wrote = found_in(self.contexts, _contexts(outputs, _WRITTEN, len(_READ)))
        lengths = np.maximum((inputs != NOTHING).sum(axis=1) - 1, 1)
        return read, lengths, wrote, np.ascontiguousarray(outputs, dtype=np.int32)

    def __call__(self, inputs: Array, outputs: Array, size: int, models: Array) -> Array:
        """The log probabilities of ``outputs`` ``(n, k, places)``, each row by one of the models.

        An output counts as far as its first code that is no token.
        """
        pairs, logs = self._pairs(inputs, outputs), np.zeros(outputs.shape[:2])
        stack = self.weights.reshape(-1, len(self.contexts) + 1, 2, size)
        for model in np.unique(models):
            rows = np.flatnonzero(models == model)
            logs[rows] = _run(*pairs, rows, stack[model], stack[model], 0.0)
        return logs

    def greedy(self, inputs: Array, size: int, models: Array, places: int) -> Array:
        """The outputs ``(n, places)`` that come of always taking the likeliest action."""
        n, stack = len(inputs), self.weights.reshape(-1, len(self.contexts) + 1, 2, size)
        read = found_in(self.contexts, _contexts(inputs, _READ, 0))
        lengths, outputs = (inputs != NOTHING).sum(axis=1) - 1, np.full((n, places), NOTHING)
        i, j, state = np.zeros((3, n), dtype=int)
        while len(rows := np.flatnonzero((i < lengths) & (j < places - 1))):
            wrote = _contexts(outputs[rows], _WRITTEN, len(_READ))[np.arange(len(rows)), j[rows]]
            contexts = np.hstack([read[rows, i[rows]], found_in(self.contexts, wrote)])
            actions = stack[models[rows, None], contexts, state[rows, None]].sum(axis=1).argmax(1)
            outputs[rows, j[rows]], state[rows] = actions, actions != _MOVE
            i[rows] += 1 - state[rows]
            j[rows] += state[rows]
        outputs[np.arange(n), j] = END
        return outputs


@compiled
def _run(
    read: Array,
    lengths: Array,
    wrote: Array,
    outputs: Array,
    rows: Array,
    weights: Array,
    squares: Array,
    rate: float,
) -> Array:
    """The log probabilities of the outputs of some rows. With a ``rate``, learn from each."""
    logs = np.zeros((len(rows), outputs.shape[1]))
    for at, row in enumerate(rows):
        reading = _factors(read[row, : lengths[row]], weights)
        for which in range(outputs.shape[1]):
            output, length = outputs[row, which], 0
            while length < len(output) - 1 and output[length] > _MOVE:
                length += 1
            writing = _factors(wrote[row, which, : length + 1], weights)
            forward, totals = _forward(reading, writing, output)
            logs[at, which] = np.log(forward[-1, length, 0] + 1e-300)
            if rate and forward[-1, length, 0] > 1e-300:
                by_read, by_written = _gradients(reading, writing, output, forward, totals)
                _ascend(read[row], by_read, weights, squares, rate)
                _ascend(wrote[row, which], by_written, weights, squares, rate)
    return logs


@compiled
def _factors(contexts: Array, weights: Array) -> Array:
    """What the contexts of each place multiply the odds of each action by."""
    factors = np.zeros((len(contexts), 2, weights.shape[2]), np.float32)
    for place in range(len(contexts)):
        for context in contexts[place]:
            for state in range(2):
                for action in range(weights.shape[2]):
                    factors[place, state, action] += weights[context, state, action]
    return np.exp(factors)


@compiled
def _forward(reading: Array, writing: Array, output: Array) -> tuple[Array, Array]:
    """The chance to have read i tokens and written j, in each state; and its softmax's total."""
    forward = np.zeros((len(reading) + 1, len(writing), 2))
    totals = np.zeros_like(forward)
    forward[0, 0, 0] = 1.0
    for i in range(len(reading)):
        for j in range(len(writing)):
            for state in range(2):
                total = np.float32(0)
                for action in range(reading.shape[2]):
                    total += reading[i, state, action] * writing[j, state, action]
                totals[i, j, state], share = total, forward[i, j, state] / total
                forward[i + 1, j, 0] += share * reading[i, state, _MOVE] * writing[j, state, _MOVE]
                if j + 1 < len(writing):
                    odds = reading[i, state, output[j]] * writing[j, state, output[j]]
                    forward[i, j + 1, 1] += share * odds
    return forward, totals


@compiled
def _gradients(
    reading: Array, writing: Array, output: Array, forward: Array, totals: Array
) -> tuple[Array, Array]:
    """Those of the log probability, by the logarithms of the factors."""
    backward = np.zeros((len(reading) + 1, len(writing) + 1, 2))
    backward[-1, -2, 0] = 1 / forward[-1, -1, 0]
    by_read, by_written = np.zeros_like(reading), np.zeros_like(writing)
    for i in range(len(reading) - 1, -1, -1):
        for j in range(len(writing) - 1, -1, -1):
            for state in range(2):
                total, token = totals[i, j, state], max(output[j], _MOVE)
                moves = reading[i, state, _MOVE] * writing[j, state, _MOVE] * backward[i + 1, j, 0]
                writes = reading[i, state, token] * writing[j, state, token] * backward[i, j + 1, 1]
                backward[i, j, state], share = (
                    (moves + writes) / total,
                    forward[i, j, state] / total,
                )
                visits = np.float32(share * backward[i, j, state])
                for action in range(reading.shape[2]):
                    expected = visits * reading[i, state, action] * writing[j, state, action]
                    by_read[i, state, action] -= expected
                    by_written[j, state, action] -= expected
                by_read[i, state, _MOVE] += share * moves
                by_written[j, state, _MOVE] += share * moves
                by_read[i, state, token] += share * writes
                by_written[j, state, token] += share * writes
    return by_read, by_written


@compiled
def _ascend(contexts: Array, gradients: Array, weights: Array, squares: Array, rate: float) -> None:
    for place in range(len(gradients)):
        for context in contexts[place]:
            for state in range(2):
                for action in range(weights.shape[2]):
                    gradient = gradients[place, state, action]
                    squares[context, state, action] += gradient * gradient
                    step = np.float32(rate) / np.sqrt(squares[context, state, action])
                    weights[context, state, action] += step * gradient
