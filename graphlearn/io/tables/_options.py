"""What the user may settle about a file, and how a message names the way to settle it."""

import codecs
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from graphlearn.core import Remedy, as_flag, check_choice, check_number, nearest

Spellings: TypeAlias = str | Sequence[Any] | Mapping[str, Any]


@dataclass(frozen=True)
class Known:
    """What a column is taken for: ``"number"``, ``"date"``, ``"text"`` or ``"any"``.

    A set or a sequence holds ``"tokens"``: lists if the cells are arrays, and otherwise text.
    A column of ``"bags"`` may say in ``children`` what their columns are taken for.
    """

    holds: str = "any"
    levels: tuple[str, ...] = ()
    durations: bool = False  # Whether text such as 04:00:00 is a length of time.
    # As `TableFile.units` gave it, "" for plain numbers, or None if unknown. Another is refused.
    unit: str | None = None
    missing: frozenset[str] = frozenset()  # The cells that these two options list for it.
    keep: frozenset[str] = frozenset()
    children: Mapping[str, "Known"] | None = None


@dataclass(frozen=True)
class Options:
    """The arguments of `read_table`, and some for the command line.

    With ``known``, only those columns are typed, and under those names; the rest stay as they
    were typed. ``empty_rows`` keeps the rows of bare separators, so that answers line up.
    The columns in ``ignore`` are not typed either, unless files are joined ``on`` them. If
    ``lenient``, a column that would be refused stays text, with a notice. ``sets``, ``sequences``
    and ``gap`` are those flags as typed.
    """

    on: Sequence[str] = ()
    sheet: str | int | None = None
    header_row: int | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    last_year: int | None = None
    missing: Spellings = ()
    keep: Spellings = ()
    labels: Sequence[str] = ()
    numbers: Sequence[str] = ()
    known: Mapping[str, Known] | None = field(default=None, repr=False)
    empty_rows: bool = False
    ignore: Sequence[str] = ()
    lenient: bool = False
    skip_rows: Sequence[int] = ()
    sets: Sequence[str] = ()
    sequences: Sequence[str] = ()
    gap: Sequence[str] = ()
    nest: Any = ()  # Paths, ``NAME=PATH`` as a flag takes it, or a dict of names to paths.
    values_only: bool = False  # Whether nothing will ask how a number was typed.

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal, [None, ".", ","])
        check_choice("date_order", self.date_order, [None, "dmy", "mdy"])
        check_number("last_year", self.last_year, least=1000, whole=True, also=[None])
        check_number("header_row", self.header_row, least=0, whole=True, also=[None])
        object.__setattr__(self, "on", tuple(dict.fromkeys(as_list(self.on))))
        object.__setattr__(self, "skip_rows", tuple(as_list(self.skip_rows)))
        for row in self.skip_rows:
            check_number("each of skip_rows", row, least=1, whole=True)
        mark = self.separator
        if mark is not None and (len(str(mark).encode()) != 1 or mark in '"\r\n'):
            raise ValueError(f"separator must be one ASCII character, such as ';'; got {mark!r}.")
        if self.encoding is not None:
            try:
                codecs.lookup(self.encoding)
                "".encode(self.encoding)
            except LookupError:
                raise ValueError(
                    f"encoding must name a text encoding, such as 'cp1250'; got {self.encoding!r}."
                ) from None

    @property
    def id_name(self) -> str:
        """What the ids of a file without a header, such as FASTA, are called."""
        return self.on[0] if len(self.on) == 1 else "id"


def way(argument: str, value: Any, column: str | None = None) -> Remedy:
    """An option with its value: an argument of `read_table`, or a command's flag."""
    typed = str(value) if column is None else f"{column}={value}"
    given = value if column is None else {column: value}
    if argument == "skip_rows":
        typed = ",".join(map(str, value))
    if argument in ("labels", "numbers", "nest"):
        given = [value]
    return Remedy(f"{argument}={given!r}", as_flag(argument.replace("_", "-"), typed))


def option_name(argument: str) -> Remedy:
    """An option without a value."""
    return Remedy(argument, f"--{argument.replace('_', '-')}")


def advice(case: str, argument: str, value: Any, column: str | None = None) -> Remedy:
    """A sentence to follow a message: the option to use in some ``case``."""
    return f" {case}, use " + way(argument, value, column) + "."


def advice_to_skip(case: str, rows: Iterable[int], options: Options) -> Remedy:
    """To leave out ``rows``, and those that are left out already."""
    return advice(case, "skip_rows", sorted({*rows, *options.skip_rows}))


def _loose(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def match_names(wanted: Iterable[str], columns: Collection[str]) -> dict[str, str]:
    """The column for each wanted name: itself, or the only one that differs in case or spacing."""
    names, present = dict.fromkeys(wanted), set(columns)
    found = {name: name for name in names if name in present}
    if len(found) < len(names):
        spare: dict[str, list[str]] = {}
        for column in columns:
            if column not in names:
                spare.setdefault(_loose(column), []).append(column)
        for name in names:
            if name not in found and len(spare.get(_loose(name), [])) == 1:
                found[name] = spare.pop(_loose(name))[0]
    return found


def find_column(name: Any, columns: Collection[str], option: str) -> str:
    """The column that an option names."""
    found = match_names([str(name)], columns)
    if not found:
        raise ValueError(
            f"there is no column {name!r} for " + option + f". {nearest(name, columns)}"
        )
    return found[str(name)]


def as_list(given: Any) -> list[Any]:
    """One value or several, as a list."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _split(entry: str, columns: Collection[str]) -> tuple[str, str] | None:
    """``name=text`` in two, though both may hold "=", as in ``dose=<=3``."""
    cuts = [(entry[: at.start()], entry[at.end() :]) for at in re.finditer("=", entry)]
    named = (cut for cut in cuts if match_names(cut[:1], columns))
    return next(named, cuts[0] if re.match(r"\w[\w ]*=", entry) else None)


def with_settings(entries: Sequence[str], columns: Collection[str], option: str) -> dict[str, str]:
    """For flags such as ``genres=|``, each column with the text after its ``=``, if any."""
    cuts = ((not match_names([e], columns) and _split(e, columns)) or (e, "") for e in entries)
    return {find_column(name, columns, option): setting for name, setting in cuts}


def by_column(given: Spellings, columns: Collection[str], option: str) -> dict[str, set[str]]:
    """The cells that ``missing`` or ``keep`` lists for each column."""
    cells: dict[str, set[str]] = {column: set() for column in columns}
    if isinstance(given, Mapping):
        for name, values in given.items():
            cells[find_column(name, columns, option)].update(map(str, as_list(values)))
        return cells
    for entry in map(str, as_list(given)):
        cut = _split(entry, columns)
        for column in [find_column(cut[0], columns, option)] if cut else columns:
            cells[column].add((cut[1] if cut else entry).strip())
    return cells
