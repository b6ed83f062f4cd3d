"""A belief to an answer. `_base` is the protocol, and `_kinds` picks a class's decoder.

- Labels: `_labels`.
- Numbers and vectors: `_values`, with `_regression` and `_coordinates`.
- Sets and sequences: the folders of those names.
- Any other object: `_candidates`, among the `_distinct` ones of training or the user's own.
  `_ranker` blends the model's score of each with `_direct` and `_reverse`.
- Shared by several: `_stack` and `_top_k`.
"""

from graphlearn.networks.decoders._base import Decoder, Guess
from graphlearn.networks.decoders._candidates import CandidateDecoder
from graphlearn.networks.decoders._kinds import DECODERS, check_question, is_built
from graphlearn.networks.decoders._labels import UNSEEN_MISFIT
from graphlearn.networks.decoders._regression import winsorised
from graphlearn.networks.decoders._top_k import Ranking
from graphlearn.networks.decoders.sequences._decoder import SequenceDecoder
from graphlearn.networks.decoders.sets._best_sets import best_set, best_sets

__all__ = [
    "DECODERS",
    "UNSEEN_MISFIT",
    "CandidateDecoder",
    "Decoder",
    "Guess",
    "Ranking",
    "SequenceDecoder",
    "best_set",
    "best_sets",
    "check_question",
    "is_built",
    "winsorised",
]
