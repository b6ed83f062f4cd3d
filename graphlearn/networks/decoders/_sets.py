"""Sets."""

from dataclasses import dataclass

from graphlearn.networks.decoders._candidates import CandidateDecoder


@dataclass
class SetDecoder(CandidateDecoder):
    """The decoder of ``kind="set"``."""
