"""Kernels: how alike two objects of a class are."""

from graphlearn.kernels._base import Kernel
from graphlearn.kernels._check import check_kernel
from graphlearn.kernels._custom import Custom, Embedding
from graphlearn.kernels._graphs import ShortestPath, WeisfeilerLehman
from graphlearn.kernels._labels import Categorical, Ordinal
from graphlearn.kernels._molecules import Molecule
from graphlearn.kernels._numeric import Numeric
from graphlearn.kernels._sets import Jaccard
from graphlearn.kernels._strings import Positional, Spectrum, Subsequence
from graphlearn.kernels._text import Text
from graphlearn.kernels._vectors import RBF, Linear, Polynomial

__all__ = [
    "RBF",
    "Categorical",
    "Custom",
    "Embedding",
    "Jaccard",
    "Kernel",
    "Linear",
    "Molecule",
    "Numeric",
    "Ordinal",
    "Polynomial",
    "Positional",
    "ShortestPath",
    "Spectrum",
    "Subsequence",
    "Text",
    "WeisfeilerLehman",
    "check_kernel",
]
