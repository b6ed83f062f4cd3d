"""Kernel ridge regression with a Laplace kernel, in a metric that is learned from the target."""

from graphlearn.learners.laplace._kernel import KernelPoints
from graphlearn.learners.laplace._ridge import Laplace, LaplaceRidge

__all__ = ["KernelPoints", "Laplace", "LaplaceRidge"]
