"""The ways to relate records. Each turns the layout of any records into a kernel between them."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from graphlearn.core import Array, stored
from graphlearn.networks.related._layout import Layout
from graphlearn.numerics.related import Diffusion, Markov, RecordKernel

# How far time carries, in typical steps; and a cycle, in cycles.
_LENGTHS, _CYCLES = (3, 30, 300), 10
# In days. A cycle needs a few of its periods in the data, and is cut into a range of phases.
_PERIODS, _FEWEST_PERIODS, _PHASES = (1.0, 7.0, 365.25), 2.5, (4, 400)
_PROBES = (1.5, 8)
_HOPS = (1, 4)


@stored("by-group")
@dataclass(frozen=True)
class ByGroup:
    """Records that agree in all these ``groups`` share a part."""

    groups: tuple[int, ...]

    def kernel(self, layout: Layout) -> RecordKernel:
        return Markov.of(layout.series(self.groups), layout.time)


@stored("by-time")
@dataclass(frozen=True)
class ByTime:
    """Records that agree in the ``groups`` share a part, which fades over a ``length`` of time.

    With a ``period``, only those that fall in the same one of its ``phases`` do.
    """

    groups: tuple[int, ...]
    length: float
    period: float = 1.0
    phases: int = 1

    def kernel(self, layout: Layout) -> RecordKernel:
        series, since = layout.series(self.groups), layout.time - np.fmin.reduce(layout.time)
        phase = np.nan_to_num(np.round(since / self.period * self.phases) % self.phases).astype(int)
        series = np.where(series < 0, -1, series * self.phases + phase)
        return Markov.of(series, layout.time, self.length)


@stored("by-links")
@dataclass(frozen=True)
class ByLinks:
    """Each record spreads a part over so many ``hops`` of some ``links``."""

    links: int
    hops: int
    scale: float = 1.0

    def kernel(self, layout: Layout) -> RecordKernel:
        return Diffusion.of(layout.links[self.links], self.hops, self.scale)


Way: TypeAlias = ByGroup | ByTime | ByLinks


def ways_of(layout: Layout, is_dated: bool, rng: np.random.Generator) -> list[Way]:
    """All that might relate the training records."""
    groupings: list[tuple[int, ...]] = [(index,) for index in range(len(layout.groups))]
    if all(layout.finest.max() > layout.series(each).max() for each in groupings) and groupings:
        groupings.append(tuple(range(len(layout.groups))))
    ways: list[Way] = [*map(ByGroup, groupings), *_by_time(layout, [(), *groupings], is_dated)]
    noise = rng.standard_normal((len(layout), 16))
    for links in range(len(layout.links)):
        for hops in _HOPS:
            variance = np.mean(ByLinks(links, hops).kernel(layout).correlate(noise) ** 2)
            ways.append(ByLinks(links, hops, float(1 / variance)))
    return ways


def probes_of(layout: Layout, ways: list[Way]) -> list[Way]:
    """The ways whose weights tell how near a gap's evidence lies: these, and short ones in time."""
    series = max((way.groups for way in ways if isinstance(way, ByTime)), key=len, default=None)
    step = 0.0 if series is None else _steps(layout, layout.series(series))[0]
    return [*ways, *(ByTime(series or (), k * step) for k in _PROBES if step)]


def _by_time(layout: Layout, groupings: list[tuple[int, ...]], is_dated: bool) -> list[ByTime]:
    ways = []
    if not (step := _steps(layout, layout.finest)[0] or _steps(layout, layout.series([]))[0]):
        return []
    for groups in groupings:
        _, span, has_ties = _steps(layout, layout.series(groups))
        # What outlasts a series is its group's part.
        lengths = [k * step for k in _LENGTHS if k * step <= span or (span and k == _LENGTHS[0])]
        ways += [ByTime(groups, length) for length in [step / 100] * has_ties + lengths]
        for period in _PERIODS if is_dated else ():
            if (phases := round(period / step)) >= _PHASES[0] and span >= _FEWEST_PERIODS * period:
                ways.append(ByTime(groups, _CYCLES * period, period, min(phases, _PHASES[1])))
    return ways


def _steps(layout: Layout, series: Array) -> tuple[float, float, bool]:
    """The typical step in some series, the span of a long one, and whether many times tie."""
    rows = np.flatnonzero((series >= 0) & ~np.isnan(layout.time))
    rows = rows[np.lexsort((layout.time[rows], series[rows]))]
    follows = np.diff(series[rows]) == 0
    steps = np.diff(layout.time[rows])[follows]
    if not steps.any():
        return 0.0, 0.0, False
    spans = np.bincount(series[rows[1:]][follows], steps)
    span = float(np.quantile(spans[spans > 0], 0.9))
    return float(np.median(steps[steps > 0])), span, bool(np.mean(steps == 0) > 0.1)
