"""The questions that span classes or partitions, asked of a fitted network."""

from graphlearn.networks.questions._audit import audit
from graphlearn.networks.questions._candidates import read_candidates
from graphlearn.networks.questions._contributions import contributions
from graphlearn.networks.questions._embedding import MAX_DIMENSIONS, RecordEmbedding
from graphlearn.networks.questions._fitted_network import FittedNetwork
from graphlearn.networks.questions._score import score

__all__ = [
    "MAX_DIMENSIONS",
    "FittedNetwork",
    "RecordEmbedding",
    "audit",
    "contributions",
    "read_candidates",
    "score",
]
