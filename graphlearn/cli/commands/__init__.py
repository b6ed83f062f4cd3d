"""Each command's work, as the ``run`` of the module of its name.

`_filler` and `_fill_rules` serve ``fill``.
"""
