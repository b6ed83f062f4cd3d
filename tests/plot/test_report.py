import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import graphlearn as gl
from graphlearn.plot.report import write_report


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for key, value in attrs if key in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())

    def pictured(self):
        images = (base64.b64decode(source.partition(",")[2]) for source in self.sources)
        return {text for image in images for text in ElementTree.fromstring(image).itertext()}


def test_the_report_is_one_page_in_which_the_users_text_stays_text(patients, tmp_path):
    X, y, _ = patients
    X = X | {"結果\x01<i>": y}
    result = gl.evaluate(gl.AdditiveClassifier(), X, "結果\x01<i>", folds=2)
    write_report(result, path := tmp_path / "report.html", title="<img src=x>.csv")
    page = Page(path)
    assert not page.tags & {"script", "link", "b", "i"}
    assert [source.partition(",")[0] for source in page.sources] == [
        "data:image/svg+xml;base64"
    ] * 4
    headings = {"Scores", "Columns", "Calibration", "Missingness", "Graph", "Components"}
    assert headings | {"<b>ward</b>", "<img src=x>.csv", result.verdict} <= set(page.texts)
    assert f"{result.scores['log_loss'][0]:.3f}" in page.texts
    assert {r"$\dose$", "<b>ward</b>", "結果 <i>"} <= page.pictured()


def test_a_networks_report_on_an_object_has_the_parts_that_apply(patients, tmp_path):
    X = {name: cells[:40] for name, cells in patients[0].items()}
    result = gl.evaluate(gl.MarginNetwork(max_rank=4), X, "note", folds=2)
    write_report(result, path := tmp_path / "report.html")
    texts = set(Page(path).texts)
    assert {"Graph", "baseline: chance"} <= texts
    assert not {"Calibration", "Components"} & texts
    with pytest.raises(ValueError, match="also an input"):
        write_report(result, path, inputs=[path])


def test_a_report_lists_ordered_levels_in_their_order_and_periods_by_their_range(tmp_path):
    grade = pd.cut(range(60), [-1, 9, 29, 59], labels=["low", "mid", "high"])
    X = pd.DataFrame({"month": pd.period_range("2020-01", periods=60, freq="M"), "grade": grade})
    write_report(gl.evaluate(gl.AdditiveLSSVC(), X, "grade", folds=2), tmp_path / "report.html")
    texts = Page(tmp_path / "report.html").texts
    assert "low (17%), mid (33%), high (50%)" in texts
    assert any(text.startswith("about 2020-01 to 2024-12") for text in texts)


@pytest.mark.parametrize("target", ["state", "pair", "cost"])
@pytest.mark.filterwarnings("ignore::graphlearn.DataWarning")
def test_a_report_quotes_only_values_that_five_rows_share(target, tmp_path):
    rng, n = np.random.default_rng(0), 120
    ward, wage = rng.integers(2, size=n), rng.integers(20_000, 90_000, n) * 10 + 7
    rare = np.arange(n) < 4
    score = wage / 1e5 * (2 * ward - 1) + 9 * rare + rng.normal(size=n)
    X = {
        "wage": wage,
        "born": np.datetime64("1950-01-02") + rng.permutation(9000)[:n],
        "ward": np.where(rare, "SECRET ward", np.array(["east", "west"])[ward]),
        "bonus": np.where(rare, 7391.0, 0),
        "doctor": [f"SECRET{at // 3}" for at in range(n)],
        "note": [f"SECRET note on the case {rng.integers(1e6)} of today" for _ in range(n)],
    }
    y = {
        "state": np.where(rare, "SECRET state", np.where(score > 0, "ill", "well")),
        "pair": np.where(rare, "zSECRET", "usual"),
        "cost": score * 1e4,
    }[target]
    model = gl.AdditiveRegressor if target == "cost" else gl.AdditiveClassifier
    pairs = [("wage", "ward"), ("wage", "born")]
    result = gl.evaluate(model(interactions=pairs), X | {target: y}, target, folds=2)
    write_report(result, path := tmp_path / "report.html")
    page = Page(path)
    text = "\n".join([*page.texts, *page.pictured()]).replace(",", "")
    assert {"east", "west"} <= page.pictured()
    assert "about 200000 to 900000" in text
    secrets = ["SECRET", "7391", *map(str, wage), *map(str, X["born"])]
    assert not [secret for secret in secrets if secret in text]


def test_a_report_does_not_quote_what_only_one_subjects_rows_share(tmp_path):
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(30), 6)
    age = rng.uniform(20, 80, 30).round(2)
    X = {"name": [f"SECRET{at}" for at in patient], "age": age[patient], "dose": rng.random(180)}
    X["ill"] = np.where(patient % 2, "yes", "no")
    result = gl.evaluate(gl.AdditiveLSSVC(), X, "ill", folds=2, groups=patient)
    write_report(result, path := tmp_path / "report.html")
    text = "\n".join([*(page := Page(path)).texts, *page.pictured()])
    assert "no (50%), yes (50%)" in text
    assert not [secret for secret in ["SECRET", *map(str, age)] if secret in text]
