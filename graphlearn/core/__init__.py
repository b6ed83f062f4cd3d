"""Errors, the progress hook, seeds, folds, threads, compilation, and what files may store."""

from graphlearn.core._cached import cached_property
from graphlearn.core._errors import (
    DataWarning,
    Remedy,
    as_flag,
    check_choice,
    check_number,
    for_command,
    listing,
    message_of,
    nearest,
    warn,
)
from graphlearn.core._folds import deal
from graphlearn.core._progress import progress, pulse, task, track
from graphlearn.core._seeds import as_seed, generator, shuffled_in_runs, subsample
from graphlearn.core._stored import CACHE_PARTS, PARTS, Part, cached, named, stored
from graphlearn.core._threads import blocks, imported, parallel_map, threaded, threads, waited
from graphlearn.core._types import Array

__all__ = [
    "CACHE_PARTS",
    "PARTS",
    "Array",
    "DataWarning",
    "Part",
    "Remedy",
    "as_flag",
    "as_seed",
    "blocks",
    "cached",
    "cached_property",
    "check_choice",
    "check_number",
    "deal",
    "for_command",
    "generator",
    "imported",
    "listing",
    "message_of",
    "named",
    "nearest",
    "parallel_map",
    "progress",
    "pulse",
    "shuffled_in_runs",
    "stored",
    "subsample",
    "task",
    "threaded",
    "threads",
    "track",
    "waited",
    "warn",
]
