"""The step that the batch and online margin solvers share: a record's α under its cap."""

from graphlearn.core import Array
from graphlearn.core.compiling import compiled


@compiled
def record_slack(gains: Array, rates: Array, count: int, cap: float) -> float:
    """The least τ ≥ 0 for which Σ rates·(gains − τ)₊ ≤ cap, over the first ``count`` entries.

    Newton's method on a convex, piecewise linear function ends exactly, in a few steps.
    """
    slack = 0.0
    previous = -1
    while True:
        total, slope, active = 0.0, 0.0, 0
        for j in range(count):
            on = gains[j] > slack
            total += on * gains[j] * rates[j]
            slope += on * rates[j]
            active += on
        if active == previous or active == 0 or total - slack * slope <= cap:
            return slack
        slack, previous = (total - cap) / slope, active
