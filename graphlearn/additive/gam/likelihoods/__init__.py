"""A target as the solver sees it: its outputs, its loss and its starting scores."""
