"""Sequences as rows of codes: the likeliest few, and the tokens that others suggest for gaps."""

from graphlearn.solvers.sequences._beam import best_paths
from graphlearn.solvers.sequences._choice import fit_choice, log_shares
from graphlearn.solvers.sequences._copying import Copying

__all__ = ["Copying", "best_paths", "fit_choice", "log_shares"]
