"""What lets an evaluation's baselines build sets by the same rule as a network."""

from graphlearn.networks.decoders.sets._best_sets import best_set
from graphlearn.networks.encoding._set_domain import SetDomain

__all__ = ["SetDomain", "best_set"]
