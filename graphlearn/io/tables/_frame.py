"""A polars frame that remembers its file's units, for a model to learn and to check.

polars has no metadata, so a subclass hands ``attrs`` on to each frame that one of its methods
makes. pandas does that by itself.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import polars as pl

from graphlearn.records import UNITS, FileUnits


class FrameWithUnits(pl.DataFrame):
    """A polars frame with the unit of each column in ``attrs["units"]``."""

    attrs: Mapping[str, FileUnits] = MappingProxyType({})


def with_units(frame: pl.DataFrame, units: Mapping[str, str]) -> pl.DataFrame:
    """The frame, which remembers the ``units`` if there are any."""
    units = {name: unit for name, unit in units.items() if frame[name].dtype.is_numeric()}
    numbers = {name: frame[name].unique().cast(pl.Float64).to_numpy() for name in units}
    return _with_attrs(frame, {UNITS: FileUnits(units, numbers)}) if units else frame


def _with_attrs(frame: pl.DataFrame, attrs: Mapping[str, FileUnits]) -> FrameWithUnits:
    frame = FrameWithUnits(frame)
    frame.attrs = attrs
    return frame


def _handing_on(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(self: FrameWithUnits, *args: Any, **kwargs: Any) -> Any:
        result = method(self, *args, **kwargs)
        if method.__name__ == "to_pandas":
            result.attrs.update(self.attrs)
        is_new = isinstance(result, pl.DataFrame) and result is not self
        return _with_attrs(result, self.attrs) if is_new else result

    return call


for _name, _method in vars(pl.DataFrame).items():
    if inspect.isfunction(_method) and (_name == "__getitem__" or not _name.startswith("_")):
        setattr(FrameWithUnits, _name, _handing_on(_method))
