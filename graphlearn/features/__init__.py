"""Any kernel to finite, centred features, and their tensor products."""

from graphlearn.features._bags import BagSummary
from graphlearn.features._completion import VectorCompletion
from graphlearn.features._encoder import (
    Encoder,
    blaming,
    check_max_rank,
    fit_encoder,
    warn_of_empty,
)
from graphlearn.features._hashing import (
    Hashed,
    has_sparse_features,
    hashing_encoder,
    is_hashed,
    sparse_features,
)
from graphlearn.features._held_out_cells import HeldOutCells
from graphlearn.features._maps import FeatureMap, fit_feature_map
from graphlearn.features._nystrom import Nystrom, fit_nystrom, gram_block
from graphlearn.features._side_by_side import SideBySide
from graphlearn.features._tensors import tensor_product

__all__ = [
    "BagSummary",
    "Encoder",
    "FeatureMap",
    "Hashed",
    "HeldOutCells",
    "Nystrom",
    "SideBySide",
    "VectorCompletion",
    "blaming",
    "check_max_rank",
    "fit_encoder",
    "fit_feature_map",
    "fit_nystrom",
    "gram_block",
    "has_sparse_features",
    "hashing_encoder",
    "is_hashed",
    "sparse_features",
    "tensor_product",
    "warn_of_empty",
]
