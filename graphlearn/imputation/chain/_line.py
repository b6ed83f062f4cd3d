"""The values that a number may take beyond those that its donors hold, and its scale."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from graphlearn.core import Array
from graphlearn.numerics.rounding import rounding_of, step_of

# A number is clipped so many interdecile ranges out, lest a wild value rule a regression.
_REACH = 6
# An end is a real one, as the top of a scale is, if it has so many values and this share of them.
_AT_AN_END, _END_SHARE = 4, 0.02
# So are both ends of a number that repeats so few values, as a rating does.
_GRADES = 7
# Rounding matters if its steps are this many standard deviations.
_COARSE = 0.15
# A number leaves its own scale if a normal law on another gains so many nats, and so many more for
# each value.
_ON_SCALE, _ON_SCALE_A_VALUE = 4.0, 0.02
# The root of a Poisson count plus this has the root of its mean as its own.
_OFFSET = 0.25

Form = Literal["plain", "logs", "roots"]


def _transformed(values: Array, form: Form) -> Array:
    if form == "roots":
        return np.asarray(np.sign(values + _OFFSET) * np.sqrt(np.abs(values + _OFFSET)))
    return np.log(values.clip(1e-300)) if form == "logs" else values


@dataclass
class Scale:
    """A number, its log or its root, clipped to its ``reach``, with mean 0 and variance 1.

    Roots are for counts, whose variance they steady, and whose mean is log-linear.
    """

    form: Form
    reach: tuple[float, float]
    centre: float
    unit: float

    @classmethod
    def of(cls, held: Array, form: Form = "plain") -> "Scale":
        values = _transformed(held, form)
        low, high = np.quantile(values, [0.1, 0.9])
        width = high - low or np.ptp(values) or 1.0
        reach = low - _REACH * width, high + _REACH * width
        # Squares of the values themselves could underflow or overflow.
        unit = width * np.std((values.clip(*reach) - low) / width) or 1.0
        return cls(form, reach, values.clip(*reach).mean(), unit)

    def __call__(self, values: Array, *, clipped: bool = True) -> Array:
        values = _transformed(values, self.form)
        return np.asarray(
            ((values.clip(*self.reach) if clipped else values) - self.centre) / self.unit
        )

    def values(self, standard: Array) -> Array:
        values = (self.centre + self.unit * standard.astype(float)).clip(*self.reach)
        if self.form == "roots":
            return np.asarray(values * np.abs(values) - _OFFSET)
        return np.asarray(np.exp(values.clip(max=700)) if self.form == "logs" else values)

    def link(self, scores: Array) -> tuple[Array, Array]:
        """The mean that linear scores stand for, and its slope. At 0 these are 0 and 1.

        It goes on straight below a count of 0, where the latent values of many zeros may lie.
        """
        if self.form != "roots":
            return scores, np.ones_like(scores)
        ratio, ends = self.centre / self.unit, np.array([np.sqrt(_OFFSET), self.reach[1]])
        inside = scores.clip(*ratio * np.log(ends / self.centre))
        slope = np.exp(inside / ratio)
        return ratio * (slope - 1) + slope * (scores - inside), slope


@dataclass
class Line:
    """A number's scales, range and precision.

    Attributes
    ----------
    scales : dict
        From "plain" to its `Scale`; from "logs" too if it is positive, and "roots" if it counts.
    usual : str
        The form in which it looks most normal.
    in_logs : bool
        Whether it is so skewed that its linear feature is its log.
    least, most : float
        The ends at which values pile up; infinite where they do not.
    floor : float
        What the values of a positive number stay above, without piling up there.
    rounding : (int, int) or None
        As from `rounding_of`.
    """

    scales: dict[Form, Scale]
    usual: Form
    in_logs: bool
    least: float
    most: float
    floor: float
    rounding: tuple[int, int] | None

    @classmethod
    def of(cls, held: Array) -> "Line":
        rounding, floor = rounding_of(held), -np.inf
        is_graded = len(np.unique(held)) <= min(_GRADES, len(held) / 3)
        piled = 1 if is_graded else max(_AT_AN_END, _END_SHARE * len(held))
        least, most = (
            end if end == 0 or np.sum(held == end) >= piled else far
            for end, far in ((held.min(), -np.inf), (held.max(), np.inf))
        )
        # The mean log of each form's slope, by which a density in it becomes one of the number.
        slopes: dict[Form, float] = {"plain": 0.0}
        if held.min() > 0:
            slopes["logs"] = -np.log(held).mean()
            # Whatever lies above this is not rounded to 0.
            floor = 0.501 * step_of(rounding) if np.isinf(least) else -np.inf
        if held.min() >= 0 and step_of(rounding) == 1:
            slopes["roots"] = -np.log(2 * _transformed(held, "roots")).mean()
        scales = {form: Scale.of(held, form) for form in slopes}
        fits = {form: slopes[form] - np.log(scales[form].unit) for form in slopes}
        if is_graded:
            fits.pop("logs", None)
        fits["plain"] += _ON_SCALE / len(held) + _ON_SCALE_A_VALUE
        usual, in_logs = max(fits, key=fits.__getitem__), fits.get("logs", -np.inf) > fits["plain"]
        return cls(scales, usual, bool(in_logs), least, most, floor, rounding)

    @property
    def gain_of_logs(self) -> float:
        """The nats for each value by which a log-normal law fits better than a normal one."""
        plain, logs = self.scales["plain"], self.scales["logs"]
        return float(np.log(plain.unit) - np.log(logs.unit) - logs.centre)

    @property
    def inputs(self) -> list[Scale]:
        """The scales of its first features."""
        return (
            [self.scales["logs"], self.scales["plain"]] if self.in_logs else [self.scales["plain"]]
        )

    def intervals(self, values: Array) -> Array:
        """``(2, n)``: what each value stands for, if it is at an end or is coarsely rounded."""
        half = step_of(self.rounding) / 2
        half *= 2 * half > _COARSE * self.scales["plain"].unit
        low, high = values - half, values + half
        return np.where(
            [values <= self.least, values >= self.most], [[-np.inf], [np.inf]], [low, high]
        )

    def valid(self, values: Array, bounds: Array) -> Array:
        """Values within the ends, as precise as the observed ones where their bounds allow that."""
        values = values.clip(self.least, self.most).clip(*bounds)
        if self.rounding is None:
            return values
        power, step = 10.0 ** self.rounding[0], self.rounding[1]
        rounded = np.round(values * power / step) * step / power + 0.0
        return np.where((bounds[0] <= rounded) & (rounded <= bounds[1]), rounded, values)
