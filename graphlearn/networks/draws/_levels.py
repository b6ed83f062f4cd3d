"""The chained equations of the records, and those of their groups.

A class that belongs to a group, such as a patient's sex, is drawn in a chain with one row for each
group. The chain of the records then takes it as given.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphlearn.core import Array, as_seed, generator, pulse
from graphlearn.imputation.chain import Chain, Variable
from graphlearn.networks.draws._classes import DrawnClass
from graphlearn.networks.encoding import Schema

# From the number of a draw to columns of the rows that inform it, but are not its to draw.
Covariates = Callable[[int], Array]


@dataclass
class Units:
    """The rows of one chain, each of which stands for some of all the rows.

    Attributes
    ----------
    codes : (rows,) of int
        Each row's unit.
    rows : (rows,) of int
        Their places among the records and the sample.
    counted : (rows,) of bool
    """

    codes: Array
    rows: Array
    counted: Array

    def variables(self, drawn: DrawnClass) -> list[Variable]:
        """A class in each unit, as the row that holds most of it has it."""
        pulse()
        gaps = np.isnan(drawn.keys()[self.rows]).sum(axis=1)
        order = np.lexsort((~self.counted, gaps, self.codes))
        best = order[np.unique(self.codes[order], return_index=True)[1]]
        return drawn.variables(self.rows[best], self.any(self.counted))

    def any(self, mask: Array) -> Array:
        return np.bincount(self.codes, mask) > 0

    def means(self, columns: Array) -> list[Array]:
        return [np.bincount(self.codes, own) / np.bincount(self.codes) for own in columns.T]


class Level:
    """One chain, which draws some classes given those of the coarser levels.

    Attributes
    ----------
    units : Units
    classes : dict
        From a class's index to the class, for those that this level draws.
    places : dict
        From a class's index to its variables in the chain, for those of the coarser levels too.
    variables : list of Variable
    names : list
        The column that each of the classes' variables stands for.
    chain : Chain or None
        None if nothing is missing.
    """

    def __init__(
        self,
        schema: Schema,
        units: Units,
        classes: Mapping[int, DrawnClass],
        coarser: list["Level"],
        covariates: Covariates,
        seed: int,
    ) -> None:
        self.units, self.classes = units, classes
        self._coarser, self._covariates = coarser, covariates
        self.places: dict[int, range] = {}
        self.variables: list[Variable] = []
        self.names: list[Hashable] = []
        given = {index: drawn for level in coarser for index, drawn in level.classes.items()}
        for index, drawn in {**classes, **given}.items():
            # A group's label says nothing that its shared part does not.
            informs = index not in schema.of_kind("group")
            own = [replace(variable, informs=informs) for variable in units.variables(drawn)]
            self.places[index] = range(len(self.variables), len(self.variables) + len(own))
            self.names += drawn.columns
            self.variables += own
        self.chain: Chain | None = None
        for j, values in self._given(0).items():
            if j < len(self.names):
                self.variables[j] = replace(self.variables[j], values=values, is_given=True)
            else:
                self.variables.append(Variable.of_covariate(values, units.any(units.counted)))
        if any(len(variable.gaps) for variable in self.variables):
            self.chain = self._chain(schema, as_seed(generator(seed, "level", len(coarser))))

    def _chain(self, schema: Schema, seed: int) -> Chain:
        places = self.places
        hyperedges = [
            [places[member] for member in members if member in places]
            for members in schema.relations
            if len(members) > 2
        ]
        follow_ups = [
            (places[index][0], places[index][1])
            for index, drawn in self.classes.items()
            if drawn.target.source.survival and len(places[index]) == 2
        ]
        return Chain(
            self.variables, seed, hyperedges=hyperedges, follow_ups=follow_ups, given=self._given
        )

    def _given(self, number: int) -> dict[int, Array]:
        """The values, in one draw, of the variables that this chain does not draw."""
        given = dict(enumerate(self.units.means(self._covariates(number)), len(self.names)))
        first = np.unique(self.units.codes, return_index=True)[1]
        for level in self._coarser:
            values, units = level.draw(number), level.units.codes[first]
            for index in level.classes:
                for ours, theirs in zip(self.places[index], level.places[index], strict=True):
                    given[ours] = values[theirs][units]
        return given

    def draw(self, number: int) -> list[Array]:
        """Each variable's value in each unit."""
        if self.chain is not None:
            return self.chain.draw(number)
        given = self._given(number)
        return [given.get(j, variable.values) for j, variable in enumerate(self.variables)]

    def linear_features(self, values: Sequence[Array], but: Sequence[int]) -> Array:
        """The linear features of all the variables ``but`` some, in a draw."""
        pairs = enumerate(zip(self.variables, values, strict=True))
        return np.hstack(
            [v.features_of(x)[:, : v.linear_width * (j not in but)] for j, (v, x) in pairs]
        )
