"""The deep term: what a kernel and boosted trees find that the smooth terms do not."""

from graphlearn.additive.gam.terms.deep._term import add_deep

__all__ = ["add_deep"]
