from pathlib import Path

import numpy as np
import polars as pl
import pytest


@pytest.mark.parametrize("flags", [["--groups", "ward"], ["--method", "margin"]])
def test_scores_stand_beside_baselines(cli, saved, flags):
    table = cli("evaluate", saved / "patients.csv", "--target", "weight", *flags).table
    assert table.height >= 3
    assert "boosting" in " ".join(table["model"]).lower()


def test_the_report_keeps_users_text_as_text(cli, patients):
    patients.select("age", "state").rename({"age": "<script>$^$"}).write_csv("a.csv")
    cli("evaluate", "a.csv", "--target", "state", "--report", "report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;$^$" in page
    assert "<script>" not in page


def test_the_report_never_replaces_an_input(cli, saved):
    data = saved / "patients.csv"
    assert "an input" in cli("evaluate", data, "--target", "age", "--report", data, status=2).stderr


def test_no_groups_scores_new_rows_of_known_subjects(cli):
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(80), 5)
    flips = rng.choice(["heads", "tails"], 80)[patient]
    visits = {"patient_id": [f"P{at}" for at in patient], "x": rng.normal(size=400), "y": flips}
    pl.DataFrame(visits).write_csv("a.csv")
    command = ["evaluate", "a.csv", "--target", "y", "--method", "lssvc"]
    apart, mixed = cli(*command), cli(*command, "--no-groups")
    assert "add --no-groups" in apart.stderr
    assert float(apart.table["accuracy"][0]) < 0.65 < 0.9 < float(mixed.table["accuracy"][0])
