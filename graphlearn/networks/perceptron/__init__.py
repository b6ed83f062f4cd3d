"""The max-margin network, learned online."""
