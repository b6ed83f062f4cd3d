"""Ridge regression on the whole kernels of texts, molecules and other objects.

A class's *whole kernel* is the kernel itself, as opposed to its leading principal components.
"""

from graphlearn.learners.objects._dual import kernel_shares
from graphlearn.learners.objects._primal import FEWEST_LANDMARKS, row_entries
from graphlearn.learners.objects._ridge import DUAL_ROWS, MOST_ENTRIES, ObjectRidge
from graphlearn.learners.objects._terms import TermSum, is_truncated, whole_kernel

__all__ = [
    "DUAL_ROWS",
    "FEWEST_LANDMARKS",
    "MOST_ENTRIES",
    "ObjectRidge",
    "TermSum",
    "is_truncated",
    "kernel_shares",
    "row_entries",
    "whole_kernel",
]
