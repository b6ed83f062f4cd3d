"""Each command's work, as the ``run`` of the module of its name.

`_filler` and the modules whose names start with `_fill_` serve ``fill``.
"""
