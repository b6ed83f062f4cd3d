"""Hyperedges in the Gaussian network: products of features, as further blocks.

For each member of a hyperedge, the leading products of the other members' features form a block
that is observed when they all are. A linear relation to that block is an interaction.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, stored
from graphlearn.networks.encoding import FeatureBatch, Members, Schema, observers

_WIDTH = 128


@stored("products")
@dataclass
class ProductBlock:
    """The leading products of some classes' features, standardised.

    Attributes
    ----------
    members : tuple of int
    picks : (products, members)
        For each product, the columns of a batch's features that it multiplies.
    mean : (products,)
    scale : float
    """

    members: Members
    picks: Array
    mean: Array
    scale: float

    @classmethod
    def fit(cls, schema: Schema, sample: FeatureBatch, members: Members) -> "ProductBlock":
        picks, variances = np.zeros((1, 0), dtype=int), np.ones(1)
        for member in members:
            joint = np.outer(variances, schema.encoders[member].map.variances)
            kept = np.argsort(-joint.ravel(), kind="stable")[:_WIDTH]
            old, new = np.unravel_index(kept, joint.shape)
            picks, variances = (
                np.column_stack([picks[old], schema.bounds[member] + new]),
                joint[old, new],
            )
        products, held = cls(members, picks, np.zeros(len(picks)), 1.0)(sample)
        scale = float(np.sqrt(products[held].var(axis=0).sum()))
        return cls(members, picks, products[held].mean(axis=0), max(scale, 1e-6))

    def __call__(self, batch: FeatureBatch) -> tuple[Array, Array]:
        (held,) = observers(batch.observed, [self.members])
        products = (batch.features[:, self.picks].prod(axis=2) - self.mean) / self.scale
        return products * held[:, None], held


def extended(batch: FeatureBatch, products: list[ProductBlock]) -> tuple[Array, Array]:
    """A batch's features and mask, with the product blocks after the classes."""
    if not products:
        return batch.features, batch.observed
    features, held = zip(*(product(batch) for product in products), strict=True)
    return np.hstack([batch.features, *features]), np.column_stack([batch.observed, *held])
