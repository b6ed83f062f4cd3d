"""How the training records were related, and what follows for the records of a call."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from graphlearn.core import Array, parallel_map, stored
from graphlearn.networks.decoders import Decoder
from graphlearn.networks.related._features import RecordFeatures
from graphlearn.networks.related._layout import Layout
from graphlearn.networks.related._ways import Way, probes_of
from graphlearn.numerics.calibration import ScaleModel
from graphlearn.numerics.related import Coregionalisation, Diffusion, JointGaussian, RecordKernel
from graphlearn.records import Column

# The fills then lie within about a hundredth of their error of the exact ones.
_TOLERANCE = 5e-3


@stored("related-records", caches=("spreads", "decoders"))
@dataclass
class RelatedRecords:
    """The relations between records that held-out cells confirmed.

    Attributes
    ----------
    features : RecordFeatures
    ways : list of Way
    panels : list of ndarray
        The features that are solved together.
    models : list of Coregionalisation
        One for each panel, with a covariance for each way.
    sample : list of Column
        Each class's objects in some training records that lie near each other.
    layout : Layout
        Of those records.
    spreads : list of ScaleModel or None
        For each class with features, from a gap's support to the size of its error.
    decoders : list of Decoder
        Those that answer for related records.
    """

    features: RecordFeatures
    ways: list[Way]
    panels: list[Array]
    models: list[Coregionalisation]
    sample: list[Column]
    layout: Layout
    spreads: list[ScaleModel | None] | None = None
    decoders: list[Decoder] = field(default_factory=list)

    def __post_init__(self) -> None:
        # Compiled loops follow the layout's order through the sample.
        if {len(self.layout)} != {*map(len, self.sample), *map(len, self.layout.groups)}:
            raise ValueError("its layout is not that of its sample")

    def kernels(self, layout: Layout) -> list[RecordKernel]:
        return [way.kernel(layout) for way in self.ways]

    def probes(self, layout: Layout) -> list[RecordKernel]:
        """The `kernels`, and more by which to measure a gap's support."""
        return [way.kernel(layout) for way in probes_of(self.layout, self.ways)]

    def relates(self, layout: Layout) -> bool:
        """Whether the ways relate any of some records to another."""
        contrast = np.cos(np.arange(len(layout)))[:, None] + 2
        # For lone records, a kernel only scales.
        scaled = (kernel.times(contrast) / contrast for kernel in self.kernels(layout))
        return any(np.ptp(factors) > 1e-9 for factors in scaled)

    def condition(
        self,
        kernels: Sequence[RecordKernel],
        values: Array,
        shown: Array,
        known: dict[bytes, tuple[Array, Array]],
    ) -> tuple[Array, Array]:
        """The expected features and the shared part, given a mask ``(n, classes)`` of the values.

        ``known`` keeps each panel's first solution, for another mask that leaves it as it was.
        """
        observed = self.features.spread_out(shown)
        expected, shared = np.empty((2, *values.shape))

        def solve(number: int) -> None:
            panel, model = self.panels[number], self.models[number]
            joint = JointGaussian(kernels, model, np.ascontiguousarray(observed[:, panel]))
            key = panel.tobytes() + np.packbits(joint.observed).tobytes()
            if (found := known.get(key)) is None:
                alpha = joint.solve(values[:, panel], tolerance=_TOLERANCE)
                found = joint.shared(alpha), alpha @ model.own
                if len(known) < len(self.panels):
                    known[key] = found
            shared[:, panel], expected[:, panel] = found[0], found[0] + found[1]

        list(parallel_map(solve, range(len(self.panels))))
        # What a record's neighbours share tells the learners more than its own few links do.
        for walk in [kernel.walk for kernel in kernels if isinstance(kernel, Diffusion)][:1]:
            shared = walk @ (walk @ shared)
        return np.where(observed, values, expected), shared
