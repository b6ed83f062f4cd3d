"""Sets, built from the probability of each member. Start at `_decoder`."""
