"""Times that come as objects or as very long integers, to numbers and back.

A column keeps such cells as they are, since they may be labels or ids. They become numbers only
for a class that takes them so.
"""

import datetime
from typing import Any

import numpy as np

from graphlearn.core import Array
from graphlearn.records.cells._objects import object_array

_DAY = datetime.timedelta(days=1)
_MIDNIGHT = datetime.datetime(2000, 1, 1)


def to_days(times: Array) -> Array:
    """NumPy dates or durations as days, NaN for ``NaT``."""
    if times.dtype.kind == "M":
        times = times.astype("datetime64[us]") - np.datetime64(0, "us")
    return np.asarray(times.astype("timedelta64[us]") / np.timedelta64(1, "D"))


def days_of(cells: Array) -> tuple[str, Array] | None:
    """The type and the days of times of day, or of periods of one frequency; else None."""
    if all(isinstance(cell, datetime.time) for cell in cells):
        return "time", np.array([_share_of_day(cell) for cell in cells])
    # By name, because pandas is optional.
    periods = all(type(cell).__name__ == "Period" and hasattr(cell, "freqstr") for cell in cells)
    if not periods or len({cell.freqstr for cell in cells}) > 1:
        return None
    import pandas as pd

    return f"period[{cells[0].freqstr}]", _starts(pd.PeriodIndex(cells))


def _share_of_day(time: datetime.time) -> float:
    local = datetime.datetime.combine(_MIDNIGHT, time, tzinfo=None) - _MIDNIGHT
    return (local - (time.utcoffset() or datetime.timedelta())) / _DAY % 1


def _starts(periods: Any) -> Array:
    return to_days(periods.start_time.to_numpy())


def to_times_of_day(days: Array) -> Array:
    """Shares of a day as times, to the millisecond."""
    last = _DAY // (tick := datetime.timedelta(milliseconds=1)) - 1
    ticks = np.round(days * (last + 1)).clip(0, last).astype(np.int64)
    return object_array((_MIDNIGHT + count * tick).time() for count in ticks.tolist())


def to_periods(moments: Array, dtype: str) -> Array:
    """The periods that start nearest to some NumPy moments."""
    import pandas as pd

    frequency: Any = pd.PeriodDtype(dtype).freq
    # A period of two months may start in any month.
    within = pd.DatetimeIndex(moments).to_period(frequency.base)
    later = 2 * to_days(moments) > _starts(within) + _starts(within + 1)
    return object_array(pd.Period(ordinal=k, freq=frequency) for k in within.asi8 + later)
