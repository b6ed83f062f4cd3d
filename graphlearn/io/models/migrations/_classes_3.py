"""From version 2 to 3: columns and classes."""

from graphlearn.io.models.migrations._content import Content


def migrate_classes(content: Content) -> None:
    for fields in content.parts("class"):
        fields["units"] = None  # They were not recorded, which is not to say there were none.
        fields["survival"] = False
    for fields in content.parts("column"):
        fields["unit"] = ""
