"""Rows that belong together: subjects, declared groups and stretches of time."""
