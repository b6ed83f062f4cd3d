"""Records to features: the fitted classes of a network."""

from graphlearn.networks.encoding._domain import MAX_LEVELS, Domain
from graphlearn.networks.encoding._prepare import (
    SAMPLE_FLOOR,
    SAMPLE_ROWS,
    DeclaredTarget,
    PreparedRecords,
    Ranks,
    array_width,
    check_not_empty,
    declare,
    fit_class,
    live_relations,
    members_of,
    prepare,
    screened,
    split_pairs,
    warn_of_idle_relations,
)
from graphlearn.networks.encoding._related import RelatedEvidence, RelatedTable
from graphlearn.networks.encoding._schema import (
    FeatureBatch,
    Members,
    Schema,
    check_array_width,
    column_of_levels,
    observers,
)
from graphlearn.networks.encoding._set_domain import SetDomain, sets_in

__all__ = [
    "MAX_LEVELS",
    "SAMPLE_FLOOR",
    "SAMPLE_ROWS",
    "DeclaredTarget",
    "Domain",
    "FeatureBatch",
    "Members",
    "PreparedRecords",
    "Ranks",
    "RelatedEvidence",
    "RelatedTable",
    "Schema",
    "SetDomain",
    "array_width",
    "check_array_width",
    "check_not_empty",
    "column_of_levels",
    "declare",
    "fit_class",
    "live_relations",
    "members_of",
    "observers",
    "prepare",
    "screened",
    "sets_in",
    "split_pairs",
    "warn_of_idle_relations",
]
