"""Any container to typed columns and back, and tables in chunks."""

from graphlearn.records._column import TIMES, Column, is_date, is_time, positions, to_cells
from graphlearn.records._containers import as_column, as_frame, as_grid, as_table, check_width
from graphlearn.records._fill import Fills, with_fills, with_only
from graphlearn.records._keys import matched_rows, row_keys
from graphlearn.records._table import Table, concat_tables, with_named
from graphlearn.records._typing import checked_finite, concat_columns
from graphlearn.records._wild import are_wild, fenced, fit_fence, target_fence
from graphlearn.records.cells._objects import in_order, is_missing, object_array, sorted_levels
from graphlearn.records.cells._units import (
    FRACTION,
    UNITS,
    FileUnits,
    check_unit,
    names_unit,
    same_unit,
)
from graphlearn.records.cells._written import is_written_gap, quantity_of, truth_of
from graphlearn.records.chunks._chunks import Chunks, add, level_counts, stream_chunks
from graphlearn.records.chunks._cluster import cluster_map, on_cluster
from graphlearn.records.chunks._copies import find_copies, without_copies
from graphlearn.records.chunks._dask import dask_score, is_dask, rowwise, scheduler
from graphlearn.records.chunks._reservoir import Reservoir
from graphlearn.records.chunks._sources import (
    as_chunks,
    group_codes,
    with_column,
    with_groups,
)

__all__ = [
    "FRACTION",
    "TIMES",
    "UNITS",
    "Chunks",
    "Column",
    "FileUnits",
    "Fills",
    "Reservoir",
    "Table",
    "add",
    "are_wild",
    "as_chunks",
    "as_column",
    "as_frame",
    "as_grid",
    "as_table",
    "check_unit",
    "check_width",
    "checked_finite",
    "cluster_map",
    "concat_columns",
    "concat_tables",
    "dask_score",
    "fenced",
    "find_copies",
    "fit_fence",
    "group_codes",
    "in_order",
    "is_dask",
    "is_date",
    "is_missing",
    "is_time",
    "is_written_gap",
    "level_counts",
    "matched_rows",
    "names_unit",
    "object_array",
    "on_cluster",
    "positions",
    "quantity_of",
    "row_keys",
    "rowwise",
    "same_unit",
    "scheduler",
    "sorted_levels",
    "stream_chunks",
    "target_fence",
    "to_cells",
    "truth_of",
    "with_column",
    "with_fills",
    "with_groups",
    "with_named",
    "with_only",
    "without_copies",
]
