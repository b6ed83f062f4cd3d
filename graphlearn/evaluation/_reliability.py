"""Held-out answers, reduced to what shows whether their stated certainty can be trusted."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array

INTERVAL_LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


@dataclass
class Reliability:
    """What was ``stated`` of each record, and its ``outcome``.

    For a label of two levels that is the second's probability, and whether it was the second; for
    more levels, the likeliest's probability, and whether it was right. For a number it is the
    prediction and the truth, and ``covered`` says, for each of `INTERVAL_LEVELS` and each record,
    whether the interval held the truth. For a follow-up it is the survival at some ``times``, and
    each subject's time, event and weight.
    """

    stated: Array
    outcome: Array
    covered: Array | None = None
    times: Array | None = None

    @classmethod
    def of_labels(cls, probabilities: Array, codes: Array) -> "Reliability":
        if probabilities.shape[1] == 2:
            return cls(probabilities[:, 1], codes == 1)
        return cls(probabilities.max(axis=1), probabilities.argmax(axis=1) == codes)

    @classmethod
    def of_numbers(cls, values: Array, truth: Array, bounds: Array | None) -> "Reliability":
        if bounds is None:
            return cls(values, truth)
        return cls(values, truth, (bounds[..., 0] <= truth) & (truth <= bounds[..., 1]))

    @classmethod
    def joined(cls, parts: list["Reliability"]) -> "Reliability":
        covered = [part.covered for part in parts if part.covered is not None]
        return cls(
            np.concatenate([part.stated for part in parts]),
            np.concatenate([part.outcome for part in parts]),
            np.hstack(covered) if covered else None,
            parts[0].times,
        )
