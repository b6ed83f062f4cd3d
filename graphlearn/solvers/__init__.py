"""Optimisation problems, one a file: arrays in, arrays out. Import each from its module."""
