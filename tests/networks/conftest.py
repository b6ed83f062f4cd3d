import numpy as np
import pytest

import graphlearn as gl


@pytest.fixture(params=[gl.MarginNetwork, gl.PerceptronNetwork, gl.GaussianNetwork])
def make(request):
    """Each of the three networks."""
    return request.param


@pytest.fixture(scope="session")
def flowers():
    """Records in which a label drives a number, a count, a colour, a vector and a name."""

    def draw(n=240, seed=0):
        rng = np.random.default_rng(seed)
        code = rng.choice(3, n, p=[0.5, 0.3, 0.2])
        tail = rng.choice(list("xyz"), (n, 4))
        return {
            "kind": np.array(["aster", "iris", "rose"], dtype=object)[code],
            "height": 10.0 + 5 * code + rng.standard_normal(n),
            "petals": rng.poisson(4 + 6 * code),
            "colour": np.array(["white", "blue", "red"], dtype=object)[
                np.where(rng.random(n) < 0.85, code, rng.integers(3, size=n))
            ],
            "shape": np.eye(3)[code] * 2 + 0.5 * rng.standard_normal((n, 3)),
            "name": np.array(
                [
                    f"{['stellatum', 'germanica', 'canina'][c]}-{''.join(t)}{i}q"
                    for i, (c, t) in enumerate(zip(code, tail, strict=True))
                ],
                dtype=object,
            ),
        }

    return draw
