"""A column of links as an adjacency matrix."""

import re
from collections.abc import Iterable
from itertools import chain, repeat
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array, Remedy, listing, warn
from graphlearn.records import Column, Table, is_missing
from graphlearn.relations import Relating, without_blanks


def read_links(node: Relating, table: Table, *, must_match: bool) -> Any:
    """Ones between the records that either links to the other. A link to itself does nothing."""
    place, column = _places(node, without_blanks(table[node.key])), table[node.column]
    cells, codes = column.distinct()
    listed = [_keys_in(cell, node.separator) for cell in cells.tolist()]
    keys, sizes = list(chain.from_iterable(listed)), np.fromiter(map(len, listed), int, len(listed))
    ends = np.fromiter(map(place.get, keys, repeat(-1)), int, len(keys))
    _check_matches(node, keys, ends, place, must_match)
    starts, found = np.repeat(np.arange(len(cells)), sizes), ends >= 0
    shape = len(cells) + 1, len(table)
    of_cell = scipy.sparse.csr_array((np.ones(found.sum()), (starts[found], ends[found])), shape)
    links = scipy.sparse.triu((own := of_cell[codes]) + own.T, 1)
    return scipy.sparse.csr_array((links + links.T).sign())


def _spelled(key: Any) -> str:
    """A key as text, so that 12, 12.0 and "12" are one."""
    return str(int(key) if isinstance(key, float | np.floating) and key % 1 == 0 else key).strip()


def _keys_in(cell: Any, separator: str | None) -> list[str]:
    if isinstance(cell, str):
        cell = cell.split(separator) if separator else [cell]
    elif not isinstance(cell, Iterable):
        cell = [cell]
    return [text for key in cell if not is_missing(key) and (text := _spelled(key))]


def _places(node: Relating, keys: Column) -> dict[str, int]:
    rows = np.flatnonzero(keys.observed)
    spelled = list(map(_spelled, keys.objects().tolist()))
    place = dict(zip(spelled[::-1], rows[::-1].tolist(), strict=True))
    if len(place) < len(rows):
        again = np.zeros(len(keys), dtype=bool)
        again[rows] = [place[key] != row for key, row in zip(spelled, rows, strict=True)]
        raise keys.complaint(
            again,
            f"is the key of the links {node.name!r}, and so must not repeat",
            "Give each record a key of its own, or merge the records that share one.",
        )
    return place


def _check_matches(
    node: Relating, keys: list[str], ends: Array, place: dict[str, int], must_match: bool
) -> None:
    unknown = list(dict.fromkeys(keys[at] for at in np.flatnonzero(ends < 0)))
    for text in unknown[:100]:
        for mark in set(re.findall("[|;, ]", text)):
            if all(part.strip() in place for part in text.split(mark)):
                raise ValueError(
                    f"the links {node.name!r} hold {text!r}, which is several keys in one. "
                    + Remedy(f"Declare separator={mark!r} on the node.", "Use one separator.")
                )
    if must_match and not (ends >= 0).any():
        held = f"They hold {listing(unknown, 3)}" if unknown else "They are all empty"
        raise ValueError(
            f"none of the links {node.name!r} matches a key in {node.key!r}. {held}, and the keys "
            f"are {listing(list(place)[:-4:-1], 3) or 'all missing'}. Name the column whose values "
            "they hold as their key, and spell both alike."
        )
    if unknown:
        warn(
            f"the links {node.name!r} name {len(unknown):,} key(s) that no record has, such as "
            f"{unknown[0]!r}. Links act among the records of one call, so pass those records too."
        )
