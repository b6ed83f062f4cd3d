"""The features of a relation, from those of its classes."""

from collections.abc import Sequence

import numpy as np

from graphlearn.core import Array


def tensor_product(factors: Sequence[Array]) -> Array:
    """Each row's tensor product, flattened with the last factor running fastest."""
    product = factors[0]
    for factor in factors[1:]:
        width = product.shape[1] * factor.shape[1]
        product = np.einsum("ia,ib->iab", product, factor).reshape(len(product), width)
    return product
