"""Random streams that depend on a seed and a purpose, never on what ran before."""

import zlib
from typing import Any

import numpy as np

from graphlearn.core._errors import check_number
from graphlearn.core._types import Array


def as_seed(random_state: Any) -> int:
    """The integer seed for a ``random_state`` argument; ``None`` draws a fresh one."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31 - 1))
    check_number("random_state", random_state, least=0, whole=True, also=[None])
    return int(random_state)


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    """An independent stream for each purpose."""
    return np.random.default_rng([seed, *(zlib.crc32(str(part).encode()) for part in purpose)])


def shuffled_in_runs(n: int, run: int, rng: np.random.Generator) -> Array:
    """A random order that keeps ``run`` neighbours together, which memory serves much faster."""
    order = (rng.permutation(-(-n // run))[:, None] * run + np.arange(run)).ravel()
    return order[order < n]


def subsample(n: int, size: int, rng: np.random.Generator) -> Array:
    """At most ``size`` of the positions below ``n``, in order."""
    return np.arange(n) if n <= size else np.sort(rng.choice(n, size, replace=False))
