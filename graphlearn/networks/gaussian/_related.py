"""The step of a Gaussian network's fit that relates its records."""

from graphlearn.networks.beliefs import Subjects
from graphlearn.networks.encoding import PreparedRecords
from graphlearn.networks.related import RelatedRecords, relate
from graphlearn.records import Chunks
from graphlearn.relations import find_relating

# Of a stream or a Dask frame, the relations are learned from the first rows.
_HEAD_ROWS = 200_000


def relate_records(
    prepared: PreparedRecords, chunks: Chunks, subjects: Subjects | None, infer: bool, seed: int
) -> tuple[RelatedRecords | None, set[int]]:
    """As `relate`, by the declared nodes and, with ``infer``, by any others that are found."""
    schema = prepared.schema
    if infer:
        sources = [encoder.source for encoder in schema.encoders if encoder.width]
        name = None if subjects is None or subjects.traits else schema.names[subjects.index]
        table = chunks.whole() or prepared.table
        schema.relating += tuple(find_relating(table, sources, schema.relating, name))
    if not schema.relating:
        return None, set()
    names = dict.fromkeys([*schema.columns, *(c for node in schema.relating for c in node.columns)])
    return relate(prepared, chunks.head(list(names), _HEAD_ROWS)[0], seed)
