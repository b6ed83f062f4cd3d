"""What lets an evaluation's baselines build sets by the same rule as a network."""

from graphlearn.networks.decoders import best_set
from graphlearn.networks.encoding import SetDomain

__all__ = ["SetDomain", "best_set"]
