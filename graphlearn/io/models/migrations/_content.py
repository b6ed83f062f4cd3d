"""A model file as plain data, which a migration reads and changes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from graphlearn.core import Array

Fields: TypeAlias = dict[str, Any]


@dataclass
class Content:
    """The manifest, and the flat arrays that it points into.

    Parts may stand in any order. One that nothing refers to is never read, so a migration drops a
    part by dropping the references to it.
    """

    manifest: dict[str, Any]
    pools: dict[str, Array]

    def parts(self, *types: str) -> list[Fields]:
        """The fields of each part of these types."""
        return [part["fields"] for part in self.manifest["parts"] if part["type"] in types]

    def type_of(self, reference: Any) -> str | None:
        """The type of the part behind a reference; None for null."""
        return reference and self.manifest["parts"][reference["$part"]]["type"]

    def fields_of(self, reference: Any) -> Fields:
        fields: Fields = self.manifest["parts"][reference["$part"]]["fields"]
        return fields

    def add_part(self, name: str, fields: Fields) -> Any:
        """A reference to a new part."""
        self.manifest["parts"].append({"type": name, "fields": fields})
        return {"$part": len(self.manifest["parts"]) - 1}

    def array(self, reference: Any) -> Array:
        body = reference["$array"]
        flat = self.pools[body["pool"]][body["start"] :][: math.prod(body["shape"])]
        return flat.reshape(body["shape"], order=body.get("order", "C"))

    def add_array(self, array: Array) -> Any:
        """A reference to a new array."""
        pool = self.pools.get(name := array.dtype.name, np.zeros(0, array.dtype))
        self.pools[name] = np.append(pool, array) if array.size else pool
        return {"$array": {"pool": name, "start": len(pool), "shape": list(array.shape)}}

    def kernels(self, *types: str) -> list[Fields]:
        """Each kernel of these types, whether it stands alone or in a sum or a product."""
        plain = (kernel for spec in self.parts("kernel") for kernel in _operands(spec))
        return [kernel for kernel in plain if kernel["type"] in types]


def _operands(spec: Fields) -> Iterator[Fields]:
    operands = [spec["kernel"]] if spec["type"] == "Scaled" else spec.get("parts", [])
    for operand in operands:
        yield from _operands(operand)
    if not operands:
        yield spec
