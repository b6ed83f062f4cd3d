"""The max-margin problem online: dual averaging, a record at a time.

With W_e = gain · V_e / t after t records, record t takes the step

    a = the projection of (1 − ξ_e − Ψ_e) / temperature onto {a ≥ 0, Σa ≤ 1}
    V_e += a_e Φ_e        ξ_e ← (ξ_e + 2·temperature·(a_e − share) / √t)₊

At its fixed point α = C_I·a solves the dual (8), for gain = n·C_I, temperature = ε·C_I and
share = C_R / (n·C_I).

W moves by only 1/t a record, so it is brought up to date after each run of about t/8 records.
Within a run Ψ is then a look-up: by the pair of levels or bins for a narrow relation, and by the
record for any other.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, stored
from graphlearn.core.compiling import compiled
from graphlearn.networks.margin.solver._steps import take_steps

# The score of a relation that a record does not observe: so high that it takes no weight.
UNOBSERVED = 1e30


@stored("rates")
@dataclass
class Rates:
    """The constants of a step, in the terms of the module's docstring.

    Attributes
    ----------
    gain : float
        From the mean step V/t to the weights W.
    temperature : float
        The larger it is, the more evenly a record's step is spread over its relations.
    share : float
        The mean step that a relation may take before its slack rises.
    """

    gain: float
    temperature: float
    share: float

    @classmethod
    def of(cls, edge_cap: float, record_cap: float, nugget: float, n: int) -> "Rates":
        gain = n * record_cap
        return cls(gain, max(nugget * record_cap, 1e-4), edge_cap / gain)

    def first_slack(self, relations: int) -> float:
        """Where ξ settles while W is zero. Starting there saves most of the first epoch."""
        return max(1 - self.temperature * self.share, 0.0) if self.share * relations < 1 else 0.0

    def run_length(self, steps: int, size: float, records: int) -> int:
        """How many records may share one W without the weights overshooting; ``size`` is ‖Φ‖².

        The first thousandth of the ``records`` weighs too little to need short runs.
        """
        stable = 1.25 * self.temperature / (self.gain * size)
        return max(16, records // 1000, int(steps * np.clip(stable, 1 / 256, 1 / 8)))


@compiled
def score_by_level(votes: Array, levels: Array, table: Array, codes: Array, scores: Array) -> None:
    """Ψ as a level's vote times a row of features. A code past the end of either is a gap."""
    for i in range(len(scores)):
        if levels[i] < len(votes) and codes[i] < len(table):
            level, code, total = np.uint64(levels[i]), np.uint64(codes[i]), 0.0
            for k in range(table.shape[1]):
                total += votes[level, k] * table[code, k]
            scores[i] = total


@compiled
def sum_by_level(sums: Array, levels: Array, table: Array, codes: Array, weights: Array) -> None:
    """Add each record's weighted features to its level's row. A gap has no weight."""
    for i in range(len(weights)):
        if weights[i] > 0:
            level, code, weight = np.uint64(levels[i]), np.uint64(codes[i]), weights[i]
            for k in range(table.shape[1]):
                sums[level, k] += weight * table[code, k]


def step_weights(scores: Array, slack: Array, rates: Rates) -> Array:
    """The a that records with these Ψ ``(n, relations)`` would get now; NaN is unobserved."""
    n, count = scores.shape
    codes = np.array([np.arange(n), np.zeros(n)], dtype=np.int32)
    pairs = np.array([[0, count, 1, edge] for edge in range(count)], int).reshape(-1, 4)
    weights, cells = np.zeros(n * count), np.nan_to_num(scores, nan=UNOBSERVED).ravel()
    take_steps(codes, pairs, cells, weights, slack.copy(), 0, n, -1, rates.temperature, rates.share)
    return weights.reshape(n, count)
