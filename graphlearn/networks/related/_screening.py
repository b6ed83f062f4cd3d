"""A score test of each way to relate records, so that a useless one costs no fit."""

import numpy as np

from graphlearn.core import Array, parallel_map
from graphlearn.networks.related._layout import Layout
from graphlearn.networks.related._ways import ByGroup, ByTime, Way
from graphlearn.numerics.related import Markov, dependence

# A score must stand so many standard errors above chance.
_SIGNIFICANT = 4.5
# A trend is made of so many cosines of the time's rank.
_TREND_TERMS = 4


def screened(
    ways: list[Way], layout: Layout, values: Array, held: Array, rng: np.random.Generator
) -> tuple[list[Way], bool]:
    """The ways that tell of the standardised ``values``, and whether those have a trend in time.

    Time is judged within groups, and beyond any smooth trend. That needs no relation between
    records, since the time is a class of the network too.
    """
    if not ways:
        return [], False
    ranks = np.searchsorted(np.sort(layout.time), layout.time) / len(layout)
    trend = np.cos(np.pi * ranks[:, None] * np.arange(_TREND_TERMS))
    columns = zip(values.T, held.T, strict=True)
    slopes = [np.linalg.lstsq(trend[own], column[own], rcond=None)[0] for column, own in columns]
    residuals = (values - trend @ np.transpose(slopes)) * held
    together, seeds = np.zeros(len(layout), dtype=int), rng.spawn(len(ways))

    def score(at: int) -> float:
        way = ways[at]
        strata = layout.finest if isinstance(way, ByTime) else together
        tested = values if isinstance(way, ByGroup) else residuals
        return dependence(way.kernel(layout), tested, strata, seeds[at])

    scores = parallel_map(score, range(len(ways)))
    found = [way for way, own in zip(ways, scores, strict=True) if own > _SIGNIFICANT]
    slow = Markov.of(together, ranks, 1 / _TREND_TERMS)
    return found, dependence(slow, values, together, rng) > _SIGNIFICANT
