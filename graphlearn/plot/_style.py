"""The look that the figures share, and the user's text made safe to draw."""

import datetime
import io
import numbers
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, DateFormatter
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, MaxNLocator, ScalarFormatter

from graphlearn.records import is_date

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
SERIES = (BLUE, ORANGE, GREEN, PINK, "#E69F00", "#56B4E9")
INK, GREY, LIGHT, FAINT = "#1F2933", "#667380", "#B8C2CC", "#E9EDF1"
_HEADER_INCHES = 0.62
_IN_A_DAY = {"days": 1, "h": 24, "min": 1440, "s": 86_400}


class _Figure(Figure):
    """A notebook draws a plain figure only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue()


def new_figure(width: float, height: float, title: str, note: str) -> Figure:
    """A figure with a title and one line under it; ``height`` is that of the rest, in inches."""
    total = height + _HEADER_INCHES
    figure = _Figure(figsize=(width, total), dpi=110, facecolor="white")
    figure.set_layout_engine("constrained", rect=(0, 0, 1, height / total))
    left = 0.1 / width
    title, note = short(title, int(10.5 * width)), short(note, int(15.5 * width))
    figure.text(left, 1 - 0.1 / total, title, size=11.5, weight="bold", color=INK, va="top")
    figure.text(left, 1 - 0.34 / total, note, size=8.5, color=GREY, va="top")
    return figure


def tidy(axes: Axes, *spines: str) -> Axes:
    """Keep only the named spines, in a quiet colour."""
    for name, spine in axes.spines.items():
        spine.set(visible=name in spines, color=LIGHT)
    axes.tick_params(color=LIGHT, labelcolor=INK, labelsize=8.5, length=3)
    for label in (axes.xaxis.label, axes.yaxis.label):
        label.set(size=9, color=GREY)
    axes.xaxis.offsetText.set(size=8.5, color=GREY)
    axes.set_axisbelow(True)
    return axes


def as_times(axis: Axis, dtype: str) -> bool:
    """Label an axis that has been drawn on, if its type is one that records hold as days."""
    if is_date(dtype) or dtype == "time":
        axis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=6))
        dated = is_date(dtype)
        axis.set_major_formatter(
            ConciseDateFormatter(locator, usetex=False)
            if dated
            else DateFormatter("%H:%M", usetex=False)
        )
    elif dtype == "duration":
        ends = axis.get_view_interval()
        unit = _unit(np.abs(ends).max())
        scale = _IN_A_DAY[unit]
        ticks = np.asarray(MaxNLocator(4).tick_values(*ends * scale)) / scale
        axis.set_major_locator(FixedLocator(ticks.tolist()))
        axis.set_major_formatter(lambda days, _: f"{days * scale:g} {unit}")
    else:
        return False
    return True


def _unit(days: float) -> str:
    """The largest unit of which a duration has two."""
    return next((unit for unit, scale in _IN_A_DAY.items() if abs(days) * scale >= 2), "s")


def finished(figure: Figure) -> Figure:
    """With all its text taken literally: matplotlib reads what is between two ``$`` as TeX."""
    for axis in figure.findobj(Axis):
        # The user's settings may ask for numbers in TeX, which would now show as it is typed.
        formatter = axis.get_major_formatter()
        if isinstance(formatter, ScalarFormatter):
            formatter.set_useMathText(False)
            formatter.set_usetex(False)
    for text in figure.findobj(Text):
        text.set_parse_math(False)
        text.set_usetex(False)
    return figure


def short(value: Any, most: int = 28) -> str:
    """A name or a cell on one line of at most so many letters."""
    if isinstance(value, np.timedelta64 | datetime.timedelta):
        days = float(np.timedelta64(value, "us") / np.timedelta64(1, "D"))
        value = f"{short(days * _IN_A_DAY[_unit(days)])} {_unit(days)}"
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        number = float(value)
        value = f"{number:,.0f}" if 1e4 <= abs(number) < 1e15 else f"{number:.4g}"
    text = "".join(letter if letter.isprintable() else " " for letter in str(value)[: most + 1])
    return text if len(text) <= most else text[: most - 1] + "…"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def percent(share: Any) -> str:
    """A share that is not rounded to none or to all unless it is so."""
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.0%}" if share in (0, 1) or 0.1 <= share <= 0.99 else f"{share:.1%}"
