"""Columns that look like sets, sequences or links, and the flag that would declare them so."""

import re
import shlex
from collections.abc import Collection

import numpy as np
import polars as pl

from graphlearn.io.tables import spell, unnamed
from graphlearn.networks import DECODERS
from graphlearn.relations import ObjectClass

# How many distinct cells are looked at, and the fewest that show a pattern.
_LOOK, _FEWEST = 2000, 10
# For each separator, in how many distinct cells a token must occur on average. The words of
# ordinary text repeat too, so a space needs more.
_REUSE = {"|": 3, ";": 3, ",": 4, " ": 15}
# Prose has more words than this, and a sequence of letters no more letters than the alphabet.
_MOST_WORDS, _MOST_LETTERS = 100, 26
# Strings of unequal length that are shorter than this are more likely names than sequences.
_LONG = 15
# This share of a column's tokens must be ids, for it to hold links. They must also be of many rows,
# since any set of small codes is among the row numbers.
_MATCHED, _SPREAD = 0.9, 0.2


def _split(cells: list[str]) -> tuple[str, str] | None:
    """The kind and the separator of cells that are made of recurring tokens."""
    for separator, reuse in _REUSE.items():
        split = [[token.strip() for token in cell.split(separator)] for cell in cells]
        sizes = np.array([len(tokens) for tokens in split])
        vocabulary = len({token for tokens in split for token in tokens})
        if np.mean(sizes > 1) < 0.5 or sizes.sum() < reuse * vocabulary:
            continue
        if separator == " " and vocabulary > _MOST_WORDS:
            continue
        repeating = np.mean([len(set(tokens)) < len(tokens) for tokens in split]) > 0.05
        if repeating or sizes.min() < sizes.max():
            return "sequence" if repeating else "set", separator
    return None


def _are_letters(cells: list[str]) -> bool:
    text, lengths = "".join(cells), np.array([len(cell) for cell in cells])
    regular = lengths.min() == lengths.max() > 3 or lengths.mean() >= _LONG
    return bool(regular and text.isalpha() and len(set(text)) <= _MOST_LETTERS)


def advice_on_links(values: pl.DataFrame, ids: Collection[str]) -> dict[str, str]:
    """What to say of each column of text that lists other rows by one of the ``ids``."""
    advice = {}
    for key in ids:
        keys = set(spell(unnamed(values[key])))
        for column in (c for c in values if c.dtype == pl.String and c.name not in ids):
            cells = unnamed(column).drop_nulls().head(_LOOK)
            tokens = set(re.split(f"[{''.join(_REUSE)}]+", " ".join(cells)))
            least = max(_MATCHED * len(tokens), _SPREAD * len(cells), _FEWEST)
            if len(tokens & keys) >= least:
                advice[column.name] = (
                    f"{column.name!r} lists values of {key!r}. To relate the rows by them, add "
                    f"--links {shlex.quote(f'{column.name}={key}')}."
                )
    return advice


def advice_on_kind(column: pl.Series, source: ObjectClass) -> str | None:
    """What to say of a column that is not declared as the set or sequence that it resembles."""
    if source.kind not in ("label", "object"):
        return None
    found = ("set", "") if DECODERS["set"].suits(source) else None
    if found is None and column.dtype == pl.String:
        cells = unnamed(column).drop_nulls().unique(maintain_order=True).head(_LOOK).to_list()
        if len(cells) >= _FEWEST:
            letters = source.kind == "object" and _are_letters(cells)
            found = ("sequence", "") if letters else _split(cells)
    if found is None:
        return None
    kind, separator = found
    flag = shlex.quote(f"{column.name}={separator}" if separator else column.name)
    return f"{column.name!r} looks like {kind}s. To predict new ones, add --{kind}s {flag}."
