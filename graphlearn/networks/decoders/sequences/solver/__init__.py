"""Sequences as rows of codes: the likeliest few, and what other sequences say of them."""

from graphlearn.networks.decoders.sequences.solver._beam import best_paths
from graphlearn.networks.decoders.sequences.solver._choice import fit_choice
from graphlearn.networks.decoders.sequences.solver._copying import Copying
from graphlearn.networks.decoders.sequences.solver._grams import (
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
from graphlearn.networks.decoders.sequences.solver._transducer import Transducer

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
    "trimmed",
]
