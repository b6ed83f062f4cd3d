"""The deep term."""

from graphlearn.additive.gam.terms._draft import Draft


def add_deep(draft: Draft, *, forced: bool) -> None:
    """Add the term if it is ``forced``, or if held-out rows show that it pays."""
