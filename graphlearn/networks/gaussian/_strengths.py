"""How strong each relation of a Gaussian network is."""

import numpy as np

from graphlearn.core import Array
from graphlearn.networks.encoding._schema import FeatureBatch, Members
from graphlearn.networks.gaussian._hyperedges import ProductBlock
from graphlearn.solvers.gaussian import BlockGaussian


def strengths(
    gaussian: BlockGaussian,
    linked: Array,
    products: list[ProductBlock],
    relations: list[Members],
    sample: FeatureBatch,
) -> Array:
    """Conditional mutual information; for a hyperedge, the mean over its members of that
    between the member and the others' product."""
    block_of = {p.members: len(linked) - len(products) + index for index, p in enumerate(products)}

    def strength(members: Members) -> float:
        pairs = [(members[0], members[1])]
        if len(members) > 2:
            rests = [(m, tuple(other for other in members if other != m)) for m in members]
            pairs = [(m, block_of[rest]) for m, rest in rests if rest in block_of]
        links = [gaussian.information(a, b) for a, b in pairs if linked[a, b]]
        return float(np.mean(links)) if links else 0.0

    return np.array([strength(members) for members in relations])
