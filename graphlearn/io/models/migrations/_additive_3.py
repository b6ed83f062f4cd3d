"""From version 2 to 3: the additive models."""

from graphlearn.io.models.migrations._content import Content


def migrate_additive(content: Content) -> None:
    pass
