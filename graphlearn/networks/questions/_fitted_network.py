"""A fitted network: its model and sample, and the decoder of each class."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphlearn.core import Remedy, stored
from graphlearn.networks.beliefs import SampledModel, Target
from graphlearn.networks.decoders import DECODERS, Decoder
from graphlearn.networks.encoding import RelatedTable
from graphlearn.networks.questions._embedding import RecordEmbedding
from graphlearn.networks.questions._folds import SampleFolds
from graphlearn.networks.related import Layout, RelatedModel, RelatedRecords, Relator
from graphlearn.records import Table


@stored(
    "network",
    classes="schema",
    caches=("decoders", "folds", "embedding", "learned_constraints", "propensities"),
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
    propensities : dict
        By class, kept from the first fill that needed each.
    related : RelatedRecords or None
        How the records are related, if they are.
    """

    decoders: list[Decoder] = field(default_factory=list)
    folds: SampleFolds | None = None
    embedding: RecordEmbedding | None = None
    learned_constraints: Any = None
    propensities: dict[int, Any] = field(default_factory=dict)
    related: RelatedRecords | None = None

    def __post_init__(self) -> None:
        kinds = (encoder.source.kind for encoder in self.schema.encoders)
        self.decoders = self.decoders or [DECODERS[kind]() for kind in kinds]

    @property
    def relator(self) -> Relator:
        related = self.related
        assert related is not None
        return self.cache.get("relator", lambda: Relator(self.schema, related, self.seed))

    @property
    def together(self) -> "FittedNetwork":
        """The network that answers for related records. It has its own sample and decoders."""

        def make() -> FittedNetwork:
            model, related = RelatedModel(self.model, self.relator), self.relator.related
            known = self.seed, self.declared, related.decoders
            network = FittedNetwork(self.schema, model, related.sample, *known)
            related.decoders = network.decoders
            return network

        return self.cache.get("together", make)

    def layout(self, table: Table, *, inferred: bool) -> Layout | None:
        """That of a call's records; None if they do not inform each other."""
        nodes = [node for node in self.schema.relating if inferred or not node.inferred]
        if not nodes or len(table) < 2:
            return None
        layout = Layout.read(self.schema, table, inferred=inferred)
        return layout if self.related is not None and self.related.relates(layout) else None

    def among(
        self, table: Table, target: int | None = None, *, inferred: bool = False
    ) -> tuple["FittedNetwork", Table]:
        """The network that answers for a call's records, and them with any evidence of each other.

        A record's own cell of the ``target`` is no evidence for it.
        """
        if isinstance(table, RelatedTable):
            return self.together, table
        if (layout := self.layout(table, inferred=inferred)) is None:
            return self, table
        classes = len(self.decoders)
        hidden = np.zeros(classes, bool) if target is None else ~self.schema.apart_from(target)
        evidence = self.relator.evidence(self.schema.read(table), layout, hidden)
        return self.together, RelatedTable.of(table, evidence)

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
