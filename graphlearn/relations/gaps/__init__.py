"""Gaps that follow a rule."""
