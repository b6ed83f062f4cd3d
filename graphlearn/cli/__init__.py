"""The command line: parse, call, print.

`_commands` declares the commands and imports nothing heavy, so that ``--help`` is instant. Each
command's work is the ``run`` of the module of its name. The others serve them:

- From flags and files to an estimator: `_data`, `_columns`, `_lookalikes`, `_study`, `_plan`.
- Asking a fitted model: `_model`, `_explain`, `_filler`, `_fill_rules`.
- Speaking to the user: `_terminal`, `_advice`.
"""

from graphlearn.cli._commands import main

__all__ = ["main"]
