"""A fitted model, and files read the way that it was taught."""

import os
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

import graphlearn as gl
from graphlearn import additive, networks
from graphlearn.cli._data import FileRows, Recoded, carried, in_one_batch, open_files
from graphlearn.cli._images import encoded_columns, image_paths, open_folder
from graphlearn.cli._terminal import count
from graphlearn.core import Array, listing, message_of, nearest, warn
from graphlearn.io.tables import Batch, Known, Options, TableFile, match_names, unnamed
from graphlearn.kernels.protocol import child_classes
from graphlearn.records import FRACTION, TIMES, Table, as_table
from graphlearn.relations import Description, ObjectClass, Relating, check_names, is_named_as_id


@dataclass(frozen=True)
class FittedModel(Description):
    """An ``estimator`` with its description. An adapter stands for the network inside it."""

    estimator: Any = field(kw_only=True)

    @classmethod
    def of(cls, estimator: Any) -> "FittedModel":
        if isinstance(estimator, additive.AdditiveModel):
            return cls(**vars(additive.describe(estimator)), estimator=estimator)
        return cls(**vars(networks.describe(estimator)), estimator=networks.network_of(estimator))

    @property
    def is_network(self) -> bool:
        return isinstance(self.estimator, networks.Network)

    @property
    def declares_relations(self) -> bool:
        """Whether even a prediction is informed by the other rows of its call."""
        return self.is_network and any(not node.inferred for node in self.relating)

    def answers(self, question: str, name: Hashable) -> bool:
        """Whether a class has ``predict_proba``, ``predict_interval`` or ``confidence``."""
        return question in self.questions[name]

    def ask(self, question: str, X: Table, name: Hashable, **options: Any) -> Any:
        """Call one of the estimator's methods. Only a network takes the name of the target."""
        asked = (X, name) if self.is_network else (X,)
        return getattr(self.estimator, question)(*asked, **options)

    def hidden(self, name: Hashable, partial: bool) -> Hashable | None:
        """The class whose columns are not to be read: the target, unless it is to be finished."""
        if partial and not self.answers("partial", name):
            raise ValueError(
                f"--partial is for a set or a sequence, and {name!r} is neither. Leave it out, or "
                "fit with --sets or --sequences."
            )
        return None if partial else name

    def levels(self, name: Hashable) -> Array:
        """What the columns of ``predict_proba`` stand for."""
        levels: Array = self.estimator.levels_[name] if self.is_network else self.estimator.classes_
        return levels

    @classmethod
    def load(cls, path: str, needs_network: str | None = None) -> "FittedModel":
        model = cls.of(gl.load(path))
        if needs_network and not model.is_network:
            raise ValueError(
                f"{path} predicts only {model.target!r}, and {needs_network} needs a network. "
                "Fit one without --target, or with --method gaussian."
            )
        return model

    def find(self, target: str | None) -> Hashable:
        """The class that ``--target`` names, by its own name or by its column."""
        if not self.is_network:
            # A model fitted in Python does not know what its target was called.
            named = not str(self.target).startswith("target")
            if target is not None and named and not match_names([target], [str(self.target)]):
                raise ValueError(f"this model predicts only {self.target!r}, not {target!r}.")
            return self.target
        names = {str(c.columns[0]): c.name for c in self.classes.values() if not c.stacked}
        names |= {str(name): name for name in self.classes}
        if target is None and self.target is None:
            raise ValueError(
                f"this model predicts any of {listing(self.classes)}. Choose with --target."
            )
        if target is None:
            return self.target
        if not (found := match_names([target], names)):
            raise ValueError(f"the model has no {target!r} for --target. {nearest(target, names)}")
        return names[found[target]]

    def columns(self, without: Hashable | None = None) -> dict[str, Known]:
        """What each column held in training."""
        return known_links(self.relating) | {
            str(column): _known(source, column, dtype)
            for source in self.classes.values()
            if source.name != without
            for column, dtype in zip(source.columns, source.dtypes, strict=True)
        }


def known_links(relating: Iterable[Relating]) -> dict[str, Known]:
    """How links and their keys are read, neither of which is a class."""
    known: dict[str, Known] = {}
    for node in (node for node in relating if node.kind == "links"):
        known |= {str(node.column): Known("tokens"), str(node.key): Known()}
    return known


def _known(source: ObjectClass, column: Hashable, dtype: str) -> Known:
    levels = source.dummies.get(column, getattr(source.kernel, "levels_", ()))
    if not source.seen:
        return Known("text")
    if (children := child_classes(source.kernel)) is not None:
        return Known(
            "bags", children={str(c.name): _known(c, c.name, c.dtypes[0]) for c in children}
        )
    if networks.is_built(source.kind):
        return Known("tokens")
    if dtype in ("text", "category") and all(isinstance(level, str) for level in levels):
        return Known("text", tuple(levels))
    if dtype in ("int", "float"):
        if source.units is None:
            return Known("number")
        # A class reads units that the reader leaves as text, as in 70lb.
        unit = source.units.get(column, "")
        return Known("any" if unit.isalpha() and unit != FRACTION else "number", unit=unit)
    return Known("date" if dtype in TIMES[:2] else "any", durations=dtype == "duration")


@dataclass
class Questions:
    """A table to ask a model about. It counts what the model could not use, for `close`."""

    model: FittedModel
    table: TableFile
    known: dict[str, Known]
    others: list[str]
    recoded: Recoded
    empty: int = 0
    unseen: Counter[str] = field(default_factory=Counter)

    @classmethod
    def open(
        cls,
        model: FittedModel,
        files: Sequence[str],
        options: Options,
        target: Hashable | None = None,
    ) -> "Questions":
        known = model.columns(without=None if model.declares_relations else target)
        if len(files) == 1 and os.path.isdir(files[0]):
            encoded = [name for name in encoded_columns(model.classes.values()) if name in known]
            table = open_folder(files[0], encoded, replace(options, known=known))
        else:
            table = open_files(files, replace(options, known=known))
        return cls.about(
            model, table, options, image_paths(table, files, model.classes.values()), target
        )

    @classmethod
    def about(
        cls,
        model: FittedModel,
        table: TableFile,
        options: Options,
        recoded: Recoded,
        target: Hashable | None = None,
    ) -> "Questions":
        known = model.columns(without=target)
        absent = [name for name in known if name not in table.columns]
        if not known:
            raise ValueError(f"this model knows only {target!r}, so it needs --partial.")
        ignored = match_names(options.ignore, table.columns).values()
        apart = [*model.columns(), *map(str, model.unused), str(target), *options.on, *ignored]
        try:
            check_names(known, as_table({name: [] for name in table.columns}), apart)
        except ValueError as error:
            raise ValueError(f"{table.name}: " + message_of(error)) from None
        bags = any(known[name].holds == "bags" for name in absent)
        nest = " For child rows in another file, add --nest FILE --on ID." * bags
        if len(absent) == len(known):
            raise ValueError(
                f"{table.name}: it has none of the model's columns ({listing(known, 5)}). "
                f"Its own are {listing(table.columns, 5)}.{nest}"
            )
        if absent:
            warn(f"{table.name}: it lacks the column(s) {listing(absent)}, taken as missing.{nest}")
        own = match_names([*model.columns(), str(target)], table.columns).values()
        # An id names its row in the output, even if the model learned from it.
        first = next(table.batches(), None)
        cells = first and FileRows.of(first.values, first.cells.lines).table()
        ids = [name for name in own if cells and is_named_as_id(cells[name])]
        # So does its group, its time, its key or its image.
        ids += [str(node.columns[-1]) for node in model.relating]
        used = set(own) - {*options.on, *ids, *recoded}
        if model.declares_relations:  # The other rows' cells of the target are evidence.
            known = model.columns()
        others = [name for name in carried(table) if name not in used]
        return cls(model, table, {n: known[n] for n in known if n not in ignored}, others, recoded)

    def together(self, inferred: bool = False) -> TableFile:
        """The table in the batches to ask about: just one, if its rows inform each other.

        The relations that were ``inferred`` count too if the question uses them, unless that would
        take a streamed table into memory.
        """
        found = inferred and self.model.relating and self.table.in_memory
        return in_one_batch(self.table) if found or self.model.declares_relations else self.table

    def rows(self, batch: Batch) -> FileRows:
        """A batch with every column of the model, each in its training type."""
        values, held = batch.values, np.zeros(batch.values.height, dtype=bool)
        columns = {
            name: values[str(name)]
            for node in self.model.relating
            for name in node.columns
            if str(name) in self.known and str(name) in values
        }
        grouping = {node.name for node in self.model.relating}
        for source in self.model.classes.values():
            for name, dtype in zip(source.columns, source.dtypes, strict=True):
                known = self.known.get(str(name))
                if known is None or not source.seen or str(name) not in values:
                    columns[name] = pl.repeat(None, values.height, eager=True)
                    continue
                recode = self.recoded.get(str(name))
                column = unnamed(recode(batch) if recode else values[str(name)])
                held |= column.is_not_null().to_numpy()
                is_label = known.levels and source.name not in self.model.compared | grouping
                if is_label and column.dtype == pl.String:
                    self.unseen[str(name)] += int((~column.is_in(known.levels)).sum())
                fractional = dtype == "float" and column.dtype != pl.String
                columns[name] = column.cast(pl.Float64) if fractional else column
        self.empty += 0 if self.model.declares_relations else int((~held).sum())
        return FileRows.of(columns, batch.cells.lines)

    def close(self, answer: str) -> None:
        if self.empty:
            warn(f"{count(self.empty, 'empty row')} had nothing to go on, and {answer}.")
        if unseen := +self.unseen:
            warn(
                f"{count(unseen.total(), 'cell')} in {listing(unseen)} held a level that "
                "training had too seldom or never, and so gave no evidence."
            )
