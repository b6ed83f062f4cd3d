"""Point fills: better than linear, within their bounds, and consistent within a record."""
