"""The versions of the model format, and the way from each to the next.

A file that any release saved opens in every later one. So a change to what a part holds takes
three steps: raise `VERSION` here and in the schema, add a migration below, and keep files of the
new version beside the old ones under ``tests/io/models``.
"""

from collections.abc import Callable, Iterator
from typing import Any

from graphlearn.core import PARTS, Array

FORMAT = "graphlearn-model"
VERSION = 2

Migration = Callable[[dict[str, Any], dict[str, Array]], None]


def _plain_kernels(spec: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The kernels that a stored one is composed of, or itself."""
    operands = [spec["kernel"]] if spec["type"] == "Scaled" else spec.get("parts", [])
    for operand in operands:
        yield from _plain_kernels(operand)
    if not operands:
        yield spec


def _list_terms(predictor: dict[str, Any], parts: list[dict[str, Any]]) -> None:
    """A predictor's joint term, which was the last of the star's, becomes a list of terms."""
    joint, slots = predictor.pop("joint"), parts[predictor["slots"]["$part"]]["fields"]
    predictor["further"] = [] if joint is None else [joint]
    last = predictor["centres"]["$array"]["shape"][0] - 1
    slots["further"] = [] if joint is None else [last]


def _to_version_2(manifest: dict[str, Any], pools: dict[str, Array]) -> None:
    for part in manifest["parts"]:
        if part["type"] in PARTS:
            part["fields"] |= PARTS[part["type"]].new_in_2
        if part["type"] == "predictor":
            _list_terms(part["fields"], manifest["parts"])
        if part["type"] == "additive-regressor" and part["fields"]["learned"]:
            part["fields"]["learned"]["loss"] = "squared_error"
        for kernel in _plain_kernels(part["fields"]) if part["type"] == "kernel" else ():
            if kernel["type"] in ("Linear", "RBF", "Polynomial") and kernel["learned"]:
                kernel["learned"]["fence"] = None
            if kernel["type"] == "Molecule":
                kernel["learned"] = {"as-given": True}


# MIGRATIONS[v] changes the manifest and the pools of version v, in place, into those of v + 1.
MIGRATIONS: dict[int, Migration] = {1: _to_version_2}


def migrate(manifest: dict[str, Any], pools: dict[str, Array]) -> None:
    """Bring a file's content up to the current version."""
    for version in range(int(manifest["version"]), VERSION):
        MIGRATIONS[version](manifest, pools)
