"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a path that cannot take a file, or that is one of ``inputs`` under any name."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise ValueError(f"{path} is a folder. Give the name of a file to write.")
    if not target.parent.is_dir():
        raise ValueError(f"{path} cannot be written: there is no folder {target.parent}.")
    for source in (Path(name).expanduser() for name in inputs):
        if source.resolve() == target.resolve() or (
            source.exists() and target.exists() and target.samefile(source)
        ):
            raise ValueError(f"{path} is also an input, and would be replaced. Give another name.")


@contextmanager
def atomic_write(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of ``path`` only if the block ends without an error."""
    check_output(path, inputs)
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():
        # A pipe or a device must be written to, not replaced.
        with target.open("wb") as stream:
            yield stream
        return
    target = target.resolve()
    draft = target.with_name(f".{target.name[:40]}.{uuid.uuid4().hex[:12]}.part")
    try:
        file = draft.open("xb")
    except OSError as error:
        raise ValueError(f"{path} cannot be written: {error.strerror}.") from error
    try:
        with file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
