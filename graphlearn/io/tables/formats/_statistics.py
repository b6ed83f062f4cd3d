"""The files of SPSS, Stata and SAS. Their codebook, and not their rows, gives a column its type."""

import codecs
import io
import re
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from graphlearn.core import listing, warn
from graphlearn.io.tables import _limits
from graphlearn.io.tables._bytes import whole
from graphlearn.io.tables._options import Options, as_list, match_names, option_name, way
from graphlearn.io.tables._source import Codebook, Declared, Source, in_memory, numbered
from graphlearn.io.tables.cells._text import spell, tidy
from graphlearn.io.tables.formats._clocks import clock_of

# Surveys code "refused" and its like as negative numbers, or as 9, 97, 998 and so on.
_NO_ANSWER = re.compile(r"-.*|9*[89]|9+[67]")


@dataclass(frozen=True)
class Entry:
    """A variable's entry in the codebook."""

    book: Codebook
    name: str

    @property
    def storage(self) -> type[pl.DataType]:
        stored = self.book.about.readstat_variable_types[self.name]
        return pl.String if "str" in stored else pl.Int64 if "int" in stored else pl.Float64

    @property
    def display(self) -> str | None:
        return self.book.about.original_variable_types.get(self.name)

    def codes(self, stored: list[Any]) -> pl.Series:
        """Null for what is declared missing: a range in SPSS, and ``.a`` to ``.z`` in Stata."""
        codes = pl.Series(stored, dtype=self.storage, strict=False)
        if self.book.about.readstat_variable_types[self.name] == "float":
            # Four bytes hold -99.9 as -99.900002, which Stata never shows.
            shown = codes.cast(pl.Float32).cast(pl.String).cast(pl.Float64)
            codes = codes.zip_with(codes == codes.floor(), shown)
        for ends in self.book.about.missing_ranges.get(self.name, ()):
            codes = codes.set((codes >= ends["lo"]) & (codes <= ends["hi"]), None)
        return codes.set(codes == "", None) if self.storage == pl.String else codes.fill_nan(None)

    @property
    def labels(self) -> dict[Any, str]:
        """The label of each valid code that has one. Codes that share a label stay apart."""
        given = self.book.about.variable_value_labels.get(self.name, {})
        codes, texts = self.codes(list(given)), tidy(pl.Series(given.values(), dtype=pl.String))
        valid = [row for row in zip(codes, spell(codes), texts, strict=True) if all(row[1:])]
        uses = Counter(text for _, _, text in valid)
        return {code: text + f" ({n})" * (uses[text] > 1) for code, n, text in valid}

    @property
    def is_category(self) -> bool:
        """Whether the labels name the values, and not just a scale's ends or its non-answers."""
        if self.storage == pl.String:
            return True
        codes = sorted(code for code in self.labels if not _NO_ANSWER.fullmatch(f"{code:g}"))
        measure = self.book.about.variable_measure.get(self.name)
        if measure in ("nominal", "ordinal"):
            return len(codes) > 0
        in_a_run = any(code + 1 in codes[at + 1 : at + 2] for at, code in enumerate(codes))
        return in_a_run or (len(codes) > 2 and measure != "scale")

    def levels(self, codes: pl.Series) -> dict[Any, str]:
        """The text of each code in the codebook or among ``codes``, in the order of the codes."""
        labels, seen = self.labels, codes.drop_nulls().unique()
        taken = set(labels.values())
        bare = {c: n + " (code)" * (n in taken) for c, n in zip(seen, spell(seen), strict=True)}
        return dict(sorted((bare | labels).items()))

    def values(self, as_stored: bool) -> pl.Series:
        codes = self.codes(self.book.columns[self.name])
        if as_stored or (self.storage == pl.String and not self.labels):
            return codes
        if self.storage != pl.String and (clock := clock_of(self.book.kind, self.display)):
            times = clock.times(codes)
            if len(wild := (times.is_null() & codes.is_not_null()).arg_true()):
                raise ValueError(
                    f"column {self.name!r} has the format {self.display}, but row {wild[0] + 1} "
                    f"has {codes[wild[0]]:g}, which is no such time. Declare it missing, or read "
                    f"the stored numbers with " + way("numbers", self.name) + "."
                )
            return times
        if not self.is_category or not (levels := self.levels(codes)):
            return codes
        ordinal = self.book.about.variable_measure.get(self.name) == "ordinal"
        dtype = pl.Enum(levels.values()) if ordinal else pl.String
        return pl.Series(map(levels.get, codes), dtype=dtype)


def _codebook(kind: str, path: Path, encoding: str | None) -> Codebook:
    import pyreadstat

    settings: dict[str, Any] = {"user_missing": True} if kind in ("sav", "dta") else {}
    if encoding and kind != "por":
        settings["encoding"] = codecs.lookup(encoding).name.replace("_", "-")
    read = partial(getattr(pyreadstat, f"read_{kind}"), output_format="dict", **settings)
    try:
        return Codebook(kind, *read(io.BytesIO(whole(path)), disable_datetime_conversion=True))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
            raise ValueError(
                f"some of its text cannot be read as {encoding or 'the encoding that it declares'}"
                f". Name the right one, as in " + way("encoding", "cp1252") + "."
            ) from error
        raise ValueError(f"it is not a readable {kind} file ({error}).") from error


def _open(kind: str, path: Path, options: Options) -> Source:
    book = _codebook(kind, path, options.encoding)
    _limits.check_columns(len(book.columns))
    learned = [name for name, known in (options.known or {}).items() if known.holds == "number"]
    numbers = set(match_names([*as_list(options.numbers), *learned], book.columns).values())
    variables = {name: Entry(book, name) for name in book.columns}
    frame = pl.DataFrame({name: v.values(name in numbers) for name, v in variables.items()})
    labels = {name: v.labels for name, v in variables.items() if name not in numbers}
    numeric = (column for column in frame if column.dtype.is_numeric())
    if coded := [c.name for c in numeric if not labels.get(c.name, {}).keys().isdisjoint(c)]:
        warn(
            f"{path}: {listing(coded)} kept the codes, since the codebook labels only some values. "
            f"If a code stands for no answer, name it with " + option_name("missing") + "."
        )
    declared = {name: Declared(labels=own) for name, own in labels.items()}
    return in_memory(path, numbered(frame).without(options.skip_rows), declared, book)


KINDS = {".sav": "sav", ".zsav": "sav", ".por": "por", ".dta": "dta"}
KINDS |= {".sas7bdat": "sas7bdat", ".xpt": "xport"}
READERS = {suffix: partial(_open, kind) for suffix, kind in KINDS.items()}
