"""The values that a number may take beyond those that its donors hold."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.numerics.rounding import rounding_of

# An end is a real one, as the top of a scale is, if it has so many values and this share of them.
_AT_AN_END, _END_SHARE = 4, 0.02


@dataclass
class Line:
    """A number's range and precision.

    Attributes
    ----------
    centre, unit : float
        The linear feature is (value − centre) / unit.
    least, most : float
        The ends at which values pile up, or else the farthest that they may go.
    floor : float
        What the values of a positive number stay above, without piling up there.
    rounding : (int, int) or None
        As from `rounding_of`.
    """

    centre: float
    unit: float
    least: float
    most: float
    floor: float
    rounding: tuple[int, int] | None

    @classmethod
    def of(cls, held: Array, reach: tuple[float, float]) -> "Line":
        """From the observed values, of which any beyond the ``reach`` are wild."""
        tame, rounding = held.clip(*reach), rounding_of(held)
        least, most = (
            end
            if np.sum(held == end) >= max(_AT_AN_END, _END_SHARE * len(held)) or not end
            else far
            for end, far in zip((tame.min(), tame.max()), reach, strict=True)
        )
        step = 0.0 if rounding is None else rounding[1] / 10 ** rounding[0]
        floor = 0.501 * step if held.min() > 0 else -np.inf
        # Squares of the values themselves could underflow or overflow.
        unit = np.ptp(tame) * np.std(tame / np.ptp(tame))
        return cls(tame.mean(), unit, least, most, floor, rounding)

    def valid(self, values: Array, bounds: Array) -> Array:
        """Values within the ends, as precise as the observed ones where their bounds allow that."""
        values = values.clip(self.least, self.most).clip(*bounds)
        if self.rounding is None:
            return values
        power, step = 10.0 ** self.rounding[0], self.rounding[1]
        rounded = np.round(values * power / step) * step / power + 0.0
        return np.where((bounds[0] <= rounded) & (rounded <= bounds[1]), rounded, values)
