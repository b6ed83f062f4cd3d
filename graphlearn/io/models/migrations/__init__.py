"""The versions of the model format, and the way from each to the next.

A file that any release saved opens in every later one. So a change to a released part takes three
steps: raise `VERSION` here and in the schema, add a migration, and keep files of the new version
beside the old ones under ``tests/io/models``.

A migration maps plain data to plain data. It imports no class of a model, so it stays right however
those change.
"""

from collections.abc import Callable

from graphlearn.io.models.migrations._additive_3 import migrate_additive
from graphlearn.io.models.migrations._classes_3 import migrate_classes
from graphlearn.io.models.migrations._content import Content
from graphlearn.io.models.migrations._intervals_3 import migrate_intervals
from graphlearn.io.models.migrations._kernels_3 import migrate_kernels
from graphlearn.io.models.migrations._networks_3 import migrate_networks
from graphlearn.io.models.migrations._streams_3 import migrate_streams
from graphlearn.io.models.migrations._version_2 import to_version_2

FORMAT = "graphlearn-model"
VERSION = 3

# The steps that change the content of each version, in place, into that of the next.
MIGRATIONS: dict[int, list[Callable[[Content], None]]] = {
    1: [to_version_2],
    2: [
        migrate_kernels,
        migrate_classes,
        migrate_networks,
        migrate_additive,
        migrate_intervals,
        migrate_streams,
    ],
}


def migrate(content: Content) -> None:
    """Bring a file's content up to the current version."""
    for version in range(int(content.manifest["version"]), VERSION):
        for step in MIGRATIONS[version]:
            step(content)


__all__ = ["FORMAT", "MIGRATIONS", "VERSION", "Content", "migrate"]
