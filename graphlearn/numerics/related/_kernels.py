"""Kernels between records. None is ever formed: each supplies two products in linear time."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array
from graphlearn.core.compiling import compiled


class RecordKernel(ABC):
    """K = FFᵀ between n records, whose diagonal is about 1. Both products take ``(n, d)``."""

    @abstractmethod
    def times(self, values: Array) -> Array:
        """K · values."""

    @abstractmethod
    def correlate(self, noise: Array) -> Array:
        """F · noise, which has the covariance K if the noise is white."""


@dataclass
class Markov(RecordKernel):
    """exp(−|Δt| / length) between the records of one series, and 0 between series.

    In order of time, uᵢ = aᵢuᵢ₋₁ + √(1 − aᵢ²)·eᵢ. A group is a series of infinite length.

    Attributes
    ----------
    order : (n,)
        The records by series, and within each by time.
    decay : (n,)
        aᵢ, which is 0 where a series starts.
    """

    order: Array
    decay: Array

    @classmethod
    def of(cls, series: Array, time: Array | None = None, length: float = np.inf) -> "Markov":
        """From a code for each record's series. One with the code -1, or no time, stands alone."""
        time = np.zeros(len(series)) if time is None else time
        order = np.lexsort((time, series))
        series, steps = series[order], np.diff(time[order], prepend=np.nan)
        follows = (np.diff(series, prepend=-1) == 0) & (series >= 0) & (steps >= 0)
        decay = np.zeros(len(order))
        decay[follows] = np.exp(-steps[follows] / length)
        return cls(order, decay)

    def times(self, values: Array) -> Array:
        return np.asarray(_both_ways(self.order, self.decay, np.ascontiguousarray(values)))

    def correlate(self, noise: Array) -> Array:
        fresh = np.empty(len(noise))
        fresh[self.order] = np.sqrt(1 - self.decay**2)
        return np.asarray(_forwards(self.order, self.decay, noise * fresh[:, None]))


@compiled
def _forwards(order: Array, decay: Array, values: Array) -> Array:
    """Each row, plus the decayed sum of those before it."""
    sums, carried = np.empty_like(values), np.zeros(values.shape[1])
    for place, row in enumerate(order):
        for d in range(len(carried)):
            carried[d] = decay[place] * carried[d] + values[row, d]
            sums[row, d] = carried[d]
    return sums


@compiled
def _both_ways(order: Array, decay: Array, values: Array) -> Array:
    sums, carried = _forwards(order, decay, values), np.zeros(values.shape[1])
    for place in range(len(order) - 1, -1, -1):
        row = order[place]
        for d in range(len(carried)):
            sums[row, d] += carried[d]
            carried[d] = decay[place] * (carried[d] + values[row, d])
    return sums


@dataclass
class Diffusion(RecordKernel):
    """F = √``scale`` · ``walk`` to the power ``hops``.

    The walk is a graph's adjacency with self-loops, over the root of the degree at each end.
    """

    walk: Any
    hops: int
    scale: float = 1.0

    @classmethod
    def of(cls, links: Any, hops: int, scale: float = 1.0) -> "Diffusion":
        """From a sparse, symmetric adjacency of ones, with none on its diagonal."""
        looped = links + scipy.sparse.eye_array(links.shape[0])
        root = scipy.sparse.diags_array(1 / np.sqrt(looped.sum(axis=1)))
        return cls(scipy.sparse.csr_array(root @ looped @ root), hops, scale)

    def times(self, values: Array) -> Array:
        return self.correlate(self.correlate(values))

    def correlate(self, noise: Array) -> Array:
        for _ in range(self.hops):
            noise = self.walk @ noise
        return np.asarray(noise * np.sqrt(self.scale))
