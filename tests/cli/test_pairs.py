from pathlib import Path

import numpy as np
import polars as pl
import pytest

import graphlearn as gl

FILES = ("drugs.csv", "proteins.csv", "--on", "drug", "--on", "protein")


@pytest.fixture
def assays(cli):
    """A drug binds the proteins of one family, which their sequences show. The last two are new."""
    rng = np.random.default_rng(0)
    motifs = ["ACDEFGHIKLMNPQRS", "WYVTSRQPNMLKIHGF"]
    tails = ["".join(rng.choice([*"ACDE"], 3 + at % 5)) for at in range(26)]
    sequences = [motifs[at % 2] + tail for at, tail in enumerate(tails)]
    pl.DataFrame({"protein": range(26), "sequence": sequences}).write_csv("proteins.csv")
    pl.DataFrame({"drug": range(10), "mass": rng.normal(size=10)}).write_csv("drugs.csv")
    protein, drug = np.indices((26, 10)).reshape(2, -1)
    binding = 5 + 3 * (drug % 2 == protein % 2) + rng.normal(0, 0.1, 260)
    table = pl.DataFrame({"drug": drug, "protein": protein, "pKd": binding})
    table[:240].write_csv("assays.csv")
    table[240:].write_csv("wanted.csv")
    return binding[240:]


def test_two_ids_that_repeat_are_a_pair_even_if_one_marks_the_groups(cli, assays):
    flags = "--target", "pKd", "--groups", "protein"
    assert "a pair of" in cli("fit", "assays.csv", *FILES, *flags, "-o", "m").stderr
    result = cli("predict", "m", "wanted.csv", *FILES)
    np.testing.assert_allclose(result.table["prediction"].cast(float), assays, atol=0.7)
    assert result.table.columns[:3] == ["drug", "protein", "prediction"]
    assert "20 cells in 'protein' held a level" in result.stderr


def test_a_new_sequence_is_explained_and_not_ranked_in_silence(cli, assays):
    Path("graph.json").write_text(
        """{"nodes": [{"id": "pKd"}, {"id": "drug"}, {"id": "sequence"},
                      {"id": "pair", "hyperedge": true}],
            "edges": [{"source": "pair", "target": "pKd"}, {"source": "pair", "target": "drug"},
                      {"source": "pair", "target": "sequence"}]}"""
    )
    cli("fit", "assays.csv", *FILES, "--graph", "graph.json", "-o", "m")
    result = cli("predict", "m", "wanted.csv", *FILES, "--target", "pKd", "--explain")
    effects = result.table["contribution_sequence"].cast(float)
    np.testing.assert_allclose(effects, assays - 6.5, atol=0.7)
    assert "no evidence" not in result.stderr
    assert "candidates tie" in cli("rank", "m", "proteins.csv", "--target", "drug").stderr
    assert gl.load("m").sample([{"drug": "0"}], n_draws=1)[0][0]["pKd"] > 0
