"""Multiple imputation by chained equations: each variable is drawn given all the others."""

from graphlearn.imputation.chain._chain import Chain
from graphlearn.imputation.chain._shared import SharedParts
from graphlearn.imputation.chain._variables import Variable

__all__ = ["Chain", "SharedParts", "Variable"]
