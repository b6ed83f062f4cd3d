"""The command line: parse, call, print.

`_main` and `_flags` declare the commands and import nothing heavy, so that ``--help`` is instant.
The work is in `commands`, and `planning` makes the estimator that they fit. They all share `_data`
and `_model` to read files and models, and `_terminal` to speak to the user.
"""

from graphlearn.cli._main import main

__all__ = ["main"]
