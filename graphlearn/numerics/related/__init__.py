"""One Gaussian over the features of many records, which kernels between the records relate."""

from graphlearn.numerics.related._fit import fit_coregionalisation
from graphlearn.numerics.related._kernels import Diffusion, Markov, RecordKernel
from graphlearn.numerics.related._score_test import dependence
from graphlearn.numerics.related._solver import Coregionalisation, JointGaussian

__all__ = [
    "Coregionalisation",
    "Diffusion",
    "JointGaussian",
    "Markov",
    "RecordKernel",
    "dependence",
    "fit_coregionalisation",
]
