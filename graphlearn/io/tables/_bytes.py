"""A file's bytes: unpacked, within the limits, and as UTF-8 with one kind of line end."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

from graphlearn.core import warn
from graphlearn.io.tables import _limits
from graphlearn.io.tables._options import way

BLOCK_BYTES = 1 << 23

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def extension(path: Path) -> str:
    """The extension that tells the format, which stands before any ``.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_packed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def raw_blocks(path: Path) -> Iterator[bytes]:
    size, unpacked = path.stat().st_size, 0
    try:
        with gzip.open(path) if is_packed(path) else path.open("rb") as file:
            while block := file.read(BLOCK_BYTES):
                unpacked += len(block)
                _limits.check_unpacked(unpacked, size)
                yield block
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"the gzip file is damaged or cut short ({error}).") from error


def whole(path: Path) -> bytes:
    """All the unpacked bytes. They are counted first, so that a refusal costs no memory."""
    size = 0
    for block in raw_blocks(path):
        size += len(block)
        _limits.check_whole(size)
    return b"".join(raw_blocks(path))


def _decodes(path: Path, encoding: str) -> bool:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for block in raw_blocks(path):
            if encoding != "utf-8" or decoder.getstate()[0] or not block.isascii():
                decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeError:
        return False
    return True


def find_encoding(path: Path, given: str | None) -> str:
    """The given encoding, or that of the byte-order mark, or UTF-8, or cp1252 with a notice."""
    head = next(raw_blocks(path), b"")[:4096]
    marked = next((name for mark, name in _MARKS.items() if head.startswith(mark)), None)
    if named := given or marked:
        if _decodes(path, named := codecs.lookup(named).name):
            return named
        raise ValueError(f"it is not {named} text. Name its encoding: {way('encoding', 'NAME')}.")
    if sum(byte < 9 for byte in head) > len(head) / 50 + 2:
        raise ValueError(
            "it is not a text file. A workbook or Parquet file needs its own extension, and "
            f"UTF-16 without a byte-order mark needs {way('encoding', 'utf-16-le')}."
        )
    if _decodes(path, "utf-8"):
        return "utf-8"
    if not _decodes(path, "cp1252"):
        raise ValueError(f"it is not UTF-8 text. Name its encoding: {way('encoding', 'NAME')}.")
    warn(
        f"{path}: it is not UTF-8, so it was read as cp1252 (Western European). "
        f"If letters look wrong, name its encoding: {way('encoding', 'NAME')}."
    )
    return "cp1252"


def _utf8_blocks(path: Path, encoding: str) -> Iterator[bytes]:
    if encoding == "utf-8":
        return raw_blocks(path)
    return (text.encode() for text in codecs.iterdecode(raw_blocks(path), encoding))


def line_blocks(path: Path, encoding: str) -> Iterator[bytes]:
    """Blocks of whole UTF-8 lines, each line ending in a line feed."""
    rest, after_return = b"", False
    for index, block in enumerate(_utf8_blocks(path, encoding)):
        if index == 0:
            block = block.removeprefix(codecs.BOM_UTF8)
        if after_return:
            block = block.removeprefix(b"\n")
        after_return = block.endswith(b"\r")
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if end := block.rfind(b"\n") + 1:
            yield b"".join((rest, memoryview(block)[:end]))
            rest = b""
        rest += block[end:]
        if len(rest) > _limits.MAX_ROW_BYTES:
            limit = _limits.MAX_ROW_BYTES // 10**6
            raise ValueError(f"it has a line longer than the limit of {limit} MB.")
    if rest:
        yield rest + b"\n"


def lines_of(blocks: Iterator[bytes]) -> Iterator[str]:
    for block in blocks:
        yield from map(bytes.decode, io.BytesIO(block))


def whole_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """The lines of a file whose records are all held in memory."""
    _limits.check_whole(sum(map(len, raw_blocks(path))))
    return lines_of(line_blocks(path, find_encoding(path, encoding)))
