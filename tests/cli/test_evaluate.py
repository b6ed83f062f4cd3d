from pathlib import Path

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
