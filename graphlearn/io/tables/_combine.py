"""Several files as one table, one below the other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from graphlearn.core import listing
from graphlearn.io.tables._open import naming
from graphlearn.io.tables._options import way
from graphlearn.io.tables._source import POINT_OR_THOUSANDS, Cells, Source
from graphlearn.io.tables.cells._text import spell
from graphlearn.records import same_unit


def _as_text(column: pl.Series) -> pl.Series:
    text = spell(column.alias(""))
    if column.dtype.is_float() or column.dtype.is_decimal():
        text = text.str.replace(POINT_OR_THOUSANDS, "${0}0")
    return text.alias(column.name)


def stack(sources: Sequence[Source]) -> Source:
    """Files with the same columns, one below the other, to be typed as one."""
    first = sources[0]
    for source in sources[1:]:
        if differing := set(first.columns) ^ set(source.columns):
            shared = [name for name in first.columns if name in source.columns]
            raise ValueError(
                f"{first.name} and {source.name} have different columns "
                f"({listing(sorted(differing), 4)}). To join them, name their id column: "
                f"{way('on', shared[0] if shared else 'ID')}."
            )
    schemas = [next(source.batches()).frame.schema for source in sources]
    mixed = {name for name in first.columns if len({schema[name] for schema in schemas}) > 1}

    def batches() -> Iterator[Cells]:
        for source in sources:
            with naming(source.name):
                for cells in source.batches():
                    columns = [cells.frame[name] for name in first.columns]
                    frame = pl.DataFrame([_as_text(c) if c.name in mixed else c for c in columns])
                    yield Cells(frame, cells.lines, f"{cells.where} of {source.name}")

    units = {name: unit for source in sources for name, unit in source.units.items() if unit}
    for source in sources:
        for name, unit in source.units.items():
            if unit and not same_unit(unit, units[name]):
                raise ValueError(
                    f"{source.name}: column {name!r} is in {unit!r}, but in {units[name]!r} in "
                    "another file. Convert them to one unit."
                )
    coded = set(first.columns).intersection(*(source.declared for source in sources))
    separators = {source.separator for source in sources}
    return replace(
        first,
        name=f"{first.name} and {len(sources) - 1} more",
        batches=batches,
        separator=";" if ";" in separators else first.separator,
        text=[name for name in first.text if name not in mixed],
        dialect=None,
        sheet=None,
        codebook=None,
        declared={name: d for name, d in first.declared.items() if name in coded},
        durations=[name for source in sources for name in source.durations],
        semicolons=separators == {";"},
        escaped=any(source.escaped for source in sources),
        units=units,
    )
