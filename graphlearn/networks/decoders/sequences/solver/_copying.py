"""The copying model of Li and Stephens, for gaps in aligned sequences.

A sequence copies one of a panel. Between two places it may switch to a random other, and at a
place it may draw its token from the panel's shares there instead. This is a hidden Markov model
whose state is the sequence that is copied, and a pass costs places times panel.

A token is given as its option: a number that no other place uses, or -1 if it is not known.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, cached, parallel_map
from graphlearn.core.compiling import compiled

_SWITCHES = (1e-6, 1e-4, 1e-3, 0.003, 0.01, 0.03, 0.1, 0.25, 0.5, 0.9)
_ERRORS = (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 0.6)


@cached
@dataclass
class Copying:
    """The chances, at each place, to ``switch`` and to draw a token in ``error``."""

    switch: float = 0.03
    error: float = 0.03

    @classmethod
    def fit(cls, panel: Array, shares: Array, known: Array, own: Array, truth: Array) -> "Copying":
        """The chances that best predict the options ``truth`` where ``known`` lacks them."""
        rows, places = np.nonzero((known < 0) & (truth >= 0))

        def best(models: list[Copying]) -> Copying:
            def fit(model: Copying) -> float:
                proba = model(panel, shares, known, own)
                return float(np.log(proba[rows, truth[rows, places]]).sum())

            return models[np.argmax(list(parallel_map(fit, models)))]

        if not len(rows):
            return cls()
        switch = best([cls(switch) for switch in _SWITCHES]).switch
        error = best([cls(switch, error) for error in _ERRORS]).error
        return best([cls(switch * factor, error) for factor in (1, 0.3, 0.6, min(2, 1 / switch))])

    def __call__(self, panel: Array, shares: Array, known: Array, own: Array) -> Array:
        """Each option's probability ``(n, options)``, at the places where ``known`` has -1.

        ``panel`` is ``(places, m)`` and ``known`` is ``(n, places)``. A row never copies the
        sequence ``own``, which is -1 if the row is not in the panel.
        """
        copied = _copied(panel, shares, known, own, self.switch, self.error)
        return np.asarray((1 - self.error) * copied + self.error * shares)


@compiled
def _copied(
    panel: Array, shares: Array, known: Array, own: Array, switch: float, error: float
) -> Array:
    """The chance that each option is copied, given that the copied sequence has a token there."""
    places, m = panel.shape
    proba, forward = np.zeros((len(known), len(shares))), np.empty((places, m), np.float32)
    for row in range(len(known)):
        start = np.full(m, 1 / m, np.float32)
        if own[row] >= 0 and m > 1:
            start[:] = 1 / (m - 1)
            start[own[row]] = 0.0
        state = start.copy()
        for place in range(places):
            if known[row, place] < 0:
                for other in range(m):
                    forward[place, other] = state[other]
            _step(state, start, panel[place], known[row, place], shares, switch, error)
        state[:] = start
        for place in range(places - 1, -1, -1):
            if known[row, place] < 0:
                before, options, total = forward[place], panel[place], 1e-30
                for other in range(m):
                    total += before[other] * state[other] * (options[other] >= 0)
                for other in range(m):
                    if options[other] >= 0:
                        proba[row, options[other]] += before[other] * state[other] / total
            _step(state, start, panel[place], known[row, place], shares, switch, error)
    return proba


@compiled
def _step(
    state: Array,
    start: Array,
    options: Array,
    seen: int,
    shares: Array,
    switch: float,
    error: float,
) -> None:
    """Weigh the state by the token ``seen``, and move it on one place, in either direction."""
    if seen >= 0:
        same, differs = np.float32((1 - error) / shares[seen] + error), np.float32(error)
        for other in range(len(state)):
            unless = differs if options[other] >= 0 else np.float32(1)
            state[other] *= same if options[other] == seen else unless
    total = np.float32(0)
    for other in range(len(state)):
        total += state[other]
    stay, leave = np.float32((1 - switch) / total), np.float32(switch)
    for other in range(len(state)):
        state[other] = stay * state[other] + leave * start[other]
