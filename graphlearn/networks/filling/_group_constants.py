"""Classes that belong to a group and not to its records, such as a patient's sex."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.networks.decoders import Guess
from graphlearn.networks.questions import FittedNetwork
from graphlearn.records import Table

# It is believed if a column that ignored the groups would have broken it in so many records.
_EVIDENCE = 3


@dataclass
class GroupConstant:
    """A class with one value for each group, in some records.

    Attributes
    ----------
    groups : (n,)
        Each record's; -1 if it has none, or if its group holds two values.
    holder : (n,)
        A record of its group that holds the class, or -1.
    """

    groups: Array
    holder: Array

    def agreed(self, rows: Array, guess: Guess, is_number: bool) -> Guess:
        """One guess for those ``rows`` that share a group: their mean, or else the surest."""
        own = np.where(self.groups[rows] < 0, -1 - rows, self.groups[rows])
        _, group, sizes = np.unique(own, return_inverse=True, return_counts=True)
        if not is_number:
            order = np.lexsort((-guess.certainty, group))
            return Guess(*(part[order[np.cumsum(sizes) - sizes][group]] for part in guess))
        parts = np.hstack(guess).T
        means = np.array([np.bincount(group, part) / sizes for part in parts]).T[group]
        return Guess(means[:, :1], means[:, 1:])


def group_constants(fitted: FittedNetwork, table: Table) -> dict[int, GroupConstant]:
    """The classes that varied within no group in training, as they stand in the ``table``."""
    schema, found = fitted.schema, {}
    if not (groups := schema.of_kind("group")):
        return {}
    both = (fitted.related or fitted).sample, schema.read(table)
    for group in sorted(groups, key=lambda index: -len(both[0][index].distinct()[0])):
        known, new = (columns[group].distinct()[1] for columns in both)
        for index, encoder in enumerate(schema.encoders):
            if index != group and encoder.source.kind in ("label", "number", "object"):
                trained, given = (columns[index].distinct()[1] for columns in both)
                if is_group_constant((known, trained), (new, given)):
                    found[index] = _holders(new, given)[0]
    return found


def is_group_constant(training: tuple[Array, Array], records: tuple[Array, Array]) -> bool:
    """Whether a column belongs to the groups. Each pair is the codes of both, with -1 for none.

    If training shows it, a slip in the records does not undo it. Training may hold too few repeats
    to tell, and then the records must.
    """
    known, new = _holders(*training)[1], _holders(*records)[1]
    return known >= 0 and max(known, new) >= _EVIDENCE


def _holders(groups: Array, codes: Array) -> tuple[GroupConstant, float]:
    """The class as a constant, and the evidence for that: -1 if some group has two values."""
    rows = np.flatnonzero((groups >= 0) & (codes >= 0))
    holder = np.full(groups.max(initial=0) + 2, -1)
    holder[groups[rows]] = rows
    broken = groups[rows[codes[holder[groups[rows]]] != codes[rows]]]
    groups = np.where(np.isin(groups, broken), -1, groups)
    shares = np.bincount(codes[rows]) / max(len(rows), 1)
    evidence = float((len(rows) - np.sum(holder >= 0)) * (1 - shares @ shares))
    return GroupConstant(groups, holder[groups]), -1 if len(broken) else evidence
