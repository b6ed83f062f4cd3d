"""A relation's operator W_e, in whichever form is smaller."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, blocks, stored
from graphlearn.features import tensor_product

_BLOCK_CELLS = 2**21


def weighted_tensor(alpha: Array, factors: Sequence[Array]) -> Array:
    """Σ_i α_i φ_i ⊗ ψ_i ⊗ …, which is (7) in Szedmak, Ni and Gunn."""
    shape = [factor.shape[1] for factor in factors]
    total = np.zeros((int(np.prod(shape[:-1])), shape[-1]))
    for rows in blocks(len(alpha), _BLOCK_CELLS // max(len(total), 1)):
        left = tensor_product([alpha[rows, None], *(factor[rows] for factor in factors[:-1])])
        total += left.T @ factors[-1][rows]
    return total.reshape(shape)


@stored("tensor-operator")
@dataclass
class TensorOperator:
    """W_e itself: a ``tensor`` with an axis for each class, as long as its features."""

    tensor: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tensor.shape

    def vote(self, place: int, others: Sequence[Array]) -> Array:
        """W_e contracted with the features of all its classes but the one at ``place``."""
        rest = (axis for axis in range(self.tensor.ndim) if axis != place)
        matrix = self.tensor.transpose(*rest, place).reshape(-1, self.shape[place])
        parts = blocks(len(others[0]), _BLOCK_CELLS // len(matrix))
        return np.concatenate(
            [tensor_product([f[rows] for f in others]) @ matrix for rows in parts]
        )

    def norm(self) -> float:
        return float(np.linalg.norm(self.tensor))

    def less(self, alpha: Array, factors: Sequence[Array], gain: float) -> "TensorOperator":
        """The operator without some records' terms, times ``gain``."""
        return TensorOperator(gain * (self.tensor - weighted_tensor(alpha, factors)))


@stored("dual-operator", duals="alpha")
@dataclass
class DualOperator:
    """W_e as a sum over records, which is how (12) reads it.

    Attributes
    ----------
    alpha : (m,)
        The duals that are not zero.
    supports : list of (m, width)
        For each class of the relation, those records' features.
    """

    alpha: Array
    supports: list[Array]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(support.shape[1] for support in self.supports)

    def vote(self, place: int, others: Sequence[Array]) -> Array:
        supports = self.supports[:place] + self.supports[place + 1 :]
        votes = []
        for rows in blocks(len(others[0]), _BLOCK_CELLS // max(len(self.alpha), 1)):
            weights = self.alpha
            for factor, support in zip(others, supports, strict=True):
                weights = weights * (factor[rows] @ support.T)
            votes.append(weights @ self.supports[place])
        return np.concatenate(votes)

    def norm(self) -> float:
        square = np.sum(self.vote(0, self.supports[1:]) * self.supports[0], axis=1) @ self.alpha
        return float(np.sqrt(max(square, 0.0)))

    def less(self, alpha: Array, factors: Sequence[Array], gain: float) -> "DualOperator":
        supports = [np.vstack(pair) for pair in zip(self.supports, factors, strict=True)]
        return DualOperator(gain * np.append(self.alpha, -alpha), supports)


Operator = TensorOperator | DualOperator


def operator_of(alpha: Array, factors: Sequence[Array]) -> Operator:
    active = alpha != 0
    alpha, factors = alpha[active], [factor[active] for factor in factors]
    widths = [float(factor.shape[1]) for factor in factors]
    if np.prod(widths) > max(len(alpha) * sum(widths), 4096):
        return DualOperator(alpha, factors)
    return TensorOperator(weighted_tensor(alpha, factors))


def narrowed(widths: Sequence[int], most: int) -> list[int]:
    """How many leading features of each class keep a hyperedge's product within ``most``."""
    kept = list(widths)
    while len(kept) > 2 and np.prod(kept, dtype=float) > most:
        kept[int(np.argmax(kept))] -= 1
    return kept
