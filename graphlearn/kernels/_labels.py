"""The kernels for labels."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse

from graphlearn.core import Array
from graphlearn.kernels._base import FeatureKernel, Kernel, UnsuitableObject
from graphlearn.kernels._numeric import Numeric
from graphlearn.records import sorted_levels

# The scale of `Ordinal`'s one-hot code, which lets a level differ from its neighbours. It grows
# with the number of levels, since each then holds less of the variance.
_LEAST_HEIGHT, _MOST_HEIGHT, _LEVELS_PER_HEIGHT = 0.5, 2.0, 24
# Labels that are all runs of this many letters are likely sequences, and are matched in any case.
_SEQUENCE_LETTERS = 6


def _as_list(objects: Any) -> list[Any]:
    return objects.tolist() if isinstance(objects, np.ndarray) else list(objects)


def _positions(objects: Any, levels: Any) -> Array:
    position = {level: index for index, level in enumerate(levels)}
    return np.array([position.get(label, -1) for label in _as_list(objects)], dtype=np.int64)


def _check_hashable(objects: Any) -> None:
    if all(issubclass(kind, Hashable) for kind in set(map(type, _as_list(objects)))):
        return
    for position, label in enumerate(_as_list(objects)):
        if not isinstance(label, Hashable):
            raise UnsuitableObject(
                position, "a label", "Use Jaccard for sets and lists, or RBF for vectors."
            )


def _is_sequence(level: Any) -> bool:
    return isinstance(level, str) and len(level) >= _SEQUENCE_LETTERS and level.isalpha()


def _one_hot(objects: Any, levels: Any) -> Any:
    codes = _positions(objects, levels)
    known = codes >= 0
    return scipy.sparse.csr_array(
        (np.ones(known.sum()), codes[known], np.append(0, np.cumsum(known))),
        shape=(len(codes), len(levels)),
    )


class Categorical(Kernel):
    """One for equal labels and zero for different ones. Its features are the one-hot code.

    Attributes
    ----------
    levels_ : ndarray
        The sorted levels, one for each feature.

    Examples
    --------
    >>> from graphlearn import kernels
    >>> kernels.Categorical()(["red", "blue"], ["red"])
    array([[1.],
           [0.]])
    """

    _implies = "label"

    def _screen(self, objects: Any) -> None:
        _check_hashable(objects)

    def _respelled(self, objects: Any) -> list[Any] | None:
        levels = getattr(self, "levels_", ())
        if not len(levels) or not all(_is_sequence(level) for level in levels):
            return None
        usual = {level.casefold(): level for level in levels}
        cells = _as_list(objects)
        found = [usual.get(c.casefold(), c) if isinstance(c, str) else c for c in cells]
        return found if len(usual) == len(levels) and found != cells else None

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Learn the levels."""
        self._screen(objects)
        self.levels_ = sorted_levels(_as_list(objects))
        return self

    def transform(self, objects: Any) -> Any:
        """The sparse one-hot code; a level that ``fit`` did not see is a row of zeros."""
        self._check_fitted()
        return _one_hot(objects, self.levels_)

    def __call__(self, A: Any, B: Any = None) -> Array:
        B = A if B is None else B
        self._screen(A)
        self._screen(B)
        levels = dict.fromkeys(_as_list(A))
        return np.equal.outer(_positions(A, levels), _positions(B, levels)).astype(float)


class Ordinal(FeatureKernel):
    """For labels that have an order: `Numeric` on a level's place, plus a one-hot code.

    So neighbouring levels share what they teach, and one that training lacks is judged by them.

    Figures and reports follow the order, but ``classes_`` and ``levels_`` stay sorted.

    Parameters
    ----------
    order : list
        The levels from the lowest to the highest. Any other label has only its one-hot code.

    Attributes
    ----------
    levels_ : ndarray
        The levels of ``order`` and of training, sorted.

    Examples
    --------
    >>> from graphlearn import kernels
    >>> kernel = kernels.Ordinal(["S", "M", "L", "XL"]).fit(["S", "M", "XL"])
    >>> kernel(["S"], ["XL", "L", "M"]).argsort()
    array([[0, 1, 2]])
    """

    _implies = "label"

    def __init__(self, order: Sequence[Hashable] = ()) -> None:
        self.order = order

    def _screen(self, objects: Any) -> None:
        _check_hashable(objects)

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Learn the levels, and the features of each place."""
        self._screen(objects)
        order = _as_list(self.order)
        if isinstance(self.order, str | set | frozenset) or len(set(order)) < len(order):
            raise ValueError(f"order must be a list with each level once; got {self.order!r}.")
        places = _positions(objects, order)
        self.levels_ = sorted_levels([*order, *_as_list(objects)])
        # The last row is for a label without a place.
        self._smooth = np.zeros((len(order) + 1, 0))
        if (placed := places >= 0).any():
            weight = None if sample_weight is None else np.asarray(sample_weight)[placed]
            smooth = Numeric().fit(places[placed], weight).transform(np.arange(len(order)))
            self._smooth = np.pad(smooth, [(0, 1), (0, 0)])
        return self

    def transform(self, objects: Any) -> Any:
        """Sparse rows: the line and the curve of each label's place, and its one-hot code."""
        self._check_fitted()
        smooth = scipy.sparse.csr_array(self._smooth[_positions(objects, self.order)])
        height = np.clip(len(self.order) / _LEVELS_PER_HEIGHT, _LEAST_HEIGHT, _MOST_HEIGHT)
        own = height * _one_hot(objects, self.levels_)
        return scipy.sparse.hstack([smooth, own], format="csr")


def order_of(kernel: Kernel) -> list[Any] | None:
    """The order that a label's kernel declares, if any."""
    orders = (_as_list(part.order) for part in kernel._parts() if isinstance(part, Ordinal))
    return next(filter(None, orders), None)
