"""The likelihoods of a numeric target. A new one is an entry of `LIKELIHOODS`."""

from dataclasses import dataclass, field

import numpy as np

from graphlearn.additive._targets import Targets
from graphlearn.core import Array, Remedy, as_flag
from graphlearn.numerics import Gamma, Logistic, Loss, Poisson, Squared


@dataclass(frozen=True)
class Likelihood:
    """A loss and its link.

    Attributes
    ----------
    loss : Loss
    is_log : bool
        Whether the score is the log of the mean, and not the mean.
    allows_zero : bool
        Under a log link, no target is negative; this says whether one may be 0.
    binary : Loss
        The loss if the target is one of two classes.
    """

    loss: Loss
    is_log: bool = False
    allows_zero: bool = True
    binary: Loss = field(default_factory=Logistic)

    def mean(self, scores: Array) -> Array:
        return np.exp(scores) if self.is_log else scores

    def check(self, name: str, targets: Targets) -> None:
        """Refuse targets outside the distribution's support."""
        low, high = targets.limits
        if self.is_log and (low < 0 or (high if self.allows_zero else low) <= 0):
            wanted = "of at least 0, and not all 0" if self.allows_zero else "above 0"
            other = "poisson" if low == 0 < high else "squared_error"
            raise ValueError(
                Remedy(f"loss={name!r}", as_flag("loss", name))
                + f" needs targets {wanted}, but they run from {low:g} to {high:g}. "
                "Correct them, or use " + Remedy(f"loss={other!r}.", f"{as_flag('loss', other)}.")
            )


LIKELIHOODS = {
    "squared_error": Likelihood(Squared()),
    "poisson": Likelihood(Poisson(), is_log=True),
    "gamma": Likelihood(Gamma(), is_log=True, allows_zero=False),
}
