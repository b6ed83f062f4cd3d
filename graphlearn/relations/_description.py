"""What any fitted estimator says of itself."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from graphlearn.relations._classes import ObjectClass


@dataclass(frozen=True)
class Description:
    """The commands, the plots and the evaluation read this, and never an estimator's state.

    Attributes
    ----------
    classes : dict of name to ObjectClass
        Those that the estimator reads from records.
    target : hashable or None
        The class that it was fitted to predict, if there is one.
    questions : dict of name to tuple of str
        For each class that it can predict, which of ``predict_proba``, ``predict_interval`` and
        ``confidence`` it answers too.
    orders : dict of name to list or None
        For each of those, the order of its levels if they have one.
    """

    classes: dict[Hashable, ObjectClass]
    target: Hashable | None
    questions: dict[Hashable, tuple[str, ...]]
    orders: dict[Hashable, Any]
