"""Each command's work, as the ``run`` of the module of its name.

A module such as `_fill_rules` or `_filler` serves the command that its name starts with.
"""
