"""A belief to an answer: one file for each kind of target."""
