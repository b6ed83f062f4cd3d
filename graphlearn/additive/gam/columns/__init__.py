"""Records to the solver's inputs: states, their features, and what gaps should hold."""
