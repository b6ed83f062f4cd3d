"""From version 1 to 2: new fields get the values that keep a model's answers."""

import copy
from typing import Any

from graphlearn.io.models.migrations._content import Content

_NEW_FIELDS: dict[str, dict[str, Any]] = {
    "class": {"separator": None, "gap": None},
    "column": {"order": None},
    "gaussian-model": {"kept": None, "tallies": [], "meetings": [], "paired": []},
    "leaves": {"infers-levels": True},
    "network": {
        "decoders": [],
        "folds": None,
        "embedding": None,
        "learned-constraints": None,
        "corrections": [],
    },
    "predictor": {"is-log": False},
    "star": {"order": None},
    "stream": {"snapshot": None},
    "vector-completion": {"fence": None},
}


def to_version_2(content: Content) -> None:
    for name, new in _NEW_FIELDS.items():
        for fields in content.parts(name):
            fields |= copy.deepcopy(new)
    for predictor in content.parts("predictor"):
        # The joint term, which was the last of the star's, becomes a list of terms.
        joint, last = predictor.pop("joint"), len(content.array(predictor["centres"])) - 1
        predictor["further"] = [] if joint is None else [joint]
        content.fields_of(predictor["slots"])["further"] = [] if joint is None else [last]
    for regressor in content.parts("additive-regressor"):
        if regressor["learned"]:
            regressor["learned"]["loss"] = "squared_error"
    for kernel in content.kernels("Linear", "RBF", "Polynomial"):
        if kernel["learned"]:
            kernel["learned"]["fence"] = None
    for kernel in content.kernels("Molecule"):
        kernel["learned"] = {"as-given": True}
