"""Sequences."""

from dataclasses import dataclass

from graphlearn.networks.decoders._candidates import CandidateDecoder


@dataclass
class SequenceDecoder(CandidateDecoder):
    """The decoder of ``kind="sequence"``."""
