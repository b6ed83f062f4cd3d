"""A file's bytes: unpacked, within the limits, and as UTF-8 with one kind of line end."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from graphlearn.core import listing, warn
from graphlearn.io.tables import _limits
from graphlearn.io.tables._options import way

T = TypeVar("T")
Lines = Sequence[bytes | memoryview]  # Whole lines, in pieces that need only be copied once.

BLOCK_BYTES = 1 << 23

_UNPACKERS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY&SY": bz2, rb"\xfd7zXZ": lzma}
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile)
_ACCENTED = re.compile(r"[A-Za-z]*+[\x80-\x9f¡-ÿ][A-Za-z\x80-\x9f¡-ÿ]*+")
# Other encodings, read as Western: a word of accents and signs alone, or a sign inside a word.
_GARBLED = re.compile(
    r"^(?![äöüßåæøéÄÖÜÅÆØÉ]+$|(.)\1+$)[^A-Za-z]{3}|[a-zó][¹³¾¿]+[a-zêó]|(\x83.){2}"
)


def extension(path: Path) -> str:
    """The extension that tells the format, which stands before any ``.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", n)]
        if len(names) != 1:
            raise ValueError(f"the zip must hold one file, not [{listing(names, 3)}]. Unpack it.")
        try:
            return archive.open(names[0])
        except RuntimeError as error:
            raise ValueError(f"the zip cannot be opened ({error}). Unpack it.") from error


def _unpacker(path: Path) -> Any:
    with path.open("rb") as file:
        start = file.read(10)
    found = (module.open for magic, module in _UNPACKERS.items() if re.match(magic, start))
    return next(found, _only_member if extension(path) == ".zip" else None)


def is_packed(path: Path) -> bool:
    """Whether the file is compressed, in any of the ways that `unpacked` opens."""
    return _unpacker(path) is not None


@contextmanager
def unpacked(path: Path) -> Iterator[Any]:
    """The file, open to read its bytes whether or not it is compressed."""
    try:
        with unpack(path) if (unpack := _unpacker(path)) else path.open("rb") as file:
            yield file
    except _DAMAGE as error:
        raise ValueError(f"the compressed file is damaged or cut short ({error}).") from error


def raw_blocks(path: Path, small: int = 0) -> Iterator[bytes]:
    """The unpacked bytes, in blocks of which the first few are ``small``."""
    with unpacked(path) as file:
        while block := file.read(BLOCK_BYTES // (8 if (small := small - 1) >= 0 else 1)):
            _limits.check_unpacked(file.tell(), path.stat().st_size)
            yield block


def whole(path: Path) -> bytes:
    """All the unpacked bytes. They are counted first, so that a refusal costs no memory."""
    _limits.check_whole(sum(map(len, raw_blocks(path))))
    return b"".join(raw_blocks(path))


def find_encoding(path: Path, given: str | None) -> str:
    """The encoding, as the first block that is not ASCII shows it."""
    from bs4 import UnicodeDammit

    blocks = raw_blocks(path, small=sys.maxsize)
    sample = next((block for block in blocks if not block.isascii()), b"ASCII")
    # A block may end in the middle of a letter.
    sample += re.split(rb"[^\x80-\xbf]", next(blocks, b"")[:3])[0]
    found = UnicodeDammit(sample, user_encodings=["utf-8", "windows-1252", "latin-1"])
    name = codecs.lookup(found.detector.sniffed_encoding or given or str(found.original_encoding))
    if not given and not name.name.startswith("utf"):
        words = set(_ACCENTED.findall(sample.decode("latin-1")))
        garbled = sorted(filter(_GARBLED.search, words), key=lambda word: (len(word), word))
        if len(garbled) > len(words) / 4:
            raise ValueError(
                f"it is neither UTF-8 nor Western European text, in which it would read "
                f"{garbled[-1][:30]!r}. Name its encoding, as in "
                + way("encoding", "cp1251")
                + " for Cyrillic, cp1250 for Central European or cp932 for Japanese."
            )
        warn(
            f"{path}: it is not UTF-8, so it was read as {name.name} (Western European). "
            f"If letters look wrong, name its encoding: " + way("encoding", "NAME") + "."
        )
    return name.name.removesuffix("-sig")


def line_blocks(path: Path, encoding: str, small: int = 0) -> Iterator[Lines]:
    """Blocks of whole UTF-8 lines, each line ending in a line feed."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    rest, mark = b"", codecs.BOM_UTF8
    for block in chain(raw_blocks(path, small), [b""]):
        if encoding != "utf-8" or not block.isascii() or b"\r" in block or any(decoder.getstate()):
            try:
                block = decoder.decode(block, final=not block).encode().removeprefix(mark)
            except UnicodeError as error:
                advice = way("encoding", "NAME")
                raise ValueError(f"it is not {encoding} text. Name it: " + advice + ".") from error
        if end := block.rfind(b"\n") + 1:
            yield rest, memoryview(block)[:end]
        rest, mark = (b"" if end else rest) + block[end:], b""
        if len(rest) > _limits.MAX_ROW_BYTES:
            limit = _limits.MAX_ROW_BYTES // 10**6
            raise ValueError(f"it has a line longer than the limit of {limit} MB.")
    if rest:
        yield rest, b"\n"


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """Makes the next item while the caller works on one, if polars may use several threads."""
    if pl.thread_pool_size() == 1:
        yield from items
        return
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def lines_of(blocks: Iterator[Lines]) -> Iterator[str]:
    for block in blocks:
        yield from map(bytes.decode, io.BytesIO(b"".join(block)))


def whole_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """The lines of a file whose records are all held in memory."""
    _limits.check_whole(sum(map(len, raw_blocks(path))))
    return lines_of(line_blocks(path, find_encoding(path, encoding)))
