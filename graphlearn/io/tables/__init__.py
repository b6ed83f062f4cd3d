"""Tables in files.

A format gives cells as they were typed (`_source`); one pass surveys each column (`_survey`);
the surveys decide its reading (`_typing`); and the readings turn any batch into values.

- Opening: `_read`, `_open`, `_options`, `_limits`, `_bytes`, `_combine`, `_join`.
- Formats: `_formats` picks among `_delimited` (with `_separators`), `_workbook`, `_parquet`,
  `_json`, `_sequences` and `_statistics`; `_layout` finds the table among titles and notes.
- Typing: `_survey`, `_tally`, `_typing`, `_readings`, `_numbers`, `_dates`, `_text`, `_objects`.
- Writing: `_write`, `_output`, `_carry`, `_stored`, `_styles`, `_fills`.
- Copying a file with only its gaps changed: `_copy`, `_copy_text`, `_copy_workbook`.
"""

from graphlearn.io.tables._carry import Carrier
from graphlearn.io.tables._copy import Copy, check_copy_output
from graphlearn.io.tables._fills import FilledBatches, Fills, as_series, patched, unnamed
from graphlearn.io.tables._numbers import LIMIT
from graphlearn.io.tables._open import Batch, TableFile
from graphlearn.io.tables._options import (
    Known,
    Options,
    by_column,
    find_column,
    match_names,
    with_settings,
)
from graphlearn.io.tables._read import open_table, read_table
from graphlearn.io.tables._readings import NumberReading
from graphlearn.io.tables._source import Dialect, Sheet
from graphlearn.io.tables._styles import spell_like
from graphlearn.io.tables._text import spell, tidy
from graphlearn.io.tables._write import check_table_output, stores_types, write_table

__all__ = [
    "LIMIT",
    "Batch",
    "Carrier",
    "Copy",
    "Dialect",
    "FilledBatches",
    "Fills",
    "Known",
    "NumberReading",
    "Options",
    "Sheet",
    "TableFile",
    "as_series",
    "by_column",
    "check_copy_output",
    "check_table_output",
    "find_column",
    "match_names",
    "open_table",
    "patched",
    "read_table",
    "spell",
    "spell_like",
    "stores_types",
    "tidy",
    "unnamed",
    "with_settings",
    "write_table",
]
