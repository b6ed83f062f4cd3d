"""Outputs that appear whole or not at all, never in place of an input, and no more open."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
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


def _granted(source: os.stat_result, group: int) -> int:
    """The permissions that a file of ``group`` may have without being more open than ``source``."""
    if source.st_gid == group:
        return source.st_mode | 0o700
    # Members of one group count as others for the other file.
    shared = source.st_mode & source.st_mode >> 3 & 0o7
    return 0o700 | shared << 3 | shared


def _new_file(draft: Path, target: Path, inputs: list[Path], private: bool) -> IO[bytes]:
    """An empty file that is as open as a new or the replaced one, but no more than any input."""
    # Only making a file shows the group and the mode that its folder and the umask give it.
    probe = draft.with_suffix(".probe")
    probe.touch(0o600 if private else 0o666, exist_ok=False)
    usual = probe.stat()
    probe.unlink()
    mode = usual.st_mode & 0o777
    if target.exists() and not private:
        mode = target.stat().st_mode & _granted(target.stat(), usual.st_gid) & 0o777
    for source in filter(Path.is_file, inputs):
        mode &= _granted(source.stat(), usual.st_gid)
    file = open(draft, "xb", opener=partial(os.open, mode=mode))  # noqa: SIM115
    if mode & ~usual.st_mode:
        draft.chmod(mode)
    return file


@contextmanager
def atomic_write(
    path: PathLike, inputs: Iterable[PathLike] = (), *, private: bool = False
) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of ``path`` only if the block ends without an error.

    Whoever may not read one of ``inputs`` may not read it. If ``private``, only its owner may.
    """
    sources = [Path(name).expanduser() for name in inputs]
    check_output(path, sources)
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():
        # A pipe or a device must be written to, not replaced.
        with target.open("wb") as stream:
            yield stream
        return
    target = target.resolve()
    draft = target.with_name(f".{target.name[:40]}.{uuid.uuid4().hex[:12]}.part")
    try:
        file = _new_file(draft, target, sources, private)
    except OSError as error:
        raise ValueError(f"{path} cannot be written: {error.strerror}.") from error
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
