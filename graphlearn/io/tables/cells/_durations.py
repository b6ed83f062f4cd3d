"""Durations as text: by the clock, such as ``36:00:00``, or as ISO 8601 has them."""

import datetime

import polars as pl

_CLOCK = r"^(-?)([0-9]{1,9}):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?$"
_ISO = (
    r"^(?<sign>-?)P(?:(?<d>[0-9]{1,7})D)?T?"
    r"(?:(?<h>[0-9]{1,9})H)?(?:(?<m>[0-9]{1,9})M)?(?:(?<s>[0-9]{1,12}(?:\.[0-9]+)?)S)?$"
)


def read_durations(text: pl.Series) -> pl.Series:
    """Null for a cell that is no duration."""
    iso = text.str.replace(_CLOCK, "${1}PT${2}H${3}M0${4}S")
    sign, *parts = iso.str.extract_groups(_ISO).struct.unnest()
    days, hours, minutes, seconds = (part.cast(pl.Float64).fill_null(0) for part in parts)
    seconds += 60 * (minutes + 60 * (hours + 24 * days))
    ticks = (1000 * seconds).round().cast(pl.Int64) * (1 - 2 * sign.str.len_bytes().cast(pl.Int64))
    # Without a T, the M counts months.
    return ticks.set(~iso.str.contains("T[0-9]|D$").fill_null(False), None).cast(pl.Duration("ms"))


def spell_duration(span: datetime.timedelta) -> str:
    """By the clock, with as many hours as it takes."""
    seconds, ticks = divmod(round(1000 * abs(span).total_seconds()), 1000)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return "-" * (span.days < 0) + clock + f".{ticks:03}" * (ticks > 0)
