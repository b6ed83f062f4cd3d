"""Least squares under a ridge penalty, on features or on a kernel matrix."""

from graphlearn.solvers.ridge._dual import KernelRidge, fit_kernel_ridge
from graphlearn.solvers.ridge._least_squares import least_squares
from graphlearn.solvers.ridge._primal import RidgePath, Sums, ridge_sums

__all__ = ["KernelRidge", "RidgePath", "Sums", "fit_kernel_ridge", "least_squares", "ridge_sums"]
