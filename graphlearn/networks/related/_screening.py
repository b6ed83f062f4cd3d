"""Score tests of the ways to relate records, so that a useless one costs no fit."""

import numpy as np

from graphlearn.core import Array, parallel_map
from graphlearn.networks.related._layout import Layout
from graphlearn.networks.related._ways import ByGroup, ByTime, Way
from graphlearn.numerics.related import Markov, RecordKernel, dependence

# A score must stand so many standard errors above chance.
_SIGNIFICANT = 4.5
# With this factor on the number of scores, noise passes for a signal in about one table of ten.
_MARGIN = 4
# A trend is made of so many cosines of the time's rank.
_TREND_TERMS = 4
# A group of at least so many records is centred on its own mean, or that would drown their time.
_CENTRED = 3


def screened(
    ways: list[Way], layout: Layout, residuals: Array, held: Array, rng: np.random.Generator
) -> list[Way]:
    """The ways that tell of some ``residuals``, which are 0 where they are not ``held``.

    Time is judged within groups, and beyond any smooth trend. A trend alone needs no relation
    between records, since the time is a class of the network too.
    """
    strata, within = _within_groups(layout, residuals, held)
    trend = np.cos(np.pi * _ranks(layout)[:, None] * np.arange(_TREND_TERMS))
    columns = zip(within.T, held.T, strict=True)
    slopes = [np.linalg.lstsq(trend[own], column[own], rcond=None)[0] for column, own in columns]
    detrended, seeds = (within - trend @ np.transpose(slopes)) * held, rng.spawn(len(ways))

    def passes(at: int) -> bool:
        is_time = isinstance(ways[at], ByTime)
        tested, among = (detrended, strata) if is_time else (residuals, 0 * strata)
        return dependence(ways[at].kernel(layout), tested, among, seeds[at]) > _SIGNIFICANT

    found = list(parallel_map(passes, range(len(ways))))
    across = [w for w in ways if isinstance(w, ByTime) and not w.groups and w.phases == 1]
    if any(found) and across and dependence(_slow(layout), within, strata, rng) > _SIGNIFICANT:
        # Once records are related, what they expect must follow the trend too.
        found[ways.index(across[-1])] = True
    return [way for way, stands in zip(ways, found, strict=True) if stands]


def is_noise(
    group: int | None, layout: Layout, residuals: Array, held: Array, rng: np.random.Generator
) -> bool:
    """Whether a group, or with None the time, changes no mean, no variance and no covariance."""
    first, second = np.triu_indices(residuals.shape[1])
    tame = np.tanh(residuals / 2)
    tested = np.hstack([residuals, tame[:, first] * tame[:, second]])
    held = np.hstack([held, held[:, first] & held[:, second]])
    if group is None:
        kernel, (strata, tested) = _slow(layout), _within_groups(layout, tested, held)
    else:
        kernel, strata = ByGroup((group,)).kernel(layout), np.zeros(len(layout), dtype=int)
        tested = _centred(tested, held, strata)
    # A score's tail is exponential, so by chance the best of many grows with their number's log.
    critical = max(_SIGNIFICANT, np.log(_MARGIN * tested.shape[1]))
    return bool(dependence(kernel, tested, strata, rng) <= critical)


def _ranks(layout: Layout) -> Array:
    return np.asarray(np.searchsorted(np.sort(layout.time), layout.time) / len(layout))


def _slow(layout: Layout) -> RecordKernel:
    return Markov.of(np.zeros(len(layout), dtype=int), _ranks(layout), 1 / _TREND_TERMS)


def _within_groups(layout: Layout, values: Array, held: Array) -> tuple[Array, Array]:
    """A code for each group that is large enough, with 0 for the rest; and the centred values."""
    codes = layout.finest + 1
    strata = codes * (np.bincount(codes)[codes] >= _CENTRED)
    return strata, _centred(values, held, strata)


def _centred(values: Array, held: Array, strata: Array) -> Array:
    columns = zip(values.T, held.T, strict=True)
    means = [np.bincount(strata, own) / np.bincount(strata, mask).clip(1) for own, mask in columns]
    return np.asarray((values - np.transpose(means)[strata]) * held)
