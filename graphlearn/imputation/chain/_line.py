"""The values that a number may take beyond those that its donors hold, and its scale."""

from dataclasses import dataclass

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
# A number is taken in logs if a log-normal law gains so many nats over a normal one, and so many
# more for each value.
_ON_LOGS, _ON_LOGS_A_VALUE = 4.0, 0.02


@dataclass
class Scale:
    """A number or its log, clipped to its ``reach``, with a mean of 0 and a variance of 1."""

    in_logs: bool
    reach: tuple[float, float]
    centre: float
    unit: float

    @classmethod
    def of(cls, held: Array, in_logs: bool = False) -> "Scale":
        values = np.log(held) if in_logs else held
        low, high = np.quantile(values, [0.1, 0.9])
        width = high - low or np.ptp(values) or 1.0
        reach = low - _REACH * width, high + _REACH * width
        # Squares of the values themselves could underflow or overflow.
        unit = width * np.std((values.clip(*reach) - low) / width) or 1.0
        return cls(in_logs, reach, values.clip(*reach).mean(), unit)

    def __call__(self, values: Array, *, clipped: bool = True) -> Array:
        values = np.log(values.clip(1e-300)) if self.in_logs else values
        return np.asarray(
            ((values.clip(*self.reach) if clipped else values) - self.centre) / self.unit
        )

    def values(self, standard: Array) -> Array:
        values = (self.centre + self.unit * standard.astype(float)).clip(*self.reach)
        return np.asarray(np.exp(values.clip(max=700)) if self.in_logs else values)


@dataclass
class Line:
    """A number's scales, range and precision.

    Attributes
    ----------
    scales : list of Scale
        That of the number, and if it is positive, that of its log.
    in_logs : bool
        Whether it is so skewed that its linear feature is its log.
    least, most : float
        The ends at which values pile up; infinite where they do not.
    floor : float
        What the values of a positive number stay above, without piling up there.
    rounding : (int, int) or None
        As from `rounding_of`.
    """

    scales: list[Scale]
    in_logs: bool
    least: float
    most: float
    floor: float
    rounding: tuple[int, int] | None

    @classmethod
    def of(cls, held: Array) -> "Line":
        scales, rounding, floor, in_logs = [Scale.of(held)], rounding_of(held), -np.inf, False
        is_graded = len(np.unique(held)) <= min(_GRADES, len(held) / 3)
        piled = 1 if is_graded else max(_AT_AN_END, _END_SHARE * len(held))
        least, most = (
            end if end == 0 or np.sum(held == end) >= piled else far
            for end, far in ((held.min(), -np.inf), (held.max(), np.inf))
        )
        if held.min() > 0:
            scales.append(logs := Scale.of(held, in_logs=True))
            # Whatever lies above this is not rounded to 0.
            floor = 0.501 * step_of(rounding) if np.isinf(least) else -np.inf
            gain = np.log(scales[0].unit) - np.log(logs.unit) - logs.centre
            in_logs = bool(not is_graded and gain > _ON_LOGS / len(held) + _ON_LOGS_A_VALUE)
        return cls(scales, in_logs, least, most, floor, rounding)

    def intervals(self, values: Array) -> Array:
        """``(2, n)``: what each value stands for, if it is at an end or is coarsely rounded."""
        half = step_of(self.rounding) / 2
        half *= 2 * half > _COARSE * self.scales[0].unit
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
