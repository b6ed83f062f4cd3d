"""Least squares under a ridge penalty, on features or on a kernel matrix."""

from graphlearn.numerics.ridge._dual import (
    DualSolution,
    best_ridges,
    cholesky,
    fit_kernel_ridge,
    sketched,
    solve_dual,
)
from graphlearn.numerics.ridge._kernel_weights import kernel_weights
from graphlearn.numerics.ridge._least_squares import least_squares
from graphlearn.numerics.ridge._members import MemberRidge
from graphlearn.numerics.ridge._primal import RidgePath, Sums, ridge_sums
from graphlearn.numerics.ridge._sparse import fit_sparse_ridge, solve_sparse_ridge

__all__ = [
    "DualSolution",
    "MemberRidge",
    "RidgePath",
    "Sums",
    "best_ridges",
    "cholesky",
    "fit_kernel_ridge",
    "fit_sparse_ridge",
    "kernel_weights",
    "least_squares",
    "ridge_sums",
    "sketched",
    "solve_dual",
    "solve_sparse_ridge",
]
