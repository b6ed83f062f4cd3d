"""From version 2 to 3: a perceptron gains sparse sums, which its next batch starts."""

from graphlearn.io.models.migrations._content import Content


def migrate_streams(content: Content) -> None:
    for stream in content.parts("stream"):
        stream |= {"sparse-sums": [], "relating": {"$tuple": []}}
    for kernel in content.parts("hashed-kernel"):
        kernel["weighted"] = True
