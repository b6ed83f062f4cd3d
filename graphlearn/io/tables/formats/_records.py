"""Which rows below the header are records, and not blank rows, totals or notes."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import count

import numpy as np
import polars as pl

from graphlearn.core import Array, listing, warn
from graphlearn.io._documents import shown
from graphlearn.io.tables._options import Options, advice, advice_to_skip, by_column, option_name
from graphlearn.io.tables._source import SPACES, Cells
from graphlearn.io.tables.cells._numbers import read_numbers
from graphlearn.io.tables.cells._text import tidy
from graphlearn.io.tables.formats._layout import HEAD_ROWS

_STEMS, _MEAN = "(?i-u)total|sum|gesamt|average|mean", "(?i)average|mean"
_WORD = r"(?i)\b(?:(?:grand |sub-?)?totals?|sum|(?:zwischen|gesamt)?summe|gesamt|average|mean)\b:?"
# Among so many rows, only the first two columns are searched for such words.
_MANY_ROWS = 20_000

Batches = Callable[[], Iterator[Cells]]


def _blank_rows(frame: pl.DataFrame) -> pl.Series:
    blank = pl.repeat(True, frame.height, eager=True)
    for column in sorted(frame, key=lambda column: column.null_count()):
        empty = (cells := column.alias("").filter(blank)).is_null()
        # Every kind of space sorts outside printable ASCII, and comparing is quick.
        if cells.dtype == pl.String and ((cells < "!") | (cells > "~")).any():
            empty |= cells.str.strip_chars(SPACES) == ""
        if not empty.any():
            return blank & False
        blank = blank.scatter(blank.arg_true(), empty)
    return blank


def _captions(cells: Cells) -> pl.DataFrame:
    """The ``line`` of each row that calls itself a total by some ``word``, alone or beside the
    name of the group above, as in ``North Total``."""
    found = [pl.DataFrame(schema={"line": pl.Int64, "word": pl.String})]
    for named in cells.frame.get_columns()[: 2 if cells.frame.height > _MANY_ROWS else 10]:
        if (column := named.alias("")).dtype != pl.String or not (column >= "A").any():
            continue
        if column.str.join(" ").str.contains(_STEMS).item():  # One long search is quicker.
            at = column.str.contains(_STEMS).arg_true()
            text, above = tidy(column[at]), tidy(column.shift().forward_fill()[at])
            word = text.str.extract(_WORD, 0)
            rest = text.str.replace(_WORD, "").str.strip_chars(" :-")
            rows = pl.DataFrame({"line": cells.lines[at], "word": word})
            # An average that comes again is a level.
            level = word.str.contains(_MEAN) & word.is_duplicated()
            found.append(rows.filter(((rest == "") | (rest == above)) & ~level))
    return pl.concat(found).unique("line", keep="first").sort("line")


def _numbers(frame: pl.DataFrame) -> Array:
    """The cells by each decimal mark, as ``(rows, columns, 2)``, with NaN for what is no number."""
    columns = [tidy(column.alias("").cast(pl.String)) for column in frame]
    columns = [c if c.str.contains(r"^\W*\d").any() else c.clear(len(c)) for c in columns]
    return np.array([[read_numbers(c, None, m).to_numpy() for c in columns] for m in ".,"]).T


def _totals(batches: Iterator[Cells]) -> pl.DataFrame:
    """The captioned rows that hold a sum, or only means, of the records above them: of all, or of
    those since the last such row. Most rows of one caption must, or it is a level."""
    found, parts, so_far = [], [], 0.0
    for cells in (cells for cells in batches if cells.frame.height):
        captions = _captions(cells)
        captioned = cells.lines.is_in(captions["line"].implode()).to_numpy()
        filled = np.sum([column.is_not_null().to_numpy() for column in cells.frame], 0)
        found.append(captions.with_columns(alone=filled[captioned] == 1))
        numbers = _numbers(cells.frame).astype(float)
        counted = ~np.isnan(numbers) & ~captioned[:, None, None]
        running = so_far + np.stack([np.where(counted, numbers, 0), counted]).cumsum(1)
        parts.append(np.concatenate([numbers[None], running])[:, captioned])
        so_far = running[:, -1:]
    rows, known = pl.concat(found).with_row_index("k", 1), np.concatenate(parts, 1)
    own, before = known[0], np.insert(known[1:], 0, 0, axis=1)
    # What rounding may hide: half of the last digit that is shown, and no more than 2%.
    half = 0.5 * 10.0 ** -sum(own.round(decimals) != own for decimals in range(9))
    summed, adds = ~rows["word"].str.contains(_MEAN).to_numpy(), np.zeros(len(rows), bool)
    for since in (pl.col("k") * 0, pl.col("k") - 1, pl.col("k").shift(fill_value=0).over("word")):
        sums, counts = known[1:] - before[:, rows.select(since).to_series().to_numpy()]
        is_sum = (abs(own - sums) < np.minimum(half * counts, abs(own) / 50)) & (counts > 1)
        is_mean = abs(own - sums / counts.clip(1)) <= np.minimum(half * 1.001, abs(own) / 50)
        only_means = (is_mean | np.isnan(own)).all(1) & (is_mean & (own != 0)).any(1)
        adds |= (summed & (is_sum | (own == counts) & (counts > 9)).any((1, 2))) | only_means.any(1)
    # A sum's formula may have been saved without its result.
    adds |= summed & rows["alone"].to_numpy() & (known[2] > 1).any((1, 2))
    adding = pl.lit(pl.Series(adds))
    return rows.with_columns(adds=adding).filter("adds", pl.col("adds").mean().over("word") > 0.5)


def _without_notes(name: str, cells: Cells, notify: bool) -> Cells:
    """A table's last rows, without the lone sentences that stand apart below them."""
    while (end := cells.frame.height - 1) > 1 and cells.lines[end] > cells.last_line(end - 1) + 1:
        lead = next(column.alias("") for column in (*cells.frame, cells.lines) if column.count())
        filled = [text for cell in cells.frame.row(end) if (text := str(cell or "").strip(SPACES))]
        if cells.frame.width < 3 or len(filled) != 1 or " " not in str(lead[end]).strip(SPACES):
            break
        if (lead == lead[end]).sum() > 1:
            break
        line = cells.lines[end]
        if notify:
            warn(f"{name}: {cells.place(line)} was skipped as a note ({shown(filled[0])}).")
        cells = cells.without([line])
    return cells


def _may_grow(frame: pl.DataFrame, more: pl.DataFrame) -> bool:
    return frame.schema == more.schema and frame.height * frame.width < 10**7


def records_of(name: str, rows: Batches, options: Options) -> Batches:
    """The records among batches of text. Only the first whole pass over them gives notices."""
    passes = count()

    @cache
    def totals(columns: tuple[str, ...]) -> list[int]:
        found = _totals(rows())
        with suppress(ValueError):  # The option may name a column of another file.
            kept = set().union(*by_column(options.keep, columns, option_name("keep")).values())
            found = found.filter(~pl.col("word").is_in(list(kept)))
        if len(found):
            warn(
                f"{name}: {len(found):,} row(s) of totals ({listing(found['line'], 3)}) add up "
                f"those above, and were skipped."
                + advice("If they are records", "keep", found["word"][0])
            )
        return found["line"].to_list()

    def records() -> Iterator[Cells]:
        last = None
        for cells in rows():
            if not options.empty_rows and (blank := _blank_rows(cells.frame)).any():
                cells = cells.filter(~blank)
            if len(captions := _captions(cells)):
                cells = cells.without(totals(tuple(cells.frame.columns)))
            if last is None or last.frame.is_empty():
                last = cells
            elif cells.frame.height < HEAD_ROWS and _may_grow(last.frame, cells.frame):
                # Notes are looked for in the last batch, which must not be too short for that.
                last = Cells.concat([last, cells])
            else:
                yield last
                last = cells
        assert last is not None
        if options.empty_rows:
            # Spreadsheets pad a table with several such rows; one alone is an empty record.
            padding = _blank_rows(last.frame).reverse().cum_min().reverse()
            if padding.sum() > 1 and not padding.all():
                last = last.filter(~padding)
        notify = next(passes) == 0
        last = _without_notes(name, last, notify)
        if notify and len(captions) == 1 and captions["line"][0] == last.lines.last():
            line, word = captions.row(0)
            if not re.search(_MEAN, word):
                warn(
                    f"{name}: {last.place(line)} ({shown(word)}) does not add up, and was read as "
                    "a record." + advice_to_skip("To leave it out", [line], options)
                )
        yield last

    return records
