"""Data minimisation: a model stores no level or digit that its predictions do not use.

A rare level or a long number may identify a person, and model files are passed on.
"""

from dataclasses import replace

import numpy as np

from graphlearn.features import Encoder
from graphlearn.kernels import Categorical
from graphlearn.kernels.protocol import acts_as
from graphlearn.records import Column

# The significant digits that are kept, of a number or of its column's interquartile range.
_DIGITS = 4


def coarsened(column: Column) -> Column:
    """Round a column of large, mostly unique whole numbers, such as account numbers.

    Any other column is returned as it is.
    """
    if column.dtype not in ("int", "float") or not column.is_numbers:
        return column
    if not len(numbers := column.objects()) or (numbers[:64] % 1).any():
        return column
    values, counts = np.unique(numbers, return_counts=True)
    spread = np.ptp(values[[len(values) // 4, -1 - len(values) // 4]])
    if spread < 10**_DIGITS or np.mean(counts == 1) < 0.5:
        return column
    sizes = np.abs(column.values).clip(10 ** (_DIGITS - 1), spread)
    steps = 10 ** (np.floor(np.log10(sizes)) - _DIGITS + 1)
    return replace(column, values=np.round(column.values / steps) * steps)


def without_unused_levels(encoder: Encoder) -> Encoder:
    """A label's encoder that knows only the levels with a feature. Its kernel changes in place."""
    kernel, projection = encoder.source.kernel, encoder.map.projection
    if not acts_as(kernel, Categorical) or len(projection) < 2:
        return encoder
    assert isinstance(kernel, Categorical)
    used = projection.any(axis=1)
    kernel.levels_ = kernel.levels_[used]
    return replace(encoder, map=replace(encoder.map, projection=projection[used]))
