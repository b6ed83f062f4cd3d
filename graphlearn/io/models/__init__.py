"""Model files: a zip of a JSON manifest and ``.npy`` arrays, with no pickle."""

from graphlearn.io.models._file import load, save

__all__ = ["load", "save"]
