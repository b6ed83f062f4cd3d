"""FASTA, SMILES and SDF files, as tables with an id."""

import io
import re
from dataclasses import replace
from pathlib import Path

from graphlearn.core import warn
from graphlearn.io.tables._bytes import whole_lines
from graphlearn.io.tables._options import Options, advice_to_skip
from graphlearn.io.tables._source import Declared, Source, from_text, in_memory
from graphlearn.io.tables.formats._delimited import open_delimited
from graphlearn.io.tables.formats._layout import column_names

_TEXT = Declared(text=True)
_ATOM = r"\[[^\]]+\]|Br|Cl|[BCNOPSFIbcnops*]"
_SMILES = re.compile(rf"({_ATOM})({_ATOM}|[-=#$:/\\.()%\d~<>])*+")
# What follows a SMILES between bars, such as |&1:1|, is its extension and no part of the id.
_EXTENSION = re.compile(r"(?<=\S) +\|[^|]*\|(?=\s|$)")


def _source(
    path: Path, columns: dict[str, list[str]], lines: list[int], options: Options
) -> Source:
    if not lines:
        raise ValueError("it is empty.")
    cells = from_text({name: cells for name, cells in columns.items() if any(cells)}, lines)
    return in_memory(path, cells.without(options.skip_rows), dict.fromkeys(columns, _TEXT))


def open_fasta(path: Path, options: Options) -> Source:
    """The columns are the id, ``sequence``, and ``description`` if any record has one."""
    titles: list[list[str]] = []
    parts: list[list[str]] = []
    lines = []
    for at, line in enumerate(map(str.strip, whole_lines(path, options.encoding)), 1):
        if line.startswith(">"):
            titles.append([*line[1:].split(maxsplit=1), "", ""])
            parts.append([])
            lines.append(at)
        elif line and not line.startswith(";"):
            if not parts:
                raise ValueError(f"line {at} stands before the first '>', so this is not FASTA.")
            # Lower case only marks repeats; the letters are the same.
            parts[-1].append("".join(line.split()).upper())
    columns = {
        options.id_name: [title[0] for title in titles],
        "sequence": ["".join(part) for part in parts],
        "description": [title[1] for title in titles],
    }
    return _source(path, columns, lines, options)


def open_smiles(path: Path, options: Options) -> Source:
    """The columns are ``smiles`` and the id that follows it, unless a header names them."""
    numbered = enumerate(map(str.strip, whole_lines(path, options.encoding)), 1)
    rows = {
        at: line for at, line in numbered if line and line[0] != "#" and at not in options.skip_rows
    }
    header = next(iter(rows.values()), "")
    names, titled = ["smiles", options.id_name], "smiles" in header.lower()
    if titled:
        if any(mark in header for mark in "\t,;"):
            return open_delimited(path, options)
        names = column_names(str(path), header.split())
        del rows[min(rows)]
    lines = [_EXTENSION.sub("", line, count=1) for line in rows.values()]
    if lines != list(rows.values()):
        warn(f"{path}: the extensions between bars were left off the SMILES.")
    cells = [line.split(maxsplit=len(names) - 1) for line in lines]
    turned = [line.rsplit(maxsplit=1)[::-1] for line in lines]
    if not titled and _count_smiles(cells) < min(len(cells) / 2, _count_smiles(turned)):
        cells = turned
        warn(f"{path}: each line was read as a name and then a SMILES.")
    columns = {name: ["".join(row[at : at + 1]) for row in cells] for at, name in enumerate(names)}
    return _source(path, columns, list(rows), options)


def _count_smiles(rows: list[list[str]]) -> int:
    return sum(_SMILES.fullmatch(row[0]) is not None for row in rows)


def open_sdf(path: Path, options: Options) -> Source:
    """The columns are ``smiles``, the id on each molecule's first line, and its properties."""
    try:
        from rdkit import Chem, rdBase
    except ImportError as error:
        raise ValueError(
            'an SDF file needs RDKit. In the clone of graphlearn, run: pip install ".[chem]"'
        ) from error
    data = io.BytesIO("".join(whole_lines(path, options.encoding)).rstrip().encode() + b"\n")
    with rdBase.BlockLogs():
        numbered = enumerate(Chem.ForwardSDMolSupplier(data), 1)
        molecules = {at: molecule for at, molecule in numbered if at not in options.skip_rows}
    if bad := [at for at, molecule in molecules.items() if molecule is None]:
        raise ValueError(
            f"RDKit cannot read {len(bad)} record(s), of which the first is record {bad[0]}."
            + advice_to_skip("To leave them out", bad, options)
        )
    if not molecules:
        raise ValueError("it holds no molecule.")
    keys = list(dict.fromkeys(key for m in molecules.values() for key in m.GetPropNames()))
    columns = {"smiles": [Chem.MolToSmiles(m) for m in molecules.values()]}
    for key in ["_Name", *keys]:
        columns[f"<{key}>"] = [m.GetProp(key) if m.HasProp(key) else "" for m in molecules.values()]
    title = "id" if options.id_name in keys else options.id_name
    # The file's own properties keep their names if there is a clash.
    *own, smiles, title = column_names(str(path), [*keys, "smiles", title])
    named = dict(zip([smiles, title, *own], columns.values(), strict=True))
    cells = replace(from_text(named, list(molecules)), where="record {}")
    return in_memory(path, cells, {smiles: _TEXT, title: _TEXT})
