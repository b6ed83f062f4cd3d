"""Renamed columns: a column of the model is absent, and one of nearly its name is present."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Sequence

from graphlearn.records import Table
from graphlearn.relations._ids import words_in

# A name says the same with or without these, but its numbers may not.
_UNITS = frozenset(
    "kg g mg ug μg ng lb lbs oz km m cm mm in inch inches ft mi miles l dl ml mmol umol μmol mgdl "  # noqa: SIM905
    "mmoll mmhg kpa pct percent usd eur gbp s sec ms hours days weeks months years".split()
)
# In a shorter word, another letter is more likely another word.
_LONG_WORD = 6


def check_names(wanted: Iterable[Hashable], records: Table, known: Iterable[Hashable] = ()) -> None:
    """Refuse records that lack a ``wanted`` column, and have a new one that seems to stand for it.

    ``known`` are the other columns that training had.
    """
    present, wanted = set(records.names), list(wanted)
    familiar = {*wanted, *known}
    spare = [name for name in records.names if name not in familiar]
    # In a list of dicts, some records may lack a key that others have.
    doubtful = [name for name in wanted if name not in present or records.naming == "keys"]
    if not spare or not doubtful or records.naming == "position":
        return
    for name, near in _near_misses(doubtful, spare):
        if name in present:
            held, instead = records[name].observed, records[near].observed
            if not held.any() or not instead.any() or (held & instead).any():
                continue
        raise ValueError(
            f"the model knows the column {name!r}, and the records have {near!r} instead. "
            f"If it is the same, in the same unit, rename it. If not, add an empty {name!r}."
        )


def _near_misses(
    wanted: Sequence[Hashable], spare: Sequence[Hashable]
) -> Iterator[tuple[Hashable, Hashable]]:
    spelled = {key: name for name in spare for key in _spellings(name)}
    ends = {key: name for name in spare for key in _ends(name)}
    whole = {_joined(name): name for name in spare}
    for name in wanted:
        for index, keys in (
            (spelled, _spellings(name)),
            (ends, [_joined(name)]),
            (whole, _ends(name)),
        ):
            yield from ((name, index[key]) for key in keys if key in index)


def _words(name: Hashable) -> list[str]:
    return words_in(unicodedata.normalize("NFKC", str(name))) or [str(name)]


def _joined(name: Hashable) -> str:
    return "".join(_words(name))


def _spellings(name: Hashable) -> list[str]:
    """A name without its case, its spacing, its unit, or one letter of a long word."""
    words = _words(re.sub(r"(?<=\w)\s*[(\[][^\d(\[]*[)\]]$", "", str(name)))
    found = [_joined(name), "".join(words)]
    while len(words) > 1 and words[-1] in _UNITS:
        words = words[:-1]
        found.append("".join(words))
    for at, word in enumerate(words):
        if len(word) >= _LONG_WORD and word.isalpha():
            slips = (word[:cut] + word[cut + 1 :] for cut in range(1, len(word)))
            found += ["".join([*words[:at], slip, *words[at + 1 :]]) for slip in slips]
    return found


def _ends(name: Hashable) -> list[str]:
    """A name's leading words and its trailing words, unless the rest is a number, as in x2."""
    words = _words(name)
    halves = [("".join(words[:cut]), "".join(words[cut:])) for cut in range(1, len(words))]
    return [end for pair in halves if not any(map(str.isdigit, pair)) for end in pair]
