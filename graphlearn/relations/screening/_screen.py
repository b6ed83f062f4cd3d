"""The first step of every fit: leave out id columns and duplicated rows."""

from collections.abc import Collection, Hashable, Sequence

from graphlearn.core import listing, warn
from graphlearn.records import Chunks, Table, without_copies
from graphlearn.relations._ids import find_ids

# Of a stream or a Dask frame, at most these many rows are judged, and these many cells.
_HEAD_ROWS, _HEAD_CELLS = 200_000, 8_000_000

SCREENING_NOTICES = "left out .*(an id only names its row|repeat another)"


def screen(
    chunks: Chunks, names: Sequence[Hashable], declared: Collection[Hashable]
) -> tuple[Chunks, list[Hashable]]:
    """The records without their copies, and the columns ``names`` without their ids.

    A column that the user ``declared`` is never an id. What is left out gets a notice.
    """
    size = min(_HEAD_ROWS, _HEAD_CELLS // max(len(names), 1))
    table, is_all = chunks.head(names, size)
    # An id hides the copies if it was added after them, and they hide it if it was there before.
    used = _without_ids(table, names, declared)
    chunks, copies, n = without_copies(chunks, used, table, None if is_all else size)
    if copies:
        warn(
            f"left out {copies:,} of {n:,} rows that repeat another, as after a join. "
            "A copy teaches nothing new, and would make the model too sure of itself."
        )
        used = _without_ids(chunks.head(used, size)[0], used, declared)
    warn_of_ids(sorted(set(names) - set(used), key=names.index))
    return chunks, used


def _without_ids(
    table: Table, names: Sequence[Hashable], declared: Collection[Hashable]
) -> list[Hashable]:
    ids = find_ids(table, names, declared)
    return [name for name in names if name not in ids]


def warn_of_ids(ids: Sequence[Hashable]) -> None:
    if ids:
        warn(
            f"left out {listing(ids)}: an id only names its row. To learn from it all the same, "
            "declare it in the graph."
        )
