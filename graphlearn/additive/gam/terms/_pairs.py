"""Declared hyperedges whose two members repeat."""

from graphlearn.additive._components import Term
from graphlearn.additive.gam.terms._draft import Draft
from graphlearn.records import Table
from graphlearn.relations import ObjectClass


def repeating_pairs(terms: list[Term], leaves: list[ObjectClass], table: Table) -> list[int]:
    """The declared terms that `add_pair` fits, which the search then leaves alone."""
    return []


def add_pair(draft: Draft, term: int) -> None:
    """Fit one of them."""
