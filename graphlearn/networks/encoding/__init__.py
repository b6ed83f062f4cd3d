"""Records to features: the fitted classes of a network."""
