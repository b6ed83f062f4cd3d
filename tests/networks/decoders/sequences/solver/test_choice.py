import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from graphlearn.networks.decoders.sequences.solver import fit_choice


def test_a_choice_between_two_is_logistic_regression_on_their_difference():
    rng = np.random.default_rng(0)
    covariates = rng.standard_normal((3000, 2, 2)) * [1, 30]
    chosen = (covariates @ [1.5, 0.02] + rng.gumbel(size=(3000, 2))).argmax(axis=1)
    right, groups = np.eye(2, dtype=bool)[chosen].ravel(), np.repeat(np.arange(3000), 2)
    found = fit_choice(covariates.reshape(-1, 2), groups, right, np.ones(6000), np.zeros(2))
    peer = LogisticRegression(fit_intercept=False)
    peer.fit(
        covariates[:, 1] - covariates[:, 0], chosen, sample_weight=1e6
    )  # Outweighs the penalty.
    assert found == pytest.approx(peer.coef_[0], rel=0.01)
