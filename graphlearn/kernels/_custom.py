"""The user's own function as a kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array
from graphlearn.kernels._base import Kernel


class FromFunction(Kernel):
    """A kernel that runs a function of the user's."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __sklearn_clone__(self) -> Kernel:
        # The function may be a method of a large encoder, which must not be copied.
        return type(self)(self.function)

    def __deepcopy__(self, memo: dict[int, Any]) -> Kernel:
        return self.__sklearn_clone__()

    def _run(self, *sequences: Any) -> Any:
        if not callable(self.function):
            raise TypeError(f"{type(self).__name__} needs a function; got {self.function!r}.")
        # Encoders take lists of objects, and do not know NumPy's object arrays.
        return self.function(
            *(s.tolist() if getattr(s, "dtype", None) == np.dtype(object) else s for s in sequences)
        )


class Custom(FromFunction):
    """A kernel from a function that returns Gram blocks.

    Parameters
    ----------
    function : callable
        ``function(A, B)`` returns ``(len(A), len(B))``. Numbers and vectors arrive as arrays,
        other objects as lists.

    Examples
    --------
    >>> import numpy as np
    >>> from graphlearn import kernels
    >>> kernels.Custom(np.minimum.outer)([1.0, 3.0], [2.0])
    array([[1.],
           [2.]])
    """

    def __call__(self, A: Any, B: Any = None) -> Array:
        block = self._run(A, A if B is None else B)
        return np.asarray(block.toarray() if scipy.sparse.issparse(block) else block, dtype=float)
