"""Single cells: gaps, times, units, and numbers that are written as text."""
