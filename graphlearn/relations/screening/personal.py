"""Values that belong to one person or one row, and so must not be copied into another's."""

import re

from graphlearn.core import Array
from graphlearn.records import Column
from graphlearn.relations._ids import LOOK, are_codes, is_named_as_id, words_in

_HEADER = re.compile(
    "((first|last|full|given|family|sur|user|nick|patient|customer|client|employee) ?)?name"
    "|(.* )?(e ?mail|(tele)?phone|mobile|address|passport|iban|login)( (address|number|no))?"
)
# An e-mail address, or a telephone or account number.
_CONTACT = re.compile(r"[^\s@]+@[^\s@]+\.\w+|\+?[\d\s()-]{10,}")
# A name or a street address has at most so many words, and one at most in lower case, as in "van".
_MOST_WORDS = 8
# Titles of books or films are capitalised like names, but over this share hold such a word.
_TITLES, _PARTICLE = 0.1, re.compile(r"(?i)\b(the|of|and|in|for|with|on|to)\b")


def nearly_names_rows(levels: Column, counts: Array) -> bool:
    """Whether a label, whose ``levels`` occur ``counts`` times, is nearly an identifier.

    It is if k levels have at most √k / 2 rows each on average, or if they are contact details.
    """
    return len(counts) ** 1.5 >= 2 * counts.sum() or (len(counts) > 2 and _are_contacts(levels))


def levels_name_people(levels: Column, counts: Array) -> bool:
    """Whether a label is nearly an identifier, and its levels are mostly unique or personal."""
    return nearly_names_rows(levels, counts) and (
        2 * len(counts) > counts.sum() or _are_contacts(levels) or _are_names(levels.values)
    )


def names_people(column: Column) -> bool:
    """Whether objects are names, addresses or serial numbers, and not texts or molecules."""
    cells = column.distinct()[0][:LOOK]
    if not len(cells) or not all(isinstance(cell, str) for cell in cells):
        return False
    return _are_names(cells) or _are_contacts(column) or are_codes(cells)


def _are_contacts(column: Column) -> bool:
    """Whether the header or the cells show that each value stands for someone."""
    if _HEADER.fullmatch(" ".join(words_in(column.name))) or is_named_as_id(column):
        return True
    cells = [cell for cell in column.distinct()[0][:LOOK] if isinstance(cell, str)]
    return 2 * sum(bool(_CONTACT.fullmatch(cell)) for cell in cells) > len(cells)


def _are_names(cells: Array) -> bool:
    texts = list(map(str, cells[:LOOK]))
    titles = sum(bool(_PARTICLE.search(text)) for text in texts) > _TITLES * len(texts)
    return not titles and 2 * sum(map(_is_name, texts)) > len(texts)


def _is_name(text: str) -> bool:
    words = text.split()
    capitalised = sum(word.istitle() and not word.isupper() for word in words)
    lower = sum(map(str.islower, words))
    return 2 <= capitalised <= len(words) <= _MOST_WORDS and lower <= 1
