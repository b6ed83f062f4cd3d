"""The command line: parse, call, print.

`_commands` declares the commands and imports nothing heavy, so that ``--help`` is instant. Each
command's work is the ``run`` of the module of its name.
"""

from graphlearn.cli._commands import main

__all__ = ["main"]
