"""The members that a class of kind "set" had in training, and the form that its sets came in."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array, Remedy, cached_property, stored
from graphlearn.kernels import Jaccard
from graphlearn.kernels.protocol import jaccard_in, members_in
from graphlearn.networks.encoding._domain import Domain
from graphlearn.records import Column, object_array, sorted_levels
from graphlearn.relations import MAX_MEMBERS, ObjectClass

_CONTAINERS = {"set": set, "frozenset": frozenset, "tuple": tuple, "list": list}


def _divider(source: ObjectClass) -> Jaccard:
    return jaccard_in(source.kernel) or Jaccard()


def sets_in(source: ObjectClass, column: Column) -> tuple[list[list[Any]], Array]:
    """The members of each distinct cell, and each row's index among those (-1 if missing)."""
    divider = _divider(source)
    if jaccard_in(source.kernel) is None:
        replace(source, kernel=divider).accept(column)
    cells, codes = column.distinct()
    return [members_in(divider, cell) for cell in cells], codes


def _forms_of(cell: Any, separator: str | None) -> list[str]:
    """The name of a cell's container; for a string, also whether spaces follow its separators."""
    if not isinstance(cell, str):
        return [
            next((name for name, kind in _CONTAINERS.items() if isinstance(cell, kind)), "list")
        ]
    if separator is None or separator not in cell:
        return ["text"]
    return ["text", "spaced" if f"{separator} " in cell else "tight"]


@stored("set-domain", levels="values")
@dataclass
class SetDomain(Domain, kind="set"):
    """What training showed of a class of kind "set".

    Attributes
    ----------
    name : hashable
        The class's, for a refusal when two domains add up to too many members.
    members, member_counts : (members,)
        The sorted members, and how many sets held each.
    empty : int
        How many sets held none.
    forms : dict
        How many sets came in each form.
    """

    name: Any = None
    members: Array = field(default_factory=lambda: object_array([]))
    member_counts: Array = field(default_factory=lambda: np.zeros(0))
    empty: int = 0
    forms: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, source: ObjectClass, column: Column) -> "SetDomain":
        (sets, codes), separator = sets_in(source, column), _divider(source).separator
        repeats = np.bincount(codes[codes >= 0]).tolist()
        counts, forms, empty = Counter[Any](), Counter[str](), 0
        for cell, members, repeat in zip(column.distinct()[0], sets, repeats, strict=True):
            counts.update(members if repeat == 1 else dict.fromkeys(members, repeat))
            forms.update(dict.fromkeys(_forms_of(cell, separator), repeat))
            empty += 0 if members else repeat
        return cls._of_members(source.name, sum(repeats), counts, empty, forms)

    @classmethod
    def _of_members(
        cls, name: Any, held: int, counts: Counter[Any], empty: int, forms: Counter[str]
    ) -> "SetDomain":
        if len(counts) > MAX_MEMBERS:
            raise ValueError(
                f"the sets of {name!r} have {len(counts):,} different members or more, and the "
                f"limit for sets that are built is {MAX_MEMBERS:,}. Leave out the rare members, or "
                + Remedy("declare kind='object'", 'give it "kind": "object" in a graph file')
                + ", to have its sets chosen among those of training."
            )
        members = sorted_levels(counts)
        totals = np.array([counts[member] for member in members], dtype=float)
        return cls(
            held, name=name, members=members, member_counts=totals, empty=empty, forms=dict(forms)
        )

    def _counter(self) -> Counter[Any]:
        return Counter(dict(zip(self.members, self.member_counts, strict=True)))

    def __add__(self, other: Domain) -> Domain:
        if not isinstance(other, SetDomain):
            return self
        counts, forms = (
            self._counter() + other._counter(),
            Counter(self.forms) + Counter(other.forms),
        )
        return self._of_members(
            self.name, self.held + other.held, counts, self.empty + other.empty, forms
        )

    @property
    def is_constant(self) -> bool:
        return len(self.members) > 0 and bool((self.member_counts == self.held).all())

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {member: place for place, member in enumerate(self.members)}

    def places_of(self, members: Iterable[Any]) -> Array:
        return np.array([self._places[member] for member in members], dtype=int)

    def indicators(self, source: ObjectClass, column: Column) -> tuple[Any, list[list[Any]]]:
        """Sparse rows ``(n, members + 1)``, and each row's members that are not among these.

        The last column marks an empty set. A missing one has nothing in its row.
        """
        (sets, codes), places, last = sets_in(source, column), self._places, len(self.members)
        found = [
            sorted(places[m] for m in each if m in places) if each else [last] for each in sets
        ]
        new = [[member for member in each if member not in places] for each in [*sets, []]]
        starts = np.cumsum([0, *map(len, found), 0])
        indices = np.array([place for each in found for place in each], dtype=np.int64)
        rows = scipy.sparse.csr_array(
            (np.ones(len(indices)), indices, starts), (len(new), last + 1)
        )
        return rows[codes], [new[code] for code in codes]

    def written(self, source: ObjectClass, sets: Iterable[list[Any]]) -> Array:
        """Sets in the commonest form, with their members sorted."""
        forms = Counter(self.forms)
        form, ordered = max([*_CONTAINERS, "text"], key=forms.__getitem__), map(sorted_levels, sets)
        if form != "text":
            return object_array(map(_CONTAINERS[form], ordered))
        joint = f"{_divider(source).separator}{' ' if forms['spaced'] > forms['tight'] else ''}"
        return object_array(joint.join(map(str, members)) for members in ordered)
