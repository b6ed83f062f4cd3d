"""Optimisation problems, one a folder: arrays in, arrays out. Import each from its folder."""
