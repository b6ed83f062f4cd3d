"""Benchmarks: ``python -m benchmarks DATA [NAME ...]``."""
