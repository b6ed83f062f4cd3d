"""Where a table's bytes go: a file, gzipped or not, or standard output."""

import errno
import gzip
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from graphlearn.io._atomic import PathLike, atomic_write

_ACTS_ON_TERMINAL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


class _Stream:
    """Writes every byte or raises, and shows a terminal the codes that it would obey."""

    def __init__(self, file: IO[bytes], terminal: bool) -> None:
        self._file, self._terminal = file, terminal

    def isatty(self) -> bool:
        return self._terminal

    def write(self, data: bytes) -> None:
        if self._terminal:
            text = data.decode(errors="backslashreplace")
            data = _ACTS_ON_TERMINAL.sub(lambda found: repr(found[0])[1:-1], text).encode()
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) or 0 :]


@contextmanager
def output_file(path: PathLike | None, inputs: Iterable[PathLike]) -> Iterator[IO[bytes]]:
    """A binary file for ``path``, or for standard output. A failed write says which it was."""
    try:
        if path is None:
            sys.stdout.flush()
            # What a failed write left in the buffer would fail again as Python exits.
            raw = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
            yield cast(IO[bytes], _Stream(raw, sys.stdout.isatty()))
            return
        with atomic_write(path, inputs) as file:
            if Path(path).suffix.lower() == ".gz":
                with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
                    yield cast(IO[bytes], packed)
            else:
                yield cast(IO[bytes], _Stream(file, True)) if file.isatty() else file
    except OSError as error:
        # An error without a number, such as a lost cluster, is not the file system's.
        if error.errno in (None, errno.EPIPE):
            raise
        name = "standard output" if path is None else path
        raise OSError(f"{name} could not be written in full: {error.strerror}.") from error
