"""The terms of the model beyond those of single columns."""
