"""A stream that only this process can read, worked on by the active Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from graphlearn.core import threads, track
from graphlearn.records._table import Table
from graphlearn.records.chunks._chunks import Chunks
from graphlearn.records.chunks._dask import DaskChunks


class _Sent:
    """A chunk as a partition, with a size that the workers' memory limit can count."""

    def __init__(self, table: Table) -> None:
        y = None if table.y is None else table.y.compact()
        self.table = replace(table.select(table.names), y=y)

    def __iter__(self) -> Iterator[Table]:
        return iter([self.table])

    def __sizeof__(self) -> int:
        columns = [self.table[name] for name in self.table.names]
        return sum((c.values if c.codes is None else c.codes).nbytes for c in columns)


def on_cluster(chunks: Chunks) -> Chunks:
    """Send the chunks to the workers, one at a time, and leave them there."""
    import dask
    from distributed import get_client

    client = get_client()
    sent = [client.scatter([_Sent(table)], hash=False)[0] for table in track(chunks, "Sending")]
    return DaskChunks([dask.delayed(part) for part in sent], chunks.names)


def _call(function: Callable[[Any], Any], item: Any) -> Any:
    with threads(1):
        return function(item)


def cluster_map(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Yield ``function(item)`` in order, from the workers, with a few items in flight."""
    from distributed import get_client

    client = get_client()
    (shared,) = client.scatter([function], broadcast=True, hash=False)
    most = 2 * max(1, sum(client.nthreads().values()))
    pending: deque[Any] = deque()
    for item in items:
        (sent,) = client.scatter([item], hash=False)
        pending.append(client.submit(_call, shared, sent, pure=False))
        if len(pending) >= most:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
