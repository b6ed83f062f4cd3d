"""The learner, and its choice between the dual and the primal form."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.features import Encoder
from graphlearn.kernels.protocol import has_features, prepare
from graphlearn.learners._protocol import Fit, Inputs, Learner, Response
from graphlearn.learners.objects._dual import fit_dual
from graphlearn.learners.objects._primal import (
    MOST_LANDMARKS,
    TRIAL_OBJECTS,
    fit_primal,
    row_entries,
)

# A Gram matrix of so many records, or features with so many entries, take half a gigabyte.
DUAL_ROWS, MOST_ENTRIES = 8000, 2**26
# The primal's cost for each entry of the features and each output, over all its steps, in
# operations of the dual's Cholesky factorisation.
_ENTRY_COST = 15_000


@dataclass(frozen=True)
class ObjectRidge(Learner):
    """Least squares for f(x) = Σ_c f_c(x_c), under the penalty λ Σ_c ‖f_c‖² / share_c.

    A class's features are its leading principal components, which lose most of what a text or a
    molecule says. This regression can go back to the kernels. Each f_c is centred, so a missing
    class, which counts as 0, stands at its expectation. The predictor is a `TermSum`.

    It solves the dual or the primal problem, whichever is less work. Only the primal takes
    covariates or unequal weights.

    Attributes
    ----------
    encoders : dict
        Those of the classes to read, by their indices: each from its features, or, if it is a
        `whole_kernel`, from its kernel.
    shares : dict or None
        As from `kernel_shares`; equal by default.
    covariates : (n, columns) or None
        Further inputs of the training records. Their slopes are fitted too, and then dropped.
    dual_rows, entries : int
        The most records in the dual, and about the most entries in the primal's arrays.
    """

    encoders: Mapping[int, Encoder]
    shares: Mapping[int, float] | None = None
    covariates: Array | None = None
    dual_rows: int = DUAL_ROWS
    entries: int = MOST_ENTRIES

    def fit(self, inputs: Inputs, response: Response, rng: np.random.Generator) -> Fit | None:
        shares = dict.fromkeys(self.encoders, 1.0) if self.shares is None else self.shares
        encoders = {c: self.encoders[c] for c in shares if inputs.observed[:, c].any()}
        if not encoders:
            return None
        is_plain = self.covariates is None and np.ptp(response.weight) == 0
        if is_plain and self._prefers_dual(encoders, inputs, response):
            return fit_dual(encoders, shares, inputs, response, self.dual_rows, rng)
        return fit_primal(encoders, shares, inputs, response, self.covariates, self.entries, rng)

    def _prefers_dual(
        self, encoders: Mapping[int, Encoder], inputs: Inputs, response: Response
    ) -> bool:
        """Whether the primal would take longer than a dual on all the records, or too much room."""
        (n, outputs), entries, width = response.target.shape, 0.0, 0
        # So small a Gram matrix is quick, and leaving out one group calibrates better than folds.
        if n <= self.dual_rows // 4:
            return True
        for c, encoder in encoders.items():
            if encoder.width:
                entries, width = entries + encoder.width * outputs, width + encoder.width
            elif has_features(kernel := encoder.map.kernel):
                held = np.flatnonzero(inputs.observed[:, c])
                some = held[:: 1 + len(held) // TRIAL_OBJECTS]
                objects = encoder.distinct(inputs.column(c).take(some))[0]
                entries += row_entries(kernel, objects) * outputs
                width += prepare(kernel, objects[:1]).shape[1]
            else:
                # A dense product takes a few outputs as quickly as one.
                entries += MOST_LANDMARKS * max(1, outputs / 8)
                width += MOST_LANDMARKS
        asked = n if response.validation is None else np.count_nonzero(response.validation)
        is_quicker = n * (n / 3 + 2 * asked) < _ENTRY_COST * entries
        # The primal keeps at least two arrays of outputs for the records, and of slopes.
        return bool(is_quicker or 2 * (n + width) * outputs > self.entries)
