"""The Gaussian network."""
