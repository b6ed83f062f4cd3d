"""Times that are stored as counts, and the formats by which SPSS, Stata and SAS declare them."""

import re
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from graphlearn.io.tables.cells._dates import TIME

_SPAN = pl.Duration("us")
_SECOND, DAY = 10**6, 86_400 * 10**6


@dataclass(frozen=True)
class Clock:
    """Counts steps of ``step`` microseconds since ``start``, or ``per_year`` parts of a year."""

    dtype: pl.DataType | type[pl.DataType]
    step: int = _SECOND
    start: datetime = datetime(1960, 1, 1)
    per_year: int = 0

    def times(self, numbers: pl.Series) -> pl.Series:
        """Null for a number that is no time in the years 1 to 9999."""
        ticks = (numbers.cast(pl.Float64) * self.step).round().cast(pl.Int64, strict=False)
        if self.dtype == pl.Time:
            return (ticks % DAY * 1000).cast(pl.Time)
        if self.dtype == _SPAN:
            return ticks.cast(_SPAN)
        times = pl.lit(self.start) + pl.lit(ticks.cast(_SPAN))
        if self.per_year:
            count = numbers.cast(pl.Int64, strict=False)
            year, part = count // self.per_year + self.start.year, count % self.per_year
            size, unit = (7, "d") if self.per_year == 52 else (12 // self.per_year, "mo")
            times = pl.date(pl.lit(year.clip(0, 10**4)), 1, 1).dt.offset_by(
                pl.lit((part * size).cast(pl.String) + unit)
            )
        valid = times.is_between(datetime.min, datetime.max)
        return pl.select(pl.when(valid).then(times).cast(self.dtype)).to_series()

    def numbers(self, times: pl.Series) -> pl.Series:
        if self.per_year:
            weeks = ((times.dt.ordinal_day() - 1) // 7).clip(0, 51)
            months = (times.dt.month().cast(pl.Int64) - 1) * self.per_year // 12
            years = times.dt.year() - self.start.year
            return years * self.per_year + (weeks if self.per_year == 52 else months)
        spans = times.cast(TIME) - self.start if self.dtype in (pl.Date, TIME) else times
        return spans.cast(_SPAN).dt.total_microseconds() / self.step


_GREGORIAN = datetime(1582, 10, 14)
_SPSS = {
    "[AEJS]?DATE|QYR|MOYR|WKYR": Clock(pl.Date, start=_GREGORIAN),
    "DATETIME|YMDHMS": Clock(TIME, start=_GREGORIAN),
    "[DM]?TIME": Clock(_SPAN),
}
_STATA = {
    "%-?t[cC](?:[HhMSsAaPpm.:_]*[Hh][HhMSsAaPpm.:_]*|MM:SS.*)": Clock(_SPAN, 1000),
    "%-?t[cC].*": Clock(TIME, 1000),
    "%-?t?d.*": Clock(pl.Date, DAY),
    "%-?tw.*": Clock(pl.Date, per_year=52),
    "%-?tm.*": Clock(pl.Date, per_year=12),
    "%-?tq.*": Clock(pl.Date, per_year=4),
    "%-?th.*": Clock(pl.Date, per_year=2),
}
_SAS = {
    "DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(B|E|IS)8601DN": Clock(pl.Date),
    "DATETIME|DATEAMPM|MDYAMPM|NLDATM[A-Z]*|EURDFDT|(B|E|IS)8601(D[TXZ]|LX)": Clock(TIME),
    "DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|JULIAN|JULDAY|DAY|MONTH|YEAR"
    "|QTRR?|DOWNAME|MONNAME|(WEEK|WORD)DAT[EX]|WEEK(DAY|[UVW])|NLDATE[A-Z]*|EURDF[A-Z]+"
    "|(B|E|IS)8601DA": Clock(pl.Date, DAY),
    "TIME|HHMM|HOUR|MMSS": Clock(_SPAN),
    "TOD|TIMEAMPM|NLTIM(E|AP)|(B|E|IS)8601(T[MZ]|LZ)": Clock(pl.Time),
}
_CLOCKS = {"sav": _SPSS, "por": _SPSS, "dta": _STATA, "sas7bdat": _SAS, "xport": _SAS}


def clock_of(kind: str, display: str | None) -> Clock | None:
    """The clock of a format such as ``DATE11`` or ``%tm``, in a ``kind`` of file."""
    name = (display or "") if kind == "dta" else (display or "").upper()
    clocks = _CLOCKS[kind].items()
    return next((c for names, c in clocks if re.fullmatch(rf"({names})[\d.]*", name)), None)
