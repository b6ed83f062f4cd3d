"""Kernels that read a cell as letters, tokens or words. Start at `_letters`."""
