"""The files of SPSS, Stata and SAS, through pyreadstat."""

import io
from functools import partial
from pathlib import Path

import polars as pl

from graphlearn.core import listing, warn
from graphlearn.io.tables import _limits
from graphlearn.io.tables._bytes import whole
from graphlearn.io.tables._options import Options
from graphlearn.io.tables._source import Cells, Source, in_memory, line_numbers


def _open(kind: str, path: Path, options: Options) -> Source:
    """Codes that the file declares missing are gaps, and labels stand in for the other codes."""
    import pyreadstat

    read = getattr(pyreadstat, f"read_{kind}")
    try:
        frame, about = read(
            io.BytesIO(whole(path)), output_format="polars", encoding=options.encoding
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(f"it is not a readable {kind} file ({error}).") from error
    _limits.check_columns(frame.width)
    columns, coded = frame.to_dict(), []
    for name, labels in about.variable_value_labels.items():
        codes = set(columns[name].drop_nulls())
        if codes <= set(labels) and len({labels[code] for code in codes}) == len(codes):
            columns[name] = pl.Series(map(labels.get, columns[name]), dtype=pl.String)
        elif codes & set(labels):
            coded.append(name)
    if coded:
        warn(
            f"{path}: {listing(coded)} kept the codes, since not every value has a label of its "
            "own. If a code stands for no answer, name it with --missing."
        )
    cells = Cells(pl.DataFrame(columns), line_numbers(1, frame.height), "row {}")
    text = [column.name for column in cells.frame if column.dtype == pl.String]
    return in_memory(str(path), cells.without(options.skip_rows), text)


_KINDS = {".sav": "sav", ".zsav": "sav", ".dta": "dta", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
READERS = {suffix: partial(_open, kind) for suffix, kind in _KINDS.items()}
