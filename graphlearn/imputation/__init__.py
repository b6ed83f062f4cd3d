"""Multiple imputation: the chained equations that draw the gaps, and the pooling of analyses."""

from graphlearn.imputation._pool import pool

__all__ = ["pool"]
