import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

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
    assert any(text.startswith("2020-01 to 2024-12") for text in texts)
