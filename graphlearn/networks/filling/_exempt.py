"""Cells that do not apply, such as the cigarettes of a non-smoker.

They stay gaps, and they are evidence about the cell that decides whether they apply.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.networks.beliefs import Target
from graphlearn.networks.filling._constraints import plain_places
from graphlearn.networks.filling._propensity import Propensity
from graphlearn.networks.filling._rules import Rules
from graphlearn.networks.filling._withheld import Withheld, is_copied, without
from graphlearn.networks.questions import FittedNetwork
from graphlearn.records import Column, Fills, Table, as_column, to_cells
from graphlearn.relations import ObjectClass
from graphlearn.relations.gaps.exemptions import (
    Exemption,
    find_exemptions,
    holders,
    is_ticked,
    lists_what_is_there,
)

# A label is optional if, even among the records most like its holders, under this share hold it.
_OPTIONAL = 0.5


def _columns(source: ObjectClass, objects: Column) -> dict[Hashable, Column]:
    """A class's objects as the columns that they came in."""
    parts = zip(source.columns, source.dtypes, strict=True)
    if not source.stacked or not objects.is_vectors:
        return {n: Column(n, d, objects.values, objects.codes, objects.rows) for n, d in parts}
    return {
        name: Column(name, dtype, objects.values[:, at], None, objects.rows)
        for at, (name, dtype) in enumerate(parts)
    }


@dataclass
class Exemptions:
    """The exemptions that a network's sample shows.

    Attributes
    ----------
    fitted : FittedNetwork
    found : list of Exemption
    sample : dict
        From a column to its cells in the sample.
    owners : dict
        From a column to the position of the class that fills it.
    """

    fitted: FittedNetwork
    found: list[Exemption]
    sample: dict[Hashable, Column]
    owners: dict[Hashable, int]

    @classmethod
    def of(cls, fitted: FittedNetwork) -> "Exemptions":
        return fitted.cache.get("exemptions", lambda: cls._find(fitted))

    @classmethod
    def _find(cls, fitted: FittedNetwork) -> "Exemptions":
        sources = [encoder.source for encoder in fitted.schema.encoders]
        sample, owners = dict[Hashable, Column](), dict[Hashable, int]()
        for index, source in enumerate(sources):
            for name, column in _columns(source, fitted.sample[index]).items():
                sample.setdefault(name, column)
                owners.setdefault(name, index)
        plain = [sources[index].columns[at] for index, at in plain_places(fitted.schema)]
        # A group or a time that lacks a column has its values all the same.
        relating = {node.column for node in fitted.schema.relating}
        plain = [name for name in plain if name not in relating]
        labels = [name for name in plain if sources[owners[name]].kind == "label"]
        numbers = [name for name in plain if sources[owners[name]].kind != "label"]

        def is_a_view(name: Hashable) -> bool:
            """Whether a column's gaps are mostly those of a whole vector."""
            absent = ~fitted.sample[owners[name]].observed
            gaps = ~sample[name].observed
            return sources[owners[name]].width > 1 and 2 * absent.sum() > gaps.sum()

        views = set(filter(is_a_view, sample))
        found = find_exemptions(
            {name: column for name, column in sample.items() if name not in views},
            labels,
            [name for name in numbers if name not in views],
        )
        return cls(fitted, found, sample, owners)

    def _read(self, name: Hashable, table: Table) -> Column:
        source = self.fitted.schema.encoders[self.owners[name]].source
        return _columns(source, source.read(table))[name]

    def withhold(self, table: Table, fills: Fills, rules: Rules) -> tuple[Fills, list[Withheld]]:
        """Take out the fills that do not apply, unless ``where`` speaks for their column."""
        withheld = []
        for exemption, name, exempt in self._exempt(table, fills, by_zeros=False):
            if name not in rules.where:
                rows = np.intersect1d(fills[name][0], exempt)
                withheld.append(Withheld(name, rows, "exempt", exemption.wording))
                fills = without(fills, withheld[-1:])
        none = [
            Withheld(name, rows, "none")
            for name, (rows, _) in fills.items()
            if len(rows) and name not in rules.where and self._blank_means_none(name)
        ]
        return without(fills, none), withheld + none

    def _blank_means_none(self, name: Hashable) -> bool:
        """Whether a column is a tick box, or an optional label such as the kind of a fence.

        Who has a fence depends on the record, but loosely. Gaps that are completely random, or
        that the record all but decides, as a site or a threshold does, hide unknown values.
        """

        def judge() -> bool:
            target, column = Target(self.fitted, self.owners[name]), self.sample[name]
            if target.source.kind != "label":
                return False
            applies = np.full(len(column), True)
            for exemption in self.found:
                if name in exemption.columns:
                    applies &= ~exemption.holds(self.sample[exemption.other])
            if is_ticked(column := column.take(applies)):
                return True
            sparse = lists_what_is_there(column) and not is_copied(target)
            propensity = Propensity.of(target) if sparse else None
            return propensity is not None and propensity.of_holders < _OPTIONAL

        return self.fitted.cache.get(f"blank means none {self.owners[name]}", judge)

    def zero(self, table: Table, fills: Fills, rules: Rules) -> Fills:
        """Fill 0 where the table writes that for a cell that does not apply, bounds allowing."""
        fills = dict(fills)
        for _, name, exempt in self._exempt(table, fills, by_zeros=True):
            rows, cells = fills[name][0], fills[name][1].copy()
            zeros = rules.valid(name, exempt, np.zeros(len(exempt)))
            cells[np.isin(rows, exempt)] = to_cells(zeros, rules.dtype(name))
            fills[name] = rows, cells
        return fills

    def _exempt(
        self, table: Table, fills: Fills, *, by_zeros: bool
    ) -> Iterator[tuple[Exemption, Hashable, Array]]:
        """The rows of each column's fills that an exemption covers. A fill may decide that."""
        filled = {name for name, (rows, _) in fills.items() if len(rows)}
        for exemption in self.found:
            names = [name for name in exemption.columns if name in filled]
            if names and exemption.by_zeros == by_zeros:
                holds = exemption.holds(self._read(exemption.other, table))
                if exemption.other in filled:
                    rows, cells = fills[exemption.other]
                    holds[rows] = exemption.holds(as_column(cells, "fills"))
                for name in names:
                    yield exemption, name, fills[name][0][holds[fills[name][0]]]

    def reconcile(
        self, table: Table, fills: Fills, rng: np.random.Generator | None = None
    ) -> Fills:
        """Make a deciding cell's fill, or with ``rng`` its draw, agree with the dependent cells.

        Whoever has cigarettes is a smoker, and whoever has none is likelier not to be.
        """
        fills = dict(fills)
        for exemption in self.found:
            if exemption.other in fills and len(fills[exemption.other][0]):
                rows, cells = fills[exemption.other]
                fills[exemption.other] = (
                    rows,
                    self._reconciled(exemption, table.take(rows), cells, rng),
                )
        return fills

    def _reconciled(
        self, exemption: Exemption, table: Table, cells: Array, rng: np.random.Generator | None
    ) -> Array:
        columns = (self._read(name, table) for name in exemption.columns)
        held = np.any([holders(each, by_zeros=exemption.by_zeros) for each in columns], axis=0)
        exempt = exemption.holds(as_column(cells, "fills"))
        if (blank := self._blank_anyway(exemption)) == 1 and not (held & exempt).any():
            return cells
        options, chances, exempting = self._options(exemption, table)
        prior = chances[:, exempting].sum(axis=1)
        # Given that the columns are blank, the chance that they apply is (1 − prior) times this.
        factor = blank / (prior + (1 - prior) * blank)
        if rng is None:
            doubted = (blank < 1) & ((1 - prior) * factor < 0.5)
        else:
            doubted = rng.random(len(table)) > factor
            chances = chances / rng.exponential(size=chances.shape)
        wrong, cells = np.where(held, exempt, ~exempt & doubted), cells.copy()
        best = np.where(exempting != held[:, None], chances, -1).argmax(axis=1)
        cells[wrong] = options[best[wrong]]
        return cells

    def _options(self, exemption: Exemption, table: Table) -> tuple[Array, Array, Array]:
        """Values that the deciding cell may take, each record's chances, and those that exempt."""
        index, other = self.owners[exemption.other], self.sample[exemption.other]
        decoder, target = self.fitted.decoders[index], Target(self.fitted, index)
        if target.source.kind == "label":
            exempting = exemption.holds(self.fitted.schema.level_column(index))
            return decoder.candidates(target), decoder.predict_proba(target, table), exempting
        values = other.objects()[other.objects() != 0]
        # A number that is 0 or else about so large has the expected value (1 − chance) × size.
        expected = decoder.predict(target, table).reshape(len(table), -1)
        expected = expected[:, target.source.columns.index(other.name)]
        size = np.abs(as_column(expected, "fills").quantified().values) / np.abs(values).mean()
        zero, middle = (1 - size).clip(0, 1), np.quantile(values, 0.5, method="lower")
        options = to_cells(np.array([0, middle]), other.dtype)
        return options, np.column_stack([zero, 1 - zero]), np.array([True, False])

    def _blank_anyway(self, exemption: Exemption) -> float:
        """How often the columns apply and yet are blank, in records that lack the deciding cell.

        It is 1, and so tells nothing, if people skip these questions together, or if the sample has
        no such record. So it is for zeros, which the network has weighed already.
        """
        if exemption.by_zeros:
            return 1.0
        other = self.sample[exemption.other]
        held = np.any([self.sample[name].observed for name in exemption.columns], axis=0)
        applying = (~exemption.holds(other))[other.observed].mean() * np.sum(~other.observed)
        holding = held[~other.observed].sum()
        return float((max(applying - holding, 0) + 1) / (max(applying, holding) + 1))
