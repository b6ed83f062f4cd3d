"""From version 2 to 3: kernels and pair models."""

from graphlearn.io.models.migrations._content import Content


def migrate_kernels(content: Content) -> None:
    pass
