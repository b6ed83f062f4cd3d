"""Tables in files.

A reader in `formats/` gives a `Source` of cells as they were typed. `_open` surveys it once, so
that `cells/` can turn any batch into values. `_read` joins or stacks several files, and `writing/`
goes back to a file.
"""

from graphlearn.io.tables._open import Batch, TableFile
from graphlearn.io.tables._options import (
    Known,
    Options,
    find_column,
    match_names,
    with_settings,
)
from graphlearn.io.tables._read import open_table, read_table
from graphlearn.io.tables.cells._numbers import LIMIT
from graphlearn.io.tables.cells._readings import Reading
from graphlearn.io.tables.cells._styles import spell_like
from graphlearn.io.tables.cells._text import spell, tidy
from graphlearn.io.tables.writing._carry import Carrier
from graphlearn.io.tables.writing._copy import Copy, check_copy_output, is_always_copied
from graphlearn.io.tables.writing._fills import FilledBatches, Fills, as_series, patched, unnamed
from graphlearn.io.tables.writing._write import check_table_output, write_table

__all__ = [
    "LIMIT",
    "Batch",
    "Carrier",
    "Copy",
    "FilledBatches",
    "Fills",
    "Known",
    "Options",
    "Reading",
    "TableFile",
    "as_series",
    "check_copy_output",
    "check_table_output",
    "find_column",
    "is_always_copied",
    "match_names",
    "open_table",
    "patched",
    "read_table",
    "spell",
    "spell_like",
    "tidy",
    "unnamed",
    "with_settings",
    "write_table",
]
