"""What the batch and online solvers of the max-margin problem share as estimators."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from graphlearn.core import Array, check_choice, check_number, threaded
from graphlearn.networks._base import Network
from graphlearn.networks.beliefs import each_block
from graphlearn.networks.margin._model import VotingModel
from graphlearn.records import rowwise
from graphlearn.relations import ObjectClass

# Added to each variance before whitening, with the variances summing to 1.
WHITENING_RIDGE = 0.003
# The most features of a hyperedge whose operator is written out.
HYPEREDGE_WIDTH = 2**14


def whitening(variances: Array) -> Array:
    """Factors that nearly equalise uncorrelated features, and make the mean of ‖φ‖² one."""
    if not len(variances):
        return variances
    factors = 1 / np.sqrt(variances + WHITENING_RIDGE * variances.sum())
    return factors / np.sqrt(variances @ factors**2)


class MaxMarginNetwork(Network):
    C_edge: Any
    C_record: Any
    nugget: Any
    D: Any
    scale_features: bool
    _star_above = 50

    def _check_parameters(self) -> None:
        for name in ("C_edge", "C_record", "D"):
            check_number(name, getattr(self, name), above=0, also=["auto"])
        check_number("nugget", self.nugget, least=0, also=["auto"])
        check_choice("scale_features", self.scale_features, [True, False])

    def _constants(self, n: int, relations: int) -> tuple[float, float, float]:
        """C_R, C_I and ε for ``n`` records."""
        given = (self.C_edge, self.C_record, self.nugget)
        usual = (0.5 / max(relations, 1), 1 / n, 0.1 * n)
        edge, record, nugget = (
            u if g == "auto" else float(g) for g, u in zip(given, usual, strict=True)
        )
        return edge, record, nugget

    @property
    def _vote_cap(self) -> float:
        return 0.0 if self.D == "auto" else float(self.D)

    def _ranks(self, sources: list[ObjectClass]) -> list[int | None]:
        if self.max_rank != "auto":
            return [self.max_rank] * len(sources)
        return [512 if source.kind == "label" else 64 for source in sources]

    @rowwise
    @threaded
    def edge_scores(self, X: Any) -> dict[tuple[Hashable, ...], Array]:
        """For each relation, Ψ_e of each record: how well its objects go together.

        It is NaN for a record that lacks one of the relation's classes.
        """
        fitted = self._fitted
        schema, model = fitted.schema, fitted.model
        assert isinstance(model, VotingModel)
        scores = each_block(
            schema.blocks(schema.table(X)), lambda block: model.edge_scores(schema.encode(block))
        )
        return dict(zip(self.relations_, np.ascontiguousarray(scores.T), strict=True))
