"""How soon a saved network answers."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import graphlearn as gl
from benchmarks._common import show, timed

QUESTIONS = {
    "predict_proba": lambda network, X: network.predict_proba(X, "label"),
    "predict_interval": lambda network, X: network.predict_interval(X, "x0"),
    "rank": lambda network, X: network.rank(X, "x1"),
    "impute": lambda network, X: network.impute(X.assign(label=None), min_confidence=0.5),
    "audit": lambda network, X: network.audit(X),
}


def run(data: Path) -> None:
    rng = np.random.default_rng(0)
    values = rng.standard_normal((1010, 4)) @ rng.standard_normal((4, 20))
    label = np.where(values[:, 0] * values[:, 1] > 0, "same", "opposite")
    values += rng.standard_normal(values.shape)
    X = pd.DataFrame(np.where(rng.random(values.shape) < 0.2, np.nan, values)).add_prefix("x")
    train, new = X.assign(label=label)[:1000], X.assign(label=label)[1000:]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "network.model")
        for make in (gl.GaussianNetwork, gl.MarginNetwork, gl.PerceptronNetwork):
            QUESTIONS["audit"](make().fit(train[:50]), new)  # Loads the compiled loops.
            for name, ask in QUESTIONS.items():
                network = make().fit(train)
                first = timed(lambda ask=ask, network=network: ask(network, new))[1]
                gl.save(network, path)
                loaded = gl.load(path)
                again = timed(lambda ask=ask, loaded=loaded: ask(loaded, new))[1]
                size = path.stat().st_size / 1e6
                rows.append([make.__name__, name, first, again, again / first, size])
    show(
        "A question before saving, and after loading",
        "1,000 records of 20 numbers, a fifth missing, and a label. Ten new records are asked.",
        ["network", "question", "first, s", "after load, s", "ratio", "file, MB"],
        rows,
    )
