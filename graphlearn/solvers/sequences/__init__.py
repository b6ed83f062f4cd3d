"""Sequences as rows of codes: the likeliest few, and what other sequences say of them."""

from graphlearn.numerics import log_shares
from graphlearn.solvers.sequences._beam import best_paths
from graphlearn.solvers.sequences._choice import fit_choice
from graphlearn.solvers.sequences._copying import Copying
from graphlearn.solvers.sequences._grams import (
    END,
    FIRST,
    GAP,
    NOTHING,
    OTHER,
    found_in,
    gram_counts,
    gram_keys,
    trimmed,
)
from graphlearn.solvers.sequences._transducer import Transducer

__all__ = [
    "END",
    "FIRST",
    "GAP",
    "NOTHING",
    "OTHER",
    "Copying",
    "Transducer",
    "best_paths",
    "fit_choice",
    "found_in",
    "gram_counts",
    "gram_keys",
    "log_shares",
    "trimmed",
]
