"""The user's own encoder as a kernel."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array, blocks
from graphlearn.kernels._base import Kernel
from graphlearn.kernels._custom import FromFunction
from graphlearn.kernels.encoders._base import EncoderKernel, are_alike
from graphlearn.kernels.encoders._identity import key_of
from graphlearn.kernels.encoders._memory import Memory, Vector

_BATCH = 256


class Embedding(EncoderKernel, FromFunction):
    """The dot product of vectors that a function gives: the way in for an encoder of your own.

    The function sees each distinct object once, however many fits, folds and questions use this
    kernel, and a path again if its file has changed. So after you train the encoder further, make a
    new ``Embedding``. Its vectors may differ slightly from batch to batch.

    Parameters
    ----------
    function : callable
        ``function(objects)`` returns a dense or sparse matrix with a row for each object. It gets
        up to 256 at a time: numbers and vectors as an array, other objects as a list.

    Examples
    --------
    >>> from graphlearn import kernels
    >>> lengths = kernels.Embedding(lambda words: [[len(word), 1] for word in words])
    >>> lengths(["ab"], ["abc"])
    array([[7.]])
    """

    _shared: Memory

    def _forget(self) -> None:
        super()._forget()
        self._shared = Memory()

    def _memory(self) -> Memory:
        return self._shared

    def __sklearn_clone__(self) -> Kernel:
        twin = type(self)(self.function)
        twin._shared = self._shared
        return twin

    def _is_trial(self, objects: Array) -> bool:
        return not self._kept and len(objects) > 2

    def _batches(self, objects: Array) -> Sequence[Array]:
        """In a first fit, one object goes alone, for `_recall` to judge."""
        alone = int(self._is_trial(objects))
        rest = np.arange(alone, len(objects))
        return [np.arange(1)] * alone + [rest[part] for part in blocks(len(rest), _BATCH)]

    def _encode(self, objects: Array) -> Any:
        rows = self._run(objects)
        if not scipy.sparse.issparse(rows) and (rows := np.asarray(rows)).dtype != np.float32:
            rows = rows.astype(float)
        if rows.ndim not in (1, 2) or rows.shape[0] != len(objects):
            raise ValueError(
                f"the Embedding's function returned shape {rows.shape} for {len(objects)} "
                "objects. It must return one vector for each."
            )
        return rows[:, None] if rows.ndim == 1 else rows

    def _recall(self, objects: Array, keys: list[bytes | None]) -> list[Vector]:
        """A function that scales its batch gives a lone object 0 or NaN, which others do not get.

        Only such an object is encoded twice, to tell whether the batch is to blame.
        """
        vectors = super()._recall(objects, keys)
        if self._is_trial(objects) and not np.nan_to_num(vectors[0].values).any():
            self._check_batches(objects[:_BATCH])
        return vectors

    def _check_batches(self, objects: Array) -> None:
        """Refuse a function that gives the first of some objects another vector by itself."""
        alone, among = self._encode(objects[:1]), self._encode(objects)
        among = among.tocsr()[:1] if scipy.sparse.issparse(among) else among[:1]
        if np.isfinite(among.sum()) and not are_alike(among, alone):
            raise ValueError(
                "the Embedding's function depends on the batch: an object's vector changes with "
                "the objects passed beside it. Fit any scaler or vocabulary beforehand."
            )

    def _agrees(self, objects: Array) -> bool:
        """Whether the function still gives the kept vectors, as far as it can read the objects."""
        usable = [key_of(cell) in self._kept and self._now_holds(cell) is None for cell in objects]
        if any(usable):
            # It may look the objects up in files that have gone, and then fails in its own way.
            with suppress(Exception):
                return are_alike(self.transform(objects[usable]), self._encode(objects[usable]))
        return True
