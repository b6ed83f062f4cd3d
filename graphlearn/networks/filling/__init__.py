"""Single fills: predictions that keep to their bounds, and to the rules that training obeyed."""

from graphlearn.networks.filling._constraints import constraints_of
from graphlearn.networks.filling._exempt import Exemptions
from graphlearn.networks.filling._group_constants import is_group_constant
from graphlearn.networks.filling._impute import Imputation, impute
from graphlearn.networks.filling._rules import (
    Rules,
    check_index,
    check_rules_for,
    read_by_row,
    read_mask,
    rule_entries,
)
from graphlearn.networks.filling._withheld import (
    Reason,
    Withheld,
    is_personal,
    warn_of_withheld,
    why_withheld,
    without,
)

__all__ = [
    "Exemptions",
    "Imputation",
    "Reason",
    "Rules",
    "Withheld",
    "check_index",
    "check_rules_for",
    "constraints_of",
    "impute",
    "is_group_constant",
    "is_personal",
    "read_by_row",
    "read_mask",
    "rule_entries",
    "warn_of_withheld",
    "why_withheld",
    "without",
]
