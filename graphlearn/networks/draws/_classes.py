"""Each class as variables of the chained equations, and their draws as fills.

The chain's rows are the records that were asked about, followed by those of the sample.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable

import numpy as np

from graphlearn.core import Array, cached_property
from graphlearn.imputation.chain import Variable
from graphlearn.networks.beliefs import Target
from graphlearn.networks.decoders import Decoder, SequenceDecoder
from graphlearn.networks.draws._wide import WideVectors
from graphlearn.networks.filling import Rules
from graphlearn.networks.filling._scales import find_scale
from graphlearn.records import Column, Fills, Table, object_array, to_cells, with_named

# The most features that stand for a label or an object.
_COVARIATES = 32
# Up to this width each coordinate of a vector is a variable, which is slower but more faithful.
_NARROW = 24
# Each round draws every so-manyth gap of a sequence, given those of the rounds before. Gaps that
# are drawn at once are then far apart.
_ROUNDS = 6


class DrawnClass(ABC):
    """One class of a network, in some records and in the sample.

    Attributes
    ----------
    columns : list
        The column that each of its variables stands for.
    is_copied_whole : bool
        Whether its variables settle a draw, so that rows which share them get the same.
    """

    def __init__(self, target: Target, table: Table) -> None:
        self.target, self.table, self.given = target, table, target.source.read(table)
        self.columns = [target.source.columns[0]]
        self.is_copied_whole = target.source.kind != "sequence"

    def has_gaps(self) -> bool:
        return bool(np.isnan(self.keys()[: len(self.table)]).any())

    @abstractmethod
    def keys(self) -> Array:
        """Numbers ``(rows, k)`` that are equal for equal objects, and NaN for none."""

    @abstractmethod
    def variables(self, rows: Array, counted: Array) -> list[Variable]:
        """The variables in some of the rows."""

    @abstractmethod
    def fills(
        self, drawn: list[Array], context: Callable[[], Array], rng: np.random.Generator
    ) -> Fills:
        """From a draw of the variables; ``context`` gives the other classes' covariates in it."""


class DrawnObjects(DrawnClass):
    """A label, a string, a graph, a set or a sequence: a donor gives its whole object."""

    def __init__(self, target: Target, table: Table, decoder: Decoder) -> None:
        super().__init__(target, table)
        self.decoder, both = decoder, [self.given, target.sample]
        self.absent = np.flatnonzero(target.is_absent(table))
        if len(levels := target.domain.levels):
            self.objects = levels
            self.features = self._encode(target.schema.level_column(target.index))
            self.codes = np.concatenate([column.index_in(levels) for column in both])
            return
        objects: list[Array] = []
        features, codes = [], []
        for column in both:
            distinct, own = column.distinct()
            codes.append(np.where(own < 0, -1, own + sum(map(len, objects))))
            if len(distinct):
                firsts = np.unique(own, return_index=True)[1][-len(distinct) :]
                objects.append(distinct)
                features.append(self._encode(column.take(firsts)))
        self.objects, self.features, self.codes = map(np.concatenate, (objects, features, codes))

    def _encode(self, column: Column) -> Array:
        features = self.target.encoder.encode(column)[0]
        if self.target.source.kind == "label" and features.shape[1] > _COVARIATES:
            # The leading features tell only the commonest levels apart; mixtures tell them all.
            mixing = np.random.default_rng(0).standard_normal((features.shape[1], _COVARIATES // 2))
            return np.hstack([features[:, : _COVARIATES // 2], features @ mixing])
        return features[:, :_COVARIATES]

    def keys(self) -> Array:
        labelled = len(self.target.domain.levels)
        keys = np.arange(len(self.objects)) if labelled else self.features.sum(axis=1).round(6)
        return np.append(keys, np.nan)[self.codes, None]

    def variables(self, rows: Array, counted: Array) -> list[Variable]:
        return [Variable.of_objects(self.codes[rows], counted, self.features)]

    def fills(
        self, drawn: list[Array], context: Callable[[], Array], rng: np.random.Generator
    ) -> Fills:
        objects = self.objects[drawn[0][self.absent].astype(int)]
        return self.decoder.fills(self.target, self.table, self.absent, objects)


class DrawnSequences(DrawnObjects):
    """A sequence, whose gaps are drawn too, be it the record's own or a donor's."""

    decoder: SequenceDecoder

    @cached_property
    def _rows(self) -> Array:
        unfinished = self.decoder.unfinished(self.target, self.table)
        return np.union1d(self.absent, np.flatnonzero(unfinished))

    def has_gaps(self) -> bool:
        return len(self._rows) > 0

    def fills(
        self, drawn: list[Array], context: Callable[[], Array], rng: np.random.Generator
    ) -> Fills:
        target, table, rows = self.target, self.table, self._rows
        donated = map(target.source.notation.tokens, self.objects[drawn[0][rows].astype(int)])
        tokens = self._finished(table.take(rows), object_array(donated), rng)
        return self.decoder.fills(target, table, rows, tokens)

    def _finished(self, records: Table, sequences: Array, rng: np.random.Generator) -> Array:
        """The tokens of one sequence for each record, with one drawn for each None."""
        name, tokens = self.target.source.columns[0], object_array(map(list, sequences))
        gaps = [[at for at, token in enumerate(own) if token is None] for own in tokens]
        for turn in range(min(_ROUNDS, max(map(len, gaps), default=0))):
            rows = np.flatnonzero([len(own) > turn for own in gaps])
            asked = records.take(rows)
            column = Column(name, "object", tokens[rows], np.arange(len(rows)), asked.rows)
            drawn = self.decoder.draw_gaps(self.target, with_named(asked, column), rng)
            for row, own in zip(rows, drawn, strict=True):
                for at in gaps[row][turn::_ROUNDS]:
                    tokens[row][at] = own[at]
        return object_array(map(tuple, tokens))


class DrawnNumbers(DrawnClass):
    """A number or a vector. Of a wide vector, only coordinates with bounds stand alone."""

    def __init__(
        self, target: Target, table: Table, rules: Rules, taken: Collection[Hashable]
    ) -> None:
        super().__init__(target, table)
        source, self.rules = target.source, rules
        self.width = width = max(source.width, 1)
        self.values = np.vstack(
            [c.values.reshape(len(c), width) for c in (self.given, target.sample)]
        )
        self.names = source.columns if source.stacked else source.columns * width
        self.open = [
            at
            for at, name in enumerate(self.names)
            if name not in taken
            and not np.isnan(target.sample.values.reshape(-1, width)[:, at]).all()
        ]
        self.alone = [at for at in self.open if width <= _NARROW or self._is_bound(at)]
        self.rest = [at for at in self.open if at not in self.alone]
        self.columns = [self.names[at] for at in self.alone + self.rest[:1]]
        self.is_copied_whole = not self.rest
        self.wide: WideVectors | None = None

    def _of(self, at: int, ends: tuple[Array, ...]) -> Array:
        """One coordinate of the arrays that the rules have for its column."""
        return np.array([end[..., at] if np.ndim(end) > 1 else end for end in ends])

    def _is_bound(self, at: int) -> bool:
        """Whether the user's bounds cut into the training range."""
        if self.names[at] not in self.rules.bounds:
            return False
        (low, high), domain = self._of(at, self.rules.bounds[self.names[at]]), self.target.domain
        return bool((low > domain.low[at]).any() or (high < domain.high[at]).any())

    def keys(self) -> Array:
        return self.values

    def _number(self, at: int, rows: Array, counted: Array) -> Variable:
        bounds, name = None, self.names[at]
        if name in self.rules.bounds:
            bounds = np.tile([[-np.inf], [np.inf]], len(self.values))
            low, high = bounds[:, : len(self.table)] = self._of(at, self.rules.widest(name))
            # A whole number stands for the values that round to it.
            if self.target.domain.whole[at]:
                whole = np.flatnonzero(np.ceil(low) <= np.floor(high))
                bounds[:, whole] = np.ceil(low[whole]) - 0.499, np.floor(high[whole]) + 0.499
            bounds = bounds[:, rows]
        values = self.values[rows, at]
        listed = find_scale(values[counted]) is not None
        return Variable.of_numbers(values, counted, bounds, listed=listed)

    def variables(self, rows: Array, counted: Array) -> list[Variable]:
        variables = [self._number(at, rows, counted) for at in self.alone]
        if self.rest:
            # Only the chain of the records asks for it, and always with the same rows.
            self.wide = self.wide or WideVectors.of(self.values[rows][:, self.rest], counted)
            variables.append(self.wide.variable())
        return variables

    def fills(
        self, drawn: list[Array], context: Callable[[], Array], rng: np.random.Generator
    ) -> Fills:
        n, source = len(self.table), self.target.source
        values, gaps = self.values[:n].copy(), np.isnan(self.values[:n])
        for at, column in zip(self.alone, drawn, strict=False):
            values[:, at] = np.where(gaps[:, at], column[:n], values[:, at])
        if self.wide is not None and gaps[:, self.rest].any():
            wide = self.wide.draw(drawn[-1][:n].astype(int), context(), rng)
            held = self.wide.vectors
            values[:, self.rest] = wide.clip(np.fmin.reduce(held), np.fmax.reduce(held))
        if not source.stacked and source.width and source.dtypes[0] not in ("int", "float"):
            rows = np.flatnonzero(gaps.any(axis=1))
            valid = self.rules.valid(self.names[0], rows, values[rows], wide=True)
            return (
                {self.names[0]: (rows, np.where(gaps[rows], valid, values[rows]))}
                if self.open
                else {}
            )
        fills = {}
        for at in self.open:
            rows, name = np.flatnonzero(gaps[:, at]), self.names[at]
            valid = self.rules.valid(name, rows, values[rows, at], wide=True)
            fills[name] = rows, to_cells(valid, source.dtypes[at])
        return fills
