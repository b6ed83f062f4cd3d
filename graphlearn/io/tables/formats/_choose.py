"""Which reader a file needs."""

import re
from collections.abc import Callable
from pathlib import Path

from graphlearn.io.tables._bytes import extension, unpacked
from graphlearn.io.tables._options import Options, advice
from graphlearn.io.tables._source import Source
from graphlearn.io.tables.formats._delimited import open_delimited
from graphlearn.io.tables.formats._json import open_json
from graphlearn.io.tables.formats._parquet import open_parquet
from graphlearn.io.tables.formats._sequences import open_fasta, open_sdf, open_smiles
from graphlearn.io.tables.formats._statistics import READERS
from graphlearn.io.tables.formats._workbook import open_workbook

Reader = Callable[[Path, Options], Source]

_READERS: dict[str, Reader] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], open_workbook),
    **dict.fromkeys([".parquet", ".pq"], open_parquet),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], open_json),
    **dict.fromkeys([".fasta", ".fa", ".faa", ".fna", ".fas"], open_fasta),
    **dict.fromkeys([".smi", ".smiles"], open_smiles),
    **dict.fromkeys([".sdf", ".sd"], open_sdf),
    **READERS,
}
# Text that would otherwise pass for a column of junk.
_REFUSED = {".arff": "CSV", ".fastq": "FASTA", ".fq": "FASTA", ".pdf": "CSV", ".tar": "CSV"}


def reader_for(path: Path, options: Options) -> Reader:
    if not path.exists():
        raise ValueError("there is no such file.")
    if not path.is_file():
        raise ValueError("it is a folder or a pipe. Give the name of a file.")
    with unpacked(path) as file:
        start, name = file.read(4096), file.name if extension(path) == ".zip" else path.name
    if not start:
        raise ValueError("it is empty.")
    suffix = extension(Path(re.sub(r"(?i)\.(bz2|xz)$", "", name)))
    if suffix in _REFUSED:
        raise ValueError(f"{suffix} files are not read. Convert it to {_REFUSED[suffix]}.")
    # Many programs export delimited text under the name .xls.
    misnamed = suffix == ".xls" and not re.match(rb"\xd0\xcf|PK|.{0,3}<", start, re.DOTALL)
    if suffix in _READERS and not misnamed:
        return _READERS[suffix]
    marked = start.startswith((b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff"))
    if not (marked or options.encoding) and sum(byte < 9 for byte in start) > len(start) / 50 + 2:
        if wide := re.match(rb"([^\0]\0){3}|(\0[^\0]){3}", start):
            if_so = advice("If so", "encoding", "utf-16-le" if wide[1] else "utf-16-be")
            raise ValueError("it is not a text file, unless it is UTF-16." + if_so)
        raise ValueError(
            f"it is not a text file, and the extension {suffix!r} names no other format that is "
            "read. Give it its own extension, or save it as CSV or Parquet."
        )
    return open_delimited
