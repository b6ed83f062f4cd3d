"""Images that a table names by their paths, and a folder of images as a table."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from graphlearn.cli._data import open_files
from graphlearn.io.tables import Batch, Options, TableFile, unnamed, write_table
from graphlearn.kernels import Pretrained
from graphlearn.kernels.protocol import are_images
from graphlearn.relations import Node, ObjectClass


@dataclass(frozen=True)
class ImagePaths:
    """A ``column`` of paths, which start at one of the tables' ``folders`` or else at this one."""

    column: str
    folders: tuple[str, ...]

    def __call__(self, batch: Batch) -> pl.Series:
        """As absolute paths, by which a model tells its training images from others."""
        cells = unnamed(batch.values[self.column])
        found = {
            cell: self._located(cell) for cell in cells.drop_nulls().unique(maintain_order=True)
        }
        return cells.replace(found)

    def _located(self, cell: str) -> str:
        beside, here = ([_under(folder, cell) for folder in s] for s in (self.folders, ["."]))
        if len(found := dict.fromkeys(filter(os.path.isfile, beside))) > 1:
            raise ValueError(
                f"column {self.column!r} has {cell!r}, which could be {' or '.join(found)}. Give "
                "one table at a time, or write the paths in full."
            )
        return next(filter(os.path.isfile, [*found, *here]), [*beside, *here][0])

    def as_typed(self, paths: pl.Series) -> pl.Series:
        """Absolute paths as the table would write them."""
        start = os.path.join([*self.folders, os.getcwd()][0], "")
        return paths.str.strip_prefix(start) if paths.dtype == pl.String else paths


def _under(folder: str, cell: str) -> str:
    return os.path.abspath(os.path.join(folder, os.path.expanduser(cell)))


def encoded_columns(classes: Iterable[Node | ObjectClass]) -> list[str]:
    return [str(each.columns[0]) for each in classes if isinstance(each.kernel, Pretrained)]


def image_paths(
    table: TableFile, files: Sequence[str], classes: Iterable[Node | ObjectClass]
) -> dict[str, ImagePaths]:
    """Of the columns that go to a pretrained encoder, those that name images."""
    tables = [name for name in map(os.path.expanduser, files) if not os.path.isdir(name)]
    folders = tuple(dict.fromkeys(os.path.dirname(os.path.abspath(name)) for name in tables))
    return {
        name: ImagePaths(name, folders)
        for name in encoded_columns(classes)
        if name in table.columns and _names_images(table, name)
    }


def _names_images(table: TableFile, name: str) -> bool:
    held = (unnamed(batch.values[name]).drop_nulls().to_list() for batch in table.batches())
    return are_images(next(filter(None, held), []))


def open_folder(folder: str, columns: Sequence[str], options: Options) -> TableFile:
    """A table of the images in and below a folder, for a model that encodes these ``columns``."""
    if len(columns) != 1:
        raise ValueError(
            f"{folder}: it is a folder, which serves only a model with one --pretrained column. "
            "Give the name of a table."
        )
    inside = (path for path in Path(folder).rglob("*") if not path.name.startswith("."))
    if not (paths := sorted(str(path) for path in inside if are_images([str(path)]))):
        raise ValueError(f"{folder}: it holds no image, such as a .jpg or a .png file.")
    with tempfile.TemporaryDirectory() as scratch:
        write_table([pl.DataFrame({columns[0]: paths})], listed := Path(scratch, "images.parquet"))
        return replace(open_files([str(listed)], options), name=folder)
