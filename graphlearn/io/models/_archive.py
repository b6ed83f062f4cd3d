"""The container of a model file: its members, their checksums and their limits."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from graphlearn.core import Array, Remedy
from graphlearn.io._documents import Fault, parse, shown

MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES = 128 * 2**20
MAX_ARRAY_BYTES = 16 * 2**30
# Members are written uncompressed. One that was packed since may unpack to this much, so the
# memory that opening takes is always in proportion to the file.
_FREE_BYTES, _MAX_RATIO = 16 * 2**20, 20
_PIECE = 2**20

DAMAGED = "The file is damaged or was altered; copy or save it again."


def checksum(manifest: Mapping[str, Any]) -> str:
    """Of the manifest's content, however it is laid out."""
    rest = {key: value for key, value in manifest.items() if key != "checksum"}
    text = json.dumps(rest, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def _member(pool: str) -> str:
    return f"arrays/{pool}.npy"


def _dtype(pool: str) -> np.dtype[Any]:
    return np.dtype(pool).newbyteorder("<")


def _header(pool: str, length: int) -> bytes:
    fields = {"descr": _dtype(pool).str, "fortran_order": False, "shape": (length,)}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), fields)
    return buffer.getvalue()


def write_archive(
    file: IO[bytes], manifest: dict[str, Any], pools: Mapping[str, list[Array]]
) -> None:
    """Write each pool's flat arrays end to end, and then the manifest with their checksums."""
    if sum(array.nbytes for arrays in pools.values() for array in arrays) > MAX_ARRAY_BYTES:
        remedy = Remedy("Lower max_rank.", "Leave some columns out with --ignore.")
        raise Fault(f"its arrays pass the limit of {MAX_ARRAY_BYTES >> 30} GB. " + remedy)
    listed = {}
    with zipfile.ZipFile(file, "w") as archive:
        for pool, arrays in sorted(pools.items()):
            length = sum(map(len, arrays))
            digest = hashlib.sha256(header := _header(pool, length))
            large = length * _dtype(pool).itemsize > zipfile.ZIP64_LIMIT // 2
            with archive.open(_entry(_member(pool)), "w", force_zip64=large) as member:
                member.write(header)
                for array in arrays:
                    data = np.ascontiguousarray(array, _dtype(pool)).view(np.uint8).data
                    digest.update(data)
                    member.write(data)
            listed[pool] = {"length": length, "sha256": digest.hexdigest()}
        manifest = manifest | {"pools": listed}
        manifest["checksum"] = checksum(manifest)
        text = json.dumps(manifest, separators=(",", ":"), allow_nan=False)
        if len(text) > MAX_MANIFEST_BYTES:
            raise Fault(f"its manifest passes the limit of {MAX_MANIFEST_BYTES >> 20} MB.")
        archive.writestr(_entry(MANIFEST), text)


def _entry(name: str) -> zipfile.ZipInfo:
    """With no date, so that the same model always gives the same bytes."""
    entry = zipfile.ZipInfo(name)
    entry.create_system, entry.external_attr = 3, 0o644 << 16
    return entry


class _ShortReads(io.BufferedReader):
    """zipfile takes in a whole directory at one read, however many entries it claims."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > 2 * _PIECE:
            raise Fault("it lists far more members than a model file has.")
        return super().read(size)


class Archive:
    """An open model file, whose sizes have been checked before anything is unpacked."""

    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self._zip = archive
        entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
        self._entries = {entry.filename: entry for entry in entries}
        if MANIFEST not in self._entries:
            raise Fault(f"it is a zip without a {MANIFEST}, and so not a model file.")
        if len(self._entries) < len(entries):
            raise Fault(f"it has two members of one name. {DAMAGED}")
        for entry in entries:
            known = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            if not known or entry.flag_bits & 1:
                raise Fault(f"{shown(entry.filename)} is encrypted or oddly packed. {DAMAGED}")
        unpacked = sum(entry.file_size for entry in entries)
        limit = min(_FREE_BYTES + _MAX_RATIO * size, MAX_ARRAY_BYTES + MAX_MANIFEST_BYTES)
        if unpacked > limit:
            raise Fault(
                f"it is too large: it would unpack to {unpacked:,} bytes, and the limit for a "
                f"file of its size is {limit:,}."
            )

    def manifest(self) -> Any:
        if self._entries[MANIFEST].file_size > MAX_MANIFEST_BYTES:
            raise Fault(f"its manifest is too large: the limit is {MAX_MANIFEST_BYTES >> 20} MB.")
        with self._zip.open(MANIFEST) as member:
            data = b"".join(iter(lambda: member.read(_PIECE), b""))
        try:
            return parse(data)
        except Fault as fault:
            raise Fault(f"{MANIFEST}: {fault} {DAMAGED}") from None

    def pools(self, listed: Mapping[str, Any]) -> dict[str, Array]:
        """The flat arrays that the manifest lists, which must be all the other members."""
        for name in sorted(self._entries.keys() ^ {MANIFEST, *map(_member, listed)}):
            what = "has the stray" if name in self._entries else "lacks the"
            raise Fault(f"it {what} member {shown(name)}. {DAMAGED}")
        return {pool: self._pool(pool, int(e["length"]), e["sha256"]) for pool, e in listed.items()}

    def _pool(self, pool: str, length: int, sha256: str) -> Array:
        name, dtype = _member(pool), _dtype(pool)
        altered = Fault(f"{name} is not the array that the manifest describes. {DAMAGED}")
        # The manifest gives the type and the length, so the header is never interpreted.
        header_size = self._entries[name].file_size - length * dtype.itemsize
        if not 10 <= header_size <= 1024:
            raise altered
        data = np.empty(length * dtype.itemsize, dtype=np.uint8)
        with self._zip.open(name) as member:
            digest = hashlib.sha256(member.read(header_size))
            for start in range(0, len(data), _PIECE):
                piece = member.read(min(_PIECE, len(data) - start))
                if len(piece) < min(_PIECE, len(data) - start):
                    raise altered
                digest.update(piece)
                data[start : start + len(piece)] = np.frombuffer(piece, dtype=np.uint8)
        if digest.hexdigest() != sha256:
            raise altered
        return data.view(dtype).astype(pool, copy=False)


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    """The file as an `Archive`; whatever is wrong with the zip becomes a `Fault`."""
    with _ShortReads(io.FileIO(path)) as file:
        if not b"PK\x03\x04".startswith(start := file.read(4)) or not start:
            raise Fault("it is not a model file, which is a zip written by save or by fit.")
        try:
            with zipfile.ZipFile(file) as archive:
                yield Archive(archive, path.stat().st_size)
        except Fault:
            raise
        except (
            zipfile.BadZipFile, zlib.error,
            EOFError, NotImplementedError, OSError, OverflowError, ValueError,
        ) as error:  # fmt: skip
            raise Fault(f"it is cut short or corrupt ({str(error)[:80]}). {DAMAGED}") from None
