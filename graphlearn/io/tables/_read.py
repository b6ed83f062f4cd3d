"""Reading one file or several as a table."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from graphlearn.core import task
from graphlearn.io._atomic import PathLike
from graphlearn.io.tables._frame import with_units
from graphlearn.io.tables._join import join, stack
from graphlearn.io.tables._nest import nest, nested_files, parents_of
from graphlearn.io.tables._open import (
    TableFile,
    known_columns,
    naming,
    open_source,
    renamed,
    type_source,
)
from graphlearn.io.tables._options import (
    Known,
    Options,
    Spellings,
    as_list,
    find_column,
    option_name,
)
from graphlearn.io.tables._source import Source
from graphlearn.io.tables.cells._text import spell


def open_table(
    paths: PathLike | Sequence[PathLike], options: Options, memory: float = math.inf
) -> TableFile:
    """Open files as one table, which is streamed if it would take more than ``memory`` bytes."""
    names: list[Any] = (
        [paths] if isinstance(paths, bytes) or hasattr(paths, "read") else as_list(paths)
    )
    if not names or not all(isinstance(name, str | os.PathLike) for name in names):
        raise TypeError(f"path must be a file's name or a list of names; got {paths!r:.80}.")
    nested = nested_files(options)
    apart = {path.resolve() for path in nested.values()}
    files = [path for name in names if (path := Path(name).expanduser()).resolve() not in apart]
    sources = [open_source(path, options) for path in files]
    sources[1:] = [_with_named_id(source, sources[0], options.on) for source in sources[1:]]
    asked = {name: _for_children(name, options) for name in nested}
    children = {name: open_source(path, asked[name]) for name, path in nested.items()}
    every = [*sources, *children.values()]
    columns = list(dict.fromkeys([*(name for s in every for name in s.columns), *children]))
    with naming(", ".join(source.name for source in every)):
        known = known_columns(columns, options)
    if not options.on:
        source = sources[0] if len(sources) == 1 else stack(sources)
        return type_source(source, known, options, memory)
    for source in every:
        with naming(source.name):
            if not set(options.on) & set(source.columns):
                find_column(options.on[0], source.columns, option_name("on"))
    for name in options.on:
        find_column(name, columns, option_name("on"))
    tables = [type_source(source, known, options) for source in sources]
    table = join(tables, options.on) if tables else None
    for name, source in children.items():
        child = type_source(source, known_columns(columns, asked[name]), options)
        table = nest(table or parents_of(child, options.on), child, name, options.on)
    assert table is not None
    return table


def _for_children(bag: str, options: Options) -> Options:
    """The options, with what a model knows of a bag's columns in place of its own."""
    return replace(options, known=(options.known or {}).get(bag, Known()).children)


def _with_named_id(source: Source, first: Source, on: Sequence[str]) -> Source:
    """Of several id columns, a file's plain ``id`` stands for the only one that has its values."""
    if len(on) < 2 or "id" not in source.columns or set(on) & set(source.columns):
        return source
    own, frame = spell(next(source.batches()).frame["id"]).implode(), next(first.batches()).frame
    fitting = [name for name in on if name in frame and spell(frame[name]).is_in(own).any()]
    return renamed(source, {"id": fitting[0]}) if len(fitting) == 1 else source


@task("Reading the table")
def read_table(
    path: PathLike | Sequence[PathLike],
    *,
    on: str | Sequence[str] | None = None,
    nest: PathLike | Sequence[PathLike] | Mapping[str, PathLike] = (),
    labels: Sequence[str] = (),
    numbers: Sequence[str] = (),
    missing: Spellings = (),
    keep: Spellings = (),
    decimal: str | None = None,
    date_order: str | None = None,
    last_year: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    skip_rows: Sequence[int] = (),
    sheet: str | int | None = None,
) -> pl.DataFrame:
    """Read a table as people save it, with a type for each column and nulls for its gaps.

    Cells are read as text and typed from the whole column. A choice that you may want to undo
    gives a `DataWarning`; a file that is ambiguous or damaged is refused with the way out.

    Parameters
    ----------
    path : path or list of paths
        A workbook, or a Parquet, JSON Lines, SPSS, Stata, SAS, FASTA, SMILES or SDF file, by its
        extension; anything else is delimited text. Any may be compressed. Several files are
        joined ``on`` an id, or without one are stacked.
    on : str or list of str, optional
        The id columns, which are read as text. If no id repeats, every id of any file gets a row.
        Ids may repeat in the first file; the rows are then its own, and each other file is looked
        up by whichever of these columns it has.
    nest : list of paths, or dict of column to path
        Files of child rows, such as orders beside customers, which ``path`` may list too. Each
        becomes one column of bags, named after the file: for each id, the list of its rows. A
        nested file alone gives a record for each of its ids.
    labels, numbers : list of str
        Columns to keep as text, and columns that must be numbers.
    missing : list of str, or dict of column to str or list
        More cells that mean missing, in every column or in the named ones.
    keep : list of str, or dict of column to str or list
        Cells of text to keep as they are, such as ``"NA"`` for North America.
    decimal : {".", ","}, optional
        The decimal mark, for cells such as ``1,234`` that could have either.
    date_order : {"dmy", "mdy"}, optional
        The order of dates such as ``03/04/2024``.
    last_year : int, optional
        The latest year that two digits may stand for. By default they lie in 1969 or later, and
        are refused if that puts one over ten years ahead.
    separator : str, optional
        The character between cells; by default a tab, ``;``, ``|`` or ``,`` is found.
    encoding : str, optional
        By default that of a byte-order mark, else UTF-8, else cp1252.
    header_row : int, optional
        The header's row, counted from 1; 0 if there is none. By default it is found.
    skip_rows : list of int
        Rows to leave out, such as more header rows or notes, counted from 1 as messages count them.
    sheet : str or int, optional
        A sheet's name, or its position counted from 1. By default, the first with a table.

    Returns
    -------
    polars.DataFrame
        Cells such as ``70 kg`` are numbers. The frame remembers their unit, as do the frames that
        its methods make, ``to_pandas`` included, and a model refuses any other than its own.

    Notes
    -----
    An option finds its column in spite of letter case, spaces and underscores. A column without a
    name becomes ``column_1`` and so on, and a repeated name ``value_2``. The manual's page on
    reading tables has the formats and the spellings.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import graphlearn as gl
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "lab.csv")
    ...     _ = path.write_text("code;dose\\n01234;1,5\\n1234;n/a\\n")
    ...     gl.read_table(path).rows()
    [('01234', 1.5), ('1234', None)]
    """
    given = {name: value for name, value in locals().items() if name != "path"}
    table = open_table(path, Options(**given, values_only=not as_list(on)))
    return with_units(table.read(), table.units)
