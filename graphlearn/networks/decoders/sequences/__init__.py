"""Sequences, built token by token. Start at `_decoder`."""
