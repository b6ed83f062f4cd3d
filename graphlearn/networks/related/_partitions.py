"""On Dask, records are related within a partition, so a group must not span two."""

from collections.abc import Hashable, Iterable
from functools import partial
from typing import Any

from graphlearn.core import Remedy
from graphlearn.records import Chunks, Table
from graphlearn.relations import Relating


def check_groups_whole(relating: Iterable[Relating], chunks: Chunks) -> None:
    """Refuse a declared group whose records lie in several partitions. It takes one pass."""
    names = [node.column for node in relating if node.kind == "group" and not node.inferred]
    if not names or chunks.whole() is not None:
        return
    homes: dict[tuple[Hashable, Any], int] = {}
    for name, partition, values in chunks.total(partial(_values, names), "Checking groups"):
        for value in values:
            if (home := homes.setdefault((name, value), partition)) != partition:
                raise ValueError(
                    f"the group {value!r} of {name!r} has records in partitions {home} and "
                    f"{partition}, and records are related only within one. "
                    + Remedy(
                        f"Gather each group with X = X.shuffle({name!r}).persist(), or pass "
                        "X.compute().",
                        "Keep each group in one file, or leave --scheduler out.",
                    )
                )


def _values(names: list[Hashable], table: Table) -> list[tuple[Hashable, int, list[Any]]]:
    return [(name, table.part[0], table[name].distinct()[0].tolist()) for name in names]
