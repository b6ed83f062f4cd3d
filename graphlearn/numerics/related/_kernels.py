"""Kernels between records. None is ever formed: each supplies two products in linear time."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array, cached_property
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
    series : (n,)
        A code for each record. One that stands alone has its own.
    position : (n,)
        Its time, in lengths.
    order : (n,)
        The records by series, and within each by time.
    """

    series: Array
    position: Array
    order: Array

    @classmethod
    def of(cls, series: Array, time: Array | None = None, length: float = np.inf) -> "Markov":
        """A record stands alone if its code is -1, or if it lacks a time that matters."""
        time = np.zeros(len(series)) if time is None else time
        is_alone = (series < 0) | (np.isnan(time) & (length < np.inf))
        series = np.where(is_alone, -1 - np.arange(len(series)), series)
        return cls(series, np.nan_to_num(time / length), np.lexsort((time, series)))

    def between(self, first: Array, second: Array) -> Array:
        """The entries of K for some pairs of records."""
        apart = np.abs(self.position[first] - self.position[second])
        return np.asarray(np.exp(-apart) * (self.series[first] == self.series[second]))

    @cached_property
    def previous(self) -> Array:
        """For each record, the one before it in its series, or -1."""
        previous, (earlier, later) = np.full(len(self.order), -1), (self.order[:-1], self.order[1:])
        previous[later] = np.where(self.series[earlier] == self.series[later], earlier, -1)
        return previous

    @cached_property
    def decay(self) -> Array:
        """aᵢ, in ``order``. It is 0 where a series starts."""
        return np.append(0.0, self.between(self.order[:-1], self.order[1:]))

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
