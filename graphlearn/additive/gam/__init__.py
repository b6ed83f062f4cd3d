"""The generalised additive model that tunes itself."""
