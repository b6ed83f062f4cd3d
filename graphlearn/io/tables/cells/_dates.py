"""Dates in the usual spellings, and durations by the clock (``36:00:00``) or by ISO 8601."""

import datetime

import polars as pl

from graphlearn.io.tables._source import Cells, Traits

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: str(number)
    for number, name in enumerate(_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_DAY = r"(?:st|nd|rd|th)?"
_PARTS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?<a>[0-9]{{4}}|[0-9]{{1,2}}|[a-z]{{3,9}}){_DAY}(?<mark>\.? |[-/.])"
    rf"(?<b>[0-9]{{1,2}}|[a-z]{{3,9}}){_DAY}(?:[.,]? |[-/.])(?<c>[0-9]{{4}}|[0-9]{{1,2}})"
    r"(?:(?:T|,? +)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:\.[0-9]+)?))?"
    r" ?(?<half>[ap]m)? ?(?:Z|UTC|GMT|(?<east>[+-])(?<hours>[0-9]{2}):?(?<minutes>[0-9]{2})?)?)?$"
)
MAY_BE_DATE = r"^[\w,. ]{1,20}[-/. ]\w{1,9}[-/.,] ?[0-9]|^[\w,. ]{3,30} [0-9]{2}"
_ISO = {10: "%Y-%m-%d", 16: "%Y-%m-%d{}%H:%M", 19: "%Y-%m-%d{}%H:%M:%S"}
TIME = pl.Datetime("us")
LAST_YEAR = 2068  # For years of two digits, as POSIX has it.


def cast_iso(text: pl.Series, first: str) -> pl.Series | None:
    """The cells in the ISO form of ``first``, which is how programs write dates."""
    if len(first) < 10 or first[4] != "-" or first[7] != "-" or not first[:4].isdecimal():
        return None
    form = _ISO.get(len(first), _ISO[19] + "%.f").format(first[10:11].replace("%", ""))
    values = text.str.strptime(TIME if first[10:] else pl.Date, form, strict=False, cache=False)
    # Polars would take 03-04-24 for the year 3.
    early = values.cast(pl.Date).to_physical() < -350_000
    return values.set(early.fill_null(False), None) if early.any() else values


def parse_dates(text: pl.Series, last_year: int = LAST_YEAR) -> pl.DataFrame:
    """Each cell's time in either order, ``dmy`` and ``mdy`` (or null), its ``mark``, and
    whether its year is ``short``."""
    parts = text.str.extract_groups(_PARTS).struct.unnest()
    a, b, c = (pl.col(name).str.to_lowercase() for name in "abc")
    year_first = a.str.contains("^[0-9]{4}$")
    a_named, b_named = a.is_in(list(_MONTHS)), b.is_in(list(_MONTHS))
    short = c.str.len_bytes() == 2
    # Version numbers such as 1.2.10 are not dates.
    version = short & (pl.col("mark") == ".") & ((a + b).str.len_bytes() < 4)
    written = c.cast(pl.Int64, strict=False)
    full = pl.when(short).then(last_year - (last_year - written) % 100).otherwise(written)
    dated = ~version & (c.str.len_bytes() > 1)
    year = pl.when(year_first).then(a).when(dated).then(full.cast(pl.String))

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    hour = pl.coalesce(number("hour") % 12 + 12 * (half == "pm"), number("hour"))
    offset = (60 * number("hours") + number("minutes")) * (1 - 2 * pl.col("east").eq_missing("-"))
    seconds = 60 * (60 * hour + number("minute") - offset) + number("second")
    on_clock = (number("hour") <= 24) & (number("minute") < 60) & (number("second") < 61)
    time = pl.when(on_clock).then((seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us")))

    def moment(day_first: bool) -> pl.Expr:
        middle = year_first | b_named | (~a_named & day_first)
        month = pl.when(middle).then(b).otherwise(a).replace(_MONTHS)
        day = pl.when(year_first).then(c).when(middle).then(a).otherwise(b)
        date = pl.concat_str(year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)
        return date.cast(TIME) + time

    found = {"short": short & ~year_first, "dmy": moment(True), "mdy": moment(False)}
    return parts.lazy().select("mark", **found).collect()


def plain_date_traits(values: pl.Series) -> Traits:
    timed = {"timed": values != values.dt.truncate("1d")} if values.dtype == TIME else {}
    return {"date": values.is_not_null(), **timed}


def date_traits(found: Cells) -> Traits:
    mark, short, dmy, mdy = parse_dates(found.frame["text"])
    values = dmy.fill_null(mdy)
    return plain_date_traits(values) | {
        "only dmy": dmy.is_not_null() & mdy.is_null(),
        "only mdy": mdy.is_not_null() & dmy.is_null(),
        "either order": dmy != mdy,
        "either order, without dots": (dmy != mdy) & ~mark.str.starts_with("."),
        "short year": short & values.is_not_null(),
        # As a date of birth would seem.
        "far ahead": short & (values.dt.year() > datetime.date.today().year + 10),
    }


def read_dates(text: pl.Series, plain: pl.Series | None, order: str, last_year: int) -> pl.Series:
    """The times in tidy cells, in UTC where a cell gives its zone."""
    if plain is None:
        plain = cast_iso(text, next(iter(text.drop_nulls().head(1)), ""))
    if plain is not None and plain.null_count() == text.null_count():
        return plain
    distinct = text.drop_nulls().unique()
    if distinct.is_empty():
        return text.cast(TIME)
    return text.replace_strict(distinct, parse_dates(distinct, last_year)[order], return_dtype=TIME)


_CLOCK = r"^(-?)([0-9]{1,9}):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?$"
_ISO_SPAN = (
    r"^(?<sign>-?)P(?:(?<d>[0-9]{1,7})D)?T?"
    r"(?:(?<h>[0-9]{1,9})H)?(?:(?<m>[0-9]{1,9})M)?(?:(?<s>[0-9]{1,12}(?:\.[0-9]+)?)S)?$"
)


def read_durations(text: pl.Series) -> pl.Series:
    """Null for a cell that is no duration."""
    iso = text.str.replace(_CLOCK, "${1}PT${2}H${3}M0${4}S")
    sign, *parts = iso.str.extract_groups(_ISO_SPAN).struct.unnest()
    days, hours, minutes, seconds = (part.cast(pl.Float64).fill_null(0) for part in parts)
    seconds += 60 * (minutes + 60 * (hours + 24 * days))
    ticks = (1000 * seconds).round().cast(pl.Int64) * (1 - 2 * sign.str.len_bytes().cast(pl.Int64))
    # Without a T, the M counts months.
    return ticks.set(~iso.str.contains("T[0-9]|D$").fill_null(False), None).cast(pl.Duration("ms"))


def spell_duration(span: datetime.timedelta) -> str:
    """By the clock, with as many hours as it takes."""
    seconds, fraction = divmod(abs(span), datetime.timedelta(seconds=1))
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    decimals = f".{fraction.microseconds:06}".removesuffix("000").removesuffix(".000")
    return "-" * (span.days < 0) + clock + decimals
