"""What the other records of a call say of each record, and the table that carries it."""

from dataclasses import dataclass, fields, replace
from typing import cast

from graphlearn.core import Array
from graphlearn.records import Table


@dataclass
class RelatedEvidence:
    """It is found once for a whole call, and then travels with its rows.

    Attributes
    ----------
    expected : (n, D)
        The features by which records are related, with each gap at its expectation.
    shared : (n, D)
        The part of them that a record shares with others.
    spread : (n, classes)
        How much of a missing class's variance is left, by how many near records hold it.
    """

    expected: Array
    shared: Array
    spread: Array

    def take(self, rows: Array | slice) -> "RelatedEvidence":
        return RelatedEvidence(self.expected[rows], self.shared[rows], self.spread[rows])

    def put(self, rows: Array, other: "RelatedEvidence") -> None:
        """Take some rows from other evidence about the same records."""
        for field in fields(self):
            getattr(self, field.name)[rows] = getattr(other, field.name)[rows]


@dataclass(frozen=True, eq=False)
class RelatedTable(Table):
    """Records with their evidence, so that any part of them can be asked about alone."""

    related: RelatedEvidence | None = None

    @classmethod
    def of(cls, table: Table, related: RelatedEvidence) -> "RelatedTable":
        given = {field.name: getattr(table, field.name) for field in fields(Table) if field.init}
        given["load"] = table.__getitem__
        return cls(**given, related=related)

    def take(self, rows: slice | Array) -> "RelatedTable":
        taken = cast(RelatedTable, super().take(rows))
        return replace(taken, related=self.related and self.related.take(rows))
