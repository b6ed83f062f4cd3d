"""A fitted network: its model and sample, and the decoder of each class."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from graphlearn.core import Remedy, stored
from graphlearn.networks.beliefs import SampledModel, Target
from graphlearn.networks.decoders import DECODERS, Decoder
from graphlearn.networks.questions._embedding import RecordEmbedding
from graphlearn.networks.questions._folds import SampleFolds


@stored(
    "network",
    classes="schema",
    caches=("decoders", "folds", "embedding", "learned_constraints"),
)
@dataclass
class FittedNetwork(SampledModel):
    """A `SampledModel`, with all that its methods have fitted on first use.

    Attributes
    ----------
    decoders : list of Decoder
        One for each class, chosen by its kind.
    folds : SampleFolds or None
        Kept from the first audit.
    embedding : RecordEmbedding or None
        Kept from the first ``embed``.
    learned_constraints : Constraints or None
        Kept from the first fill or draw.
    """

    decoders: list[Decoder] = field(default_factory=list)
    folds: SampleFolds | None = None
    embedding: RecordEmbedding | None = None
    learned_constraints: Any = None

    def __post_init__(self) -> None:
        kinds = (encoder.source.kind for encoder in self.schema.encoders)
        self.decoders = self.decoders or [DECODERS[kind]() for kind in kinds]

    def targets(self) -> list[tuple[Decoder, Target]]:
        """Every class, with its decoder."""
        return [(decoder, Target(self, index)) for index, decoder in enumerate(self.decoders)]

    def target(self, name: Hashable) -> tuple[Decoder, Target]:
        """The class that a question is about, with its decoder."""
        index = self.schema.index(name)
        if self.schema.encoders[index].source.survival:
            raise ValueError(
                f"class {name!r} is a follow-up time that may be cut short, which a network does "
                "not predict. "
                + Remedy("Use graphlearn.AdditiveSurvival.", "Fit with --target and --event.")
            )
        return self.decoders[index], Target(self, index)
