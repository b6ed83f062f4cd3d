"""How the rows of the chain are related: their groups, and the parts that they share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

import numpy as np
import scipy.sparse

from graphlearn.core import Array, cached_property, generator
from graphlearn.imputation.chain import SharedParts
from graphlearn.networks.draws._classes import DrawnClass
from graphlearn.networks.draws._levels import Covariates, Units
from graphlearn.networks.filling import is_group_constant
from graphlearn.networks.questions import FittedNetwork
from graphlearn.networks.related import ByGroup, ByTime, Layout, Way, panels_of, ways_of
from graphlearn.numerics.related import RecordKernel
from graphlearn.records import Table, concat_columns

# The leading features by which a label or an object is related.
_FEATURES = 4
# The most fixed effects, and the groups that each needs.
_EFFECTS, _GROUPS_AN_EFFECT = 24, 4
# In spans of all the times: further than any way carries.
_FAR = 1000
# The draws whose shared parts are kept, since each level asks for them in turn.
_KEPT_DRAWS = 6


@dataclass
class Relations:
    """The relations of some rows of the records and the sample.

    Attributes
    ----------
    fitted : FittedNetwork
    whole : Layout
        Of all the records, and then all the sample.
    rows, counted : (rows,)
    is_called : (rows,) of bool
        Whether each is one of the records, or the sample's copy of one.
    """

    fitted: FittedNetwork
    whole: Layout
    rows: Array
    counted: Array
    is_called: Array

    @classmethod
    def read(cls, fitted: FittedNetwork, table: Table, *rows: Array) -> "Relations":
        """A record joins the sample's rows of its group, but has links only among the records."""
        schema, kept = fitted.schema, len(fitted.sample[0])
        groups, times = (
            [concat_columns([schema.encoders[q].source.read(table), fitted.sample[q]]) for q in own]
            for own in map(schema.of_kind, ("group", "time"))
        )
        time = times[0].quantified().values if times else np.full(len(table) + kept, np.nan)
        links = [
            scipy.sparse.block_diag([own, scipy.sparse.csr_array((kept, kept))], "csr")
            for own in Layout.read(schema, table).links
        ]
        return cls(fitted, Layout([column.distinct()[1] for column in groups], time, links), *rows)

    @cached_property
    def layout(self) -> Layout:
        return self.whole.take(self.rows)

    def _kernels(self, ways: Sequence[Way]) -> list[RecordKernel]:
        """Time relates only the records of one call, so the sample's are moved far from them."""
        time = self.layout.time
        span = np.nan_to_num(np.fmax.reduce(time) - np.fmin.reduce(time))
        apart = replace(self.layout, time=time + _FAR * span * ~self.is_called)
        return [way.kernel(apart) for way in ways]

    def units(self, group: int | None) -> Units:
        """The groups, among which a row that has none stands alone; or for None, the rows."""
        codes = np.arange(len(self.rows))
        if group is not None:
            own = self.layout.groups[group]
            codes = np.unique(np.where(own < 0, -1 - codes, own), return_inverse=True)[1]
        return Units(codes, self.rows, self.counted)

    def homes(self, classes: Mapping[int, DrawnClass]) -> dict[int, int]:
        """For each class that varies within no group of some kind, the coarsest such kind."""
        homes: dict[int, int] = {}
        groups, training = self.whole.groups, slice(-len(self.fitted.sample[0]), None)
        for group in sorted(range(len(groups)), key=lambda g: len(np.unique(groups[g]))):
            for index, drawn in classes.items():
                codes = (np.where(np.isnan(k), -1, np.unique_inverse(k)[1]) for k in drawn.keys().T)
                if drawn.is_copied_whole and all(
                    is_group_constant(
                        *((groups[group][at], own[at]) for at in (training, self.rows))
                    )
                    for own in codes
                ):
                    homes.setdefault(index, group)
        return homes

    def _ways(self, rng: np.random.Generator) -> list[Way]:
        """Those that help to predict, and those of the groups however little they do.

        A slight likeness within groups hardly improves a fill, but it decides a standard error.
        The groups' own ways come first, so that a group's place is that of its kernel.
        """
        ways: list[Way] = [ByGroup((group,)) for group in range(len(self.layout.groups))]
        ways += self.fitted.related.ways if self.fitted.related else []
        if not any(isinstance(way, ByTime) and way.groups for way in ways):
            possible = ways_of(self.layout, False, rng)
            ways += [way for way in possible if isinstance(way, ByTime) and way.groups][-1:]
        return list(dict.fromkeys(ways))

    def shared_parts(
        self, classes: Mapping[int, DrawnClass], homes: Mapping[int, int], seed: int
    ) -> Covariates:
        """For each draw, the shared part of each feature that varies within the groups."""
        rng, schema = generator(seed, "shared parts"), self.fitted.schema
        features = {q: self._features(drawn, homes.get(q)) for q, drawn in classes.items()}
        related = [q for q in classes if q not in schema.of_kind("group") + schema.of_kind("time")]
        if set(related) <= set(homes) or not (ways := self._ways(rng)):
            return lambda _: np.zeros((len(self.rows), 0))
        values = np.hstack([features[q] for q in related])
        home = np.concatenate([[homes.get(q, -1)] * features[q].shape[1] for q in related])
        kernels, fixed = self._kernels(ways), self._fixed(features, homes)
        panels = [
            (varies, SharedParts.fit(kernels, fixed, values[:, own], self.counted, home[own], rng))
            for own in panels_of(np.nan_to_num(values))
            if (varies := home[own] < 0).any()
        ]

        @lru_cache(_KEPT_DRAWS)
        def draw(number: int) -> Array:
            own = generator(seed, "shared parts", number)
            return np.hstack([parts.draw(own)[:, kept] for kept, parts in panels], dtype=np.float32)

        return draw

    def _features(self, drawn: DrawnClass, home: int | None) -> Array:
        """A class's leading features in each row, or NaN. A group's class is known to all of it."""
        units, parts = self.units(home), []
        for variable in units.variables(drawn):
            held = ~np.isnan(variable.values)
            parts.append(np.full((len(held), min(variable.linear_width, _FEATURES)), np.nan))
            parts[-1][held] = variable.features_of(variable.values[held])[:, : parts[-1].shape[1]]
        return np.hstack([np.zeros((units.codes.max() + 1, 0)), *parts])[units.codes]

    def _fixed(self, features: Mapping[int, Array], homes: Mapping[int, int]) -> Array:
        """The mean, the time, declared interactions, and each group's class times the time.

        The covariances would shrink these. A factor that is missing counts as its mean.
        """
        schema = self.fitted.schema
        times = [(q,) for q in schema.of_kind("time")]
        products = [*times, *((*time, q) for time in times for q in homes)]
        complete = [q for q, own in features.items() if not np.isnan(own).any()]
        hyperedges = (members for members in schema.relations if len(members) > 2)
        declared = (tuple(q for q in members if q in complete) for members in hyperedges)
        products[1:1] = [members for members in declared if len(members) > 1]
        columns = [
            np.nan_to_num(np.prod(factors, axis=0))
            for members in dict.fromkeys(tuple(sorted(members)) for members in products)
            if features.keys() >= set(members)
            for factors in product(*(features[q].T for q in members))
        ]
        most = min(_EFFECTS, 2 + len(np.unique(self.layout.finest)) // _GROUPS_AN_EFFECT)
        return np.column_stack([np.ones(len(self.rows)), *columns[:most]])
