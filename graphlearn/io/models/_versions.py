"""The versions of the model format, and the way from each to the next.

A file that any release saved opens in every later one. So a change to what a part holds takes
three steps: raise `VERSION` here and in the schema, add a migration below, and keep files of the
new version beside the old ones under ``tests/io/models``.
"""

from collections.abc import Callable
from typing import Any

from graphlearn.core import Array

FORMAT = "graphlearn-model"
VERSION = 1

Migration = Callable[[dict[str, Any], dict[str, Array]], None]

# MIGRATIONS[v] changes the manifest and the pools of version v, in place, into those of v + 1.
MIGRATIONS: dict[int, Migration] = {}


def migrate(manifest: dict[str, Any], pools: dict[str, Array]) -> None:
    """Bring a file's content up to the current version."""
    for version in range(int(manifest["version"]), VERSION):
        MIGRATIONS[version](manifest, pools)
