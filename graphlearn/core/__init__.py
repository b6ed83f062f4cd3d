"""Errors, the progress hook, seeds, threads and compilation."""

from graphlearn.core._cached import cached_property
from graphlearn.core._errors import (
    DataWarning,
    check_choice,
    check_number,
    listing,
    nearest,
    warn,
)
from graphlearn.core._progress import progress, track
from graphlearn.core._seeds import as_seed, generator, shuffled_in_runs, subsample
from graphlearn.core._threads import blocks, parallel_map, threaded, threads
from graphlearn.core._types import Array

__all__ = [
    "Array",
    "DataWarning",
    "as_seed",
    "blocks",
    "cached_property",
    "check_choice",
    "check_number",
    "generator",
    "listing",
    "nearest",
    "parallel_map",
    "progress",
    "shuffled_in_runs",
    "subsample",
    "threaded",
    "threads",
    "track",
    "warn",
]
