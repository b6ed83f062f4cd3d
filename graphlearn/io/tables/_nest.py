"""A file of child rows as one column of bags, beside the table of their parents."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from graphlearn.core import Remedy, as_flag, listing, warn
from graphlearn.io.tables._join import ids_of, spelled, with_one_spelling
from graphlearn.io.tables._open import Batch, TableFile
from graphlearn.io.tables._options import Options, as_list, match_names, option_name
from graphlearn.io.tables._source import numbered
from graphlearn.io.tables.cells._readings import Reading
from graphlearn.io.tables.cells._text import spell
from graphlearn.records import FRACTION, quantity_of


def nested_files(options: Options) -> dict[str, Path]:
    """The file of each column of bags, which is named after it unless ``nest`` gives a name."""
    given: Any = options.nest
    entries = list(given.items()) if isinstance(given, Mapping) else map(_entry, as_list(given))
    files: dict[str, Path] = {}
    for name, path in entries:
        if name in files:
            raise ValueError(f"two files would be nested as {name!r}. " + _rename(path))
        files[name] = Path(path).expanduser()
    if files and not options.on:
        raise ValueError(
            option_name("nest")
            + " needs the id column that the files share, as "
            + option_name("on")
            + "."
        )
    # A model's only bag may well come in a file of another name, such as new_orders.csv.
    wanted = [name for name, known in (options.known or {}).items() if known.holds == "bags"]
    found = match_names(wanted, files)
    spare = [name for name in files if name not in found.values()]
    if len(spare) == 1 and len(absent := [name for name in wanted if name not in found]) == 1:
        found[absent[0]] = spare[0]
    names = {own: name for name, own in found.items()}
    return {names.get(own, own): path for own, path in files.items()}


def _entry(entry: Any) -> tuple[str, Any]:
    if not isinstance(entry, str | os.PathLike):
        raise TypeError(f"nest must list the names of files; got {entry!r:.80}.")
    name, equals, path = os.fspath(entry).partition("=")
    if equals and not Path(entry).exists():
        return name, path
    stem = Path(Path(entry).stem)
    return stem.stem if Path(entry).suffix in (".gz", ".bz2", ".xz", ".zip") else stem.name, entry


def _rename(path: Any) -> str:
    way = Remedy(f"nest={{'NAME': {str(path)!r}}}", as_flag("nest", f"NAME={path}"))
    return "Give the column another name with " + way + "."


def parents_of(child: TableFile, on: Sequence[str]) -> TableFile:
    """The table of a file's distinct ids, for child rows that come without their parents."""
    names = [name for name in on if name in child.columns]
    ids = pl.DataFrame([child.read()[name] for name in names]).drop_nulls()
    batches = [Batch(ids := ids.unique(maintain_order=True), numbered(ids))]
    readings = {name: child.readings[name] for name in names}
    gaps = dict.fromkeys(names, 0)
    return TableFile(
        child.name, ids.height, gaps, readings, batches.__iter__, 1, True, child.separators
    )


def nest(parent: TableFile, child: TableFile, name: str, on: Sequence[str]) -> TableFile:
    """The parent with a column of its child rows: empty if it has none, and null without an id."""
    if name in parent.columns:
        raise ValueError(f"{parent.name} has a column {name!r} already. " + _rename(child.name))
    if not (keys := [key for key in on if key in parent.columns and key in child.columns]):
        raise ValueError(
            f"{child.name} shares none of the id columns {listing(on)} with the table."
        )
    parts = [Batch.concat(list(table.batches())) for table in (parent, child)]
    for key in keys:
        with_one_spelling([parent, child], parts, key)
    wanted, own = (ids_of(part.values, keys) for part in parts)
    _warn_of_strays(child, own, wanted)
    # Only typed columns are of use. A file of nothing but ids still tells how many rows there are.
    used = [column for column in child.gaps if column not in keys] or keys
    if objects := [column for column in used if parts[1].values[column].dtype == pl.Object]:
        raise ValueError(
            f"{child.name}: column {objects[0]!r} holds objects, which cannot be nested."
        )
    rows = pl.DataFrame([_with_unit(parts[1].values[c], child.units.get(c, "")) for c in used])
    grouped = pl.DataFrame([own, rows.to_struct("rows")]).group_by("id").agg("rows")
    bags = wanted.to_frame().join(grouped, on="id", how="left", maintain_order="left")["rows"]
    empty = pl.Series([[]], dtype=bags.dtype).gather(np.zeros(len(bags), dtype=int))
    bags = empty.zip_with(bags.is_null() & wanted.is_not_null(), bags).alias(name)
    values, cells = parts[0].values, parts[0].cells
    batches = [Batch(values.hstack([bags]), replace(cells, frame=cells.frame.hstack([bags])))]
    return replace(
        parent,
        name=parent.name if parent.name == child.name else f"{parent.name} + {child.name}",
        gaps=parent.gaps | {name: bags.null_count()},
        readings=parent.readings | {name: Reading()},
        batches=batches.__iter__,
        n_batches=1,
        in_memory=True,
        layout=None,
        bags=(*parent.bags, name),
    )


def _with_unit(values: pl.Series, unit: str) -> pl.Series:
    """A measure as text such as ``70 kg``: inside a bag, only so can a model check its unit."""
    if unit == FRACTION or not any(map(str.isalpha, unit)) or not quantity_of(f"1 {unit}"):
        return values
    return (spell(values.alias("")) + f" {unit}").alias(values.name)


def _warn_of_strays(child: TableFile, own: pl.Series, wanted: pl.Series) -> None:
    if own.has_nulls():
        count = f"{own.null_count():,} of its {len(own):,}"
        warn(f"{child.name}: {count} rows have no id, and were left out.")
    if len(strays := own.filter(~own.is_in(wanted.drop_nulls().implode()))):
        warn(
            f"{child.name}: {len(strays):,} of its {len(own):,} rows have an id that no record has "
            f"({listing(spelled(strays))}), and were left out."
        )
