"""Nodes that relate records, and not classes: a group, a time, or links."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from graphlearn.core import Remedy, listing, stored

# The kind of class that each one's values are as well. Links are no class.
RELATING = {"group": "label", "time": "number", "links": None}


@stored("relating-node")
@dataclass(frozen=True)
class Relating:
    """A node of one of the kinds in ``RELATING``.

    Attributes
    ----------
    name : hashable
    kind : str
    column : hashable
    key : hashable
        For links, the column whose values they hold.
    separator : str or None
        For links that come as text.
    inferred : bool
        Whether it was found and not declared. A prediction then does without it.
    """

    name: Hashable
    kind: str
    column: Hashable
    key: Hashable = None
    separator: str | None = None
    inferred: bool = False

    @classmethod
    def of(
        cls, name: Hashable, columns: tuple[Hashable, ...], data: Mapping[str, Any]
    ) -> "Relating":
        """From a node's attributes."""
        kind, key = data["kind"], data.get("key")
        if len(columns) > 1:
            raise ValueError(
                f"{name!r} is of kind {kind!r}, which takes one column; got {listing(columns)}. "
                + ("Give each its own node." if kind != "time" else "Join them into one.")
            )
        if kind != "links":
            return cls(name, kind, columns[0], inferred=bool(data.get("inferred")))
        if key is None or not isinstance(key, Hashable) or key == columns[0]:
            raise ValueError(
                f"the links {name!r} need a key: the other column, whose values they hold. "
                + Remedy(
                    f"Declare graph.add_node({name!r}, kind='links', key=...).",
                    f"Name it, as in --links {name}=COLUMN.",
                )
            )
        return cls(name, kind, columns[0], key, data.get("separator"))

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return (self.column, self.key) if self.kind == "links" else (self.column,)

    @property
    def attributes(self) -> dict[str, Any]:
        """Those of a node that declares it."""
        optional = {"key": self.key, "separator": self.separator, "inferred": self.inferred or None}
        given = {name: value for name, value in optional.items() if value is not None}
        return {"columns": self.column, "kind": self.kind, **given}


def check_one_time(nodes: Iterable[Relating]) -> None:
    if len(times := [node.name for node in nodes if node.kind == "time"]) > 1:
        raise ValueError(
            f"{listing(times)} are each declared as the time, and records have only one. Keep the "
            "one that orders them; the others can be plain columns."
        )


def check_only_groups(nodes: Iterable[Relating], estimator: str) -> None:
    """Refuse a time or links, for an estimator that takes a group only to deal its folds."""
    for node in nodes:
        if node.kind != "group" and not node.inferred:
            raise ValueError(
                f"{node.name!r} is of kind {node.kind!r}, by which {estimator} cannot relate "
                "records. "
                + Remedy(
                    "Use GaussianNetwork, or leave that kind out.",
                    f"Use --method gaussian, or leave --{node.kind} out.",
                )
            )
