"""A small additive classifier of gaps, quick enough to be fitted for every column of a table.

A number enters as its normal score and a few cosines of its rank, and a label as its levels. The
fit is least squares, with a Gaussian prior on each column's slopes. MacKay's update learns the
priors' variances, which go to zero for the columns that tell nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from graphlearn.core import Array
from graphlearn.records import Column

# A number's quantiles and features.
_QUANTILES, _ORDERS = 255, 4
# The most levels of a label, the fewest that it is cut to, and how many all labels share. A label's
# rarer levels count as one.
_MOST_LEVELS, _FEWEST_LEVELS, _SHARED_LEVELS = 255, 16, 2048
# Each round adds to the fit the columns that best explain its residual: at most so many, with about
# so many features. The second finds those that matter only beside another, as in a difference.
_ROUNDS, _COLUMNS, _FEATURES = 2, 10, 150
_STEPS = 4
# A column stays in the fit if it explains this many times what noise would.
_SPARSITY = 1.5


def _states(column: Column, is_number: bool, levels: int) -> tuple[Array, Array]:
    """Each held row's state, and the centred features ``(states, width)`` of the states."""
    codes = column.distinct()[1][column.observed]
    shares = np.bincount(codes) / len(codes)
    if is_number:
        states = ((np.cumsum(shares) - shares / 2) * _QUANTILES).astype(int)[codes]
        ranks, orders = (np.arange(_QUANTILES) + 0.5) / _QUANTILES, np.arange(2, _ORDERS + 1)
        curves = np.sqrt(2 / orders**3) * np.cos(np.pi * np.outer(ranks, orders))
        table = np.column_stack([ndtri(ranks), curves]) / np.sqrt(2)
    else:
        states = np.argsort(np.argsort(-shares, kind="stable")).clip(max=levels)[codes]
        table = np.eye(states.max() + 1)
    return states, table - np.bincount(states, minlength=len(table)) @ table / len(states)


@dataclass
class GapFeatures:
    """The features of some columns, whose own gaps are filled at random so that they tell nothing.

    Attributes
    ----------
    states : (columns, rows)
    tables : list of (states, width)
        For each column, the features of its states.
    """

    states: Array
    tables: list[Array]

    @classmethod
    def of(
        cls, columns: Sequence[Column], are_numbers: Sequence[bool], rng: np.random.Generator
    ) -> "GapFeatures":
        features = cls(np.zeros((len(columns), max(map(len, columns), default=0)), np.uint8), [])
        share = _SHARED_LEVELS // max(len(columns) - sum(are_numbers), 1)
        levels = min(max(share, _FEWEST_LEVELS), _MOST_LEVELS)
        for states, column, is_number in zip(features.states, columns, are_numbers, strict=True):
            own, table = _states(column, is_number, levels)
            states[:] = rng.choice(own, len(states))
            states[column.observed] = own
            features.tables.append(table)
        return features

    def held_out(
        self, columns: Array, rows: Array, gaps: Array, folds: Array
    ) -> tuple[Array, Array]:
        """Each row's score from the fit without its fold, and the columns' mean strengths."""
        states, tables = self.states[np.ix_(columns, rows)], [self.tables[c] for c in columns]
        owners = np.repeat(np.arange(len(columns)), [table.shape[1] for table in tables])
        features = np.hstack(
            [table.take(own, axis=0) for table, own in zip(tables, states, strict=True)]
        )
        scores, strengths = np.zeros(len(rows)), np.zeros(len(columns))
        for fold in np.unique(folds):
            taught, target = features[folds != fold], gaps[folds != fold]
            taught, target = taught - taught.mean(axis=0), (target - target.mean()) / target.std()
            kept, residual = np.zeros(len(owners), bool), target
            for _ in range(_ROUNDS):
                kept |= np.isin(owners, _screened(taught, owners, residual, owners[kept]))
                slopes, parts = _fit(taught[:, kept], owners[kept], target)
                residual = target - taught[:, kept] @ slopes
            scores[folds == fold] = features[np.ix_(folds == fold, kept)] @ slopes
            strengths[np.unique(owners[kept])] += parts
        return scores, strengths


def _screened(features: Array, owners: Array, residual: Array, taken: Array) -> Array:
    """The other columns with the largest score statistics, in deviations of those under noise."""
    sizes = np.einsum("ij,ij->j", features, features)
    excess = np.bincount(owners, np.square(residual @ features) - sizes * residual.var())
    order = np.argsort(-excess / np.sqrt(np.bincount(owners, sizes**2) + 1e-9), kind="stable")
    best = order[~np.isin(order, taken)][:_COLUMNS]
    widths = np.bincount(owners)[best]
    return best[np.cumsum(widths) - widths < _FEATURES]


def _fit(features: Array, owners: Array, target: Array) -> tuple[Array, Array]:
    """The slopes for a standardised target, and the deviation of each column's term."""
    gram, cross = features.T @ features, target @ features
    owners, noise = np.unique(owners, return_inverse=True)[1], 1.0
    priors = np.full(owners.max(initial=-1) + 1, 0.1)
    for _ in range(_STEPS):
        ridges = noise / priors[owners]
        inverse = np.linalg.inv(gram + np.diag(ridges))
        slopes, freedom = inverse @ cross, 1 - ridges * inverse.diagonal()
        priors = np.bincount(owners, slopes**2) / (_SPARSITY * np.bincount(owners, freedom) + 1e-9)
        priors += 1e-9
        noise = max(1 - cross @ slopes / len(target), 0.01)
    variances = np.bincount(owners, slopes * ((gram * (owners[:, None] == owners)) @ slopes))
    return slopes, np.sqrt(variances.clip(0) / len(target))
