"""The flags that shape a fit, beyond its target and its method."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import networkx as nx
import numpy as np

from graphlearn.cli._data import column_of
from graphlearn.cli.planning._related import Related
from graphlearn.core import Array
from graphlearn.io.tables import Batch, find_column, with_settings
from graphlearn.kernels import Pretrained

_DIRECTIONS = {"up": 1, "down": -1, "1": 1, "+1": 1, "-1": -1}


@dataclass(frozen=True)
class Study:
    """The flags as typed. ``survival`` is a time and an event that a network is to draw by."""

    related: Related = field(default_factory=Related)
    pretrained: Sequence[str] = ()
    weights: str | None = None
    event: str | None = None
    survival: str | None = None
    loss: str | None = None
    monotone: Sequence[str] = ()

    @classmethod
    def take(cls, flags: dict[str, Any]) -> "Study":
        """Remove those that a command has from its ``flags``."""
        own = {each.name: flags.pop(each.name) for each in fields(cls) if each.name in flags}
        return cls(Related.take(flags), **own)

    @property
    def declaring_flag(self) -> str:
        """One that was given of those that declare a network's nodes, if any was."""
        given = (name for name in ("pretrained", "survival") if getattr(self, name))
        return next((f"--{name}" for name in given), self.related.flag)

    @property
    def apart(self) -> list[str]:
        """The columns that describe the rows, and are not learned from."""
        event = self.event and (self.event.rpartition("=")[0] or self.event)
        return [name for name in (self.weights, event) if name is not None]

    def matched(self, columns: Sequence[str]) -> "Study":
        """With those columns' names as the file spells them."""
        found: dict[str, Any] = {}
        if self.weights is not None:
            found["weights"] = find_column(self.weights, columns, "--weights")
        if self.event is not None:
            ((column, codes),) = with_settings([self.event], columns, "--event").items()
            found["event"] = f"{column}={codes}"
        return replace(self, **found)

    def encoders(self, columns: Sequence[str]) -> dict[str, Pretrained]:
        models = with_settings(self.pretrained, columns, "--pretrained")
        for name in (name for name, model in models.items() if not model):
            raise ValueError(
                "--pretrained takes a column and an encoder's name or folder, as in --pretrained "
                f"{shlex.quote(name + '=facebook/dinov2-small')} for images, or "
                "sentence-transformers/all-MiniLM-L6-v2 for texts."
            )
        return {name: Pretrained(model) for name, model in models.items()}

    def settle(self, estimator: Any, graph: nx.Graph) -> None:
        """Give the estimator its loss and its monotone columns."""
        directions = {}
        for name, word in with_settings(self.monotone, list(map(str, graph)), "--monotone").items():
            if word.lower() not in _DIRECTIONS:
                raise ValueError(
                    f"--monotone takes up or down, as in --monotone {shlex.quote(name + '=up')}."
                )
            directions[name] = _DIRECTIONS[word.lower()]
        suited = {"loss": "a number (see --numbers)", "monotone": "a number or two levels"}
        for flag, value in {"loss": self.loss, "monotone": directions}.items():
            if value and flag not in estimator.get_params(deep=False):
                raise ValueError(
                    f"--{flag} is for --method additive, with a --target that is {suited[flag]}."
                )
            estimator.set_params(**{flag: value} if value else {})

    def read_weights(self, batch: Batch) -> Array | None:
        if self.weights is None:
            return None
        column = column_of(batch, self.weights)
        valid = (
            column.values >= 0
            if column.dtype in ("int", "float")
            else np.zeros(len(column), dtype=bool)
        )
        if not valid.all():
            remedy = "Give every row a weight, and 0 to one that should not count."
            raise column.complaint(~valid, "must hold weights of 0 or more", remedy)
        return column.values
