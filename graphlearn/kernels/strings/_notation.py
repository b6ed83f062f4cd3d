"""How a cell spells a sequence: as letters, as tokens in one string, or as a list."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlearn.core import Remedy
from graphlearn.kernels._counting import UnsuitableObjects
from graphlearn.records import is_missing


@dataclass(frozen=True)
class Notation:
    """What divides a string's tokens, if they are not its letters, and the token of a gap."""

    separator: str | None = None
    gap: Hashable = None

    def tokens(self, cell: Any) -> tuple[Any, ...]:
        """A cell's tokens, with None for each gap."""
        if not isinstance(cell, str):
            listed = cell.tolist() if isinstance(cell, np.ndarray) else cell
            return tuple(None if is_missing(t) or t == self.gap else t for t in listed)
        if self.separator is not None:
            parts = map(str.strip, cell.split(self.separator))
            cell = [token for token in parts if token or self.gap == ""] if cell else []
        return tuple(None if token == self.gap else token for token in cell)

    def respelled(self, cell: Any, spellings: dict[str, str]) -> Any:
        """A cell with some of its tokens replaced, in the form that it had."""
        if not isinstance(cell, str):
            tokens = [spellings.get(token, token) for token in cell]
            return tuple(tokens) if isinstance(cell, tuple) else tokens
        if self.separator is None:
            return "".join(spellings.get(letter, letter) for letter in cell)
        parts = ((part, part.strip()) for part in cell.split(self.separator))
        return self.separator.join(p.replace(t, spellings.get(t, t)) for p, t in parts)

    def screen(self, cells: Any) -> None:
        """Refuse the cells that are no sequences."""
        if faulty := [place for place, cell in enumerate(cells) if not _is_sequence(cell)]:
            as_text = Remedy("Convert such objects with str", "Name the column with --labels")
            remedy: str = as_text + ", or declare a kernel that suits them."
            raise UnsuitableObjects(faulty, "a string or a list of tokens", remedy)
        if self.separator is not None or self.gap is None or is_letter(self.gap):
            return
        if faulty := [place for place, cell in enumerate(cells) if isinstance(cell, str)]:
            remedy = "Declare the separator of its tokens, or a gap of one letter."
            raise UnsuitableObjects(faulty, f"lists, to have the gap {self.gap!r}", remedy)


def is_letter(token: Any) -> bool:
    return isinstance(token, str) and len(token) == 1


def _is_sequence(cell: Any) -> bool:
    if isinstance(cell, str):
        return True
    if isinstance(cell, np.ndarray) and (cell.ndim != 1 or cell.dtype != object):
        return cell.ndim == 1
    if isinstance(cell, list | tuple | np.ndarray):
        return all(issubclass(kind, Hashable) for kind in set(map(type, cell)))
    return False
