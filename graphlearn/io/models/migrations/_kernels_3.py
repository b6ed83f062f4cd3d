"""From version 2 to 3: kernels and pair models."""

import numpy as np

from graphlearn.io.models.migrations._content import Content


def migrate_kernels(content: Content) -> None:
    for kernel in content.kernels("Molecule"):
        stereo = kernel["parameters"].setdefault("stereo", False)
        if kernel["learned"]:
            kernel["learned"]["marks"] = "morgan" if stereo else "none"
    for kernel in content.kernels("Spectrum", "Positional", "Text"):
        if kernel["learned"]:
            kernel["learned"]["ordinary" if kernel["type"] == "Text" else "alphabet"] = None
    for model in content.parts("pair-model"):
        model["measured"] = content.add_array(np.zeros(0, dtype=np.int64))
