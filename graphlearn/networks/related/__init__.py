"""Relations between records: what a record's group, time and links say of its gaps."""

from graphlearn.networks.related._beliefs import RelatedModel
from graphlearn.networks.related._evidence import Relator
from graphlearn.networks.related._features import panels_of
from graphlearn.networks.related._fit import relate
from graphlearn.networks.related._layout import Layout
from graphlearn.networks.related._model import RelatedRecords
from graphlearn.networks.related._partitions import check_groups_whole
from graphlearn.networks.related._ways import ByGroup, ByTime, Way, ways_of

__all__ = [
    "ByGroup",
    "ByTime",
    "Layout",
    "RelatedModel",
    "RelatedRecords",
    "Relator",
    "Way",
    "check_groups_whole",
    "panels_of",
    "relate",
    "ways_of",
]
