"""When two objects are the same to an encoder: by what they hold, and by what their file holds."""

import functools
import hashlib
import numbers
import os
import pickle
import stat
from typing import Any

import networkx as nx
import numpy as np
from PIL import Image

from graphlearn.kernels.encoders._images import pixels_of

DIGEST_BYTES = 16
NO_FILE = bytes(DIGEST_BYTES)
# The files whose digests are remembered, so that each is read only once.
_FILES = 2**18


def _digest(label: str, data: Any = b"") -> bytes:
    digest = hashlib.sha256(label.encode("utf-8", "surrogatepass"))
    digest.update(data)
    return digest.digest()[:DIGEST_BYTES]


def key_of(cell: Any) -> bytes | None:
    """A digest that equal objects share, or None for an object whose content cannot be read.

    Model files hold those of strings, paths, bytes, numbers, arrays and images, so they are fixed.
    """
    if isinstance(cell, str | os.PathLike):
        return _digest(f"text {os.fspath(cell)}")
    if isinstance(cell, bytes):
        return _digest("bytes ", cell)
    if isinstance(cell, numbers.Number):
        return _digest(f"number {cell}")
    if isinstance(cell, Image.Image):
        try:
            return _digest("image ", key_of(pixels_of(cell)))
        except (OSError, ValueError):  # It is damaged or closed, which its encoder will say.
            return None
    if isinstance(cell, np.ndarray) and cell.dtype != object:
        return _digest(f"array {cell.dtype} {cell.shape} ", cell.tobytes())
    if isinstance(cell, nx.Graph):
        # A graph also holds the views that were taken of it.
        cell = type(cell), cell.graph, list(cell.nodes(data=True)), list(cell.edges(data=True))
    try:
        return _digest("object ", pickle.dumps(cell))
    except (pickle.PickleError, AttributeError, TypeError, RuntimeError, ValueError):
        return None


def content_of(cell: Any) -> bytes:
    """A digest of the file that a cell names, or `NO_FILE`."""
    if not isinstance(cell, str | os.PathLike):
        return NO_FILE
    try:
        found = os.stat(path := os.path.expanduser(cell))
        if not stat.S_ISREG(found.st_mode):
            return NO_FILE
        return _read(path, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
    except (OSError, ValueError):
        return NO_FILE


@functools.lru_cache(maxsize=_FILES)
def _read(path: str, *version: int) -> bytes:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()[:DIGEST_BYTES]


class Rewritten(str):
    """A path that training had too, but whose file now holds something else."""

    cell: Any

    def __new__(cls, cell: Any) -> "Rewritten":
        path = super().__new__(cls, os.fspath(cell))
        path.cell = cell
        return path
