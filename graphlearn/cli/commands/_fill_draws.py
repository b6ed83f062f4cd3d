"""``fill --draws`` and the flags that go with it."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import polars as pl

from graphlearn.cli._data import beside
from graphlearn.cli._terminal import count, say
from graphlearn.cli.commands._filler import Filled, Filler, sample
from graphlearn.io.tables import Batch


@dataclass(frozen=True)
class Draws:
    """The flags as typed. Without ``--draws``, there are none to make."""

    draws: int | None
    seed: int | None
    original: bool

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
        return sample(filler.asked.model, self.draws or 0, self.seed, filler.ruled(whole))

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
            say("Draw 0 is the table with its gaps.")


def with_number(frame: pl.DataFrame, draw: int, *more: pl.Series) -> pl.DataFrame:
    ours = [pl.repeat(draw, frame.height, eager=True).alias("draw"), *more]
    return pl.DataFrame([*ours, *beside(frame.get_columns(), ours).get_columns()[: -len(ours)]])
