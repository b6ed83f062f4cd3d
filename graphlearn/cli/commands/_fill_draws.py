"""``fill --draws`` and the flags that go with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np
import polars as pl

from graphlearn.cli._data import beside
from graphlearn.cli._terminal import count, say
from graphlearn.cli.commands._fill_rules import Condition, FillRules, read_number
from graphlearn.cli.commands._filler import Filled, Filler, sample
from graphlearn.core import Array, warn
from graphlearn.io.tables import Batch, unnamed, with_settings


@dataclass(frozen=True)
class Draws:
    """The flags as typed. Without ``--draws``, there are none to make."""

    draws: int | None
    seed: int | None
    original: bool
    shift: Sequence[str]
    survival: str | None

    def __post_init__(self) -> None:
        for flag in fields(self) if self.draws is None else ():
            if (value := getattr(self, flag.name)) or (value is not None and flag.name == "seed"):
                raise ValueError(f"--{flag.name} goes with --draws. Add --draws 20, or drop it.")

    def __bool__(self) -> bool:
        return self.draws is not None

    @property
    def first(self) -> int:
        """The number of the first copy."""
        return 0 if self.original else 1

    def sample(self, filler: Filler, whole: Batch) -> list[Filled]:
        ruled = filler.ruled(whole, shift=_shifts(self.shift, filler.rules, whole))
        return sample(filler.asked.model, self.draws or 0, self.seed, ruled)

    def numbered(self, copies: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Each copy under its number. After the original, mice needs the rows' numbers too."""
        for number, copy in enumerate(copies, self.first):
            rows = [pl.int_range(1, copy.height + 1, eager=True).alias(".id")]
            yield with_number(copy, number, *rows if self.original else ())

    def advise(self) -> None:
        if self.draws and self.draws > 1:
            each = f"each of the {count(self.draws, 'draw')}"
            say(f"Analyse {each} by itself, and pool them by Rubin's rules.")
        if self.original:
            say('Draw 0 is the table with its gaps. In R, use mice::as.mids(table, .imp = "draw").')


def _shifts(entries: Sequence[str], rules: FillRules, whole: Batch) -> dict[str, Array]:
    """What is added to each row's draw, from entries such as ``late=2`` and ``late=2:arm=drug``."""
    table, shifts = rules.table, dict[str, Array]()
    for entry in entries:
        ((name, setting),) = with_settings([entry], table.columns, "--shift").items()
        amount, _, condition = setting.partition(":")
        if not amount or (condition and not set(condition) & set("=<>")):
            raise ValueError(
                "--shift takes a column and an amount, alone or with a condition, as in late=2 or "
                f"'late=2:arm=drug'; got {entry!r}."
            )
        values, rows = unnamed(whole.values[name]), np.ones(whole.values.height, dtype=bool)
        if name not in rules.columns or not (
            values.dtype.is_numeric() or values.dtype.is_temporal()
        ):
            raise ValueError(
                f"--shift is for numbers or times that are drawn, and {name!r} is not."
            )
        if condition:
            among = Condition.read(f"{name}:{condition}", table, "--shift")
            holds = among.holds(whole.values[among.other])
            if unknown := int((holds.is_null() & values.is_null()).sum()):
                warn(f"--shift skips {count(unknown, 'gap')} where {among.other!r} is missing.")
            rows = holds.fill_null(False).to_numpy()
        if not values.filter(rows).has_nulls():
            warn(f"--shift {entry} changes nothing, as there is no such gap.")
        number = read_number(amount.strip(), name, table.readings[name].mark, "--shift")
        shifts[name] = shifts.get(name, 0) + number * rows
    return shifts


def with_number(frame: pl.DataFrame, draw: int, *more: pl.Series) -> pl.DataFrame:
    ours = [pl.repeat(draw, frame.height, eager=True).alias("draw"), *more]
    return pl.DataFrame([*ours, *beside(frame.get_columns(), ours).get_columns()[: -len(ours)]])
