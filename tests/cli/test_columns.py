"""The commands take a column for what Python does, and a model remembers its unit."""

import numpy as np
import openpyxl
import polars as pl
import pytest

import graphlearn as gl

METHODS = ["additive", "svc", "lssvc", "gaussian", "margin", "perceptron"]


def write(form, values=range(40, 100)):
    heavy = ["yes" if value >= 70 else "no" for value in values]
    cells = [form.format(value) for value in values]
    pl.DataFrame({"weight": cells, "site": list("ab") * 30, "heavy": heavy}).write_csv("train.csv")


def ask(cli, status=0, **columns):
    pl.DataFrame(columns).write_csv("new.csv")
    result = cli("predict", "m", "new.csv", status=status)
    return result.table["prediction"].to_list() if status == 0 else " ".join(result.stderr.split())


@pytest.mark.parametrize("method", METHODS)
def test_another_unit_or_a_near_name_is_refused(cli, method):
    write("{} kg")
    cli("fit", "train.csv", "--target", "heavy", "--method", method, "-o", "m")
    assert ask(cli, weight=["50 kg", "90 kg"]) == ask(cli, Weight=[50, 90]) == ["no", "yes"]
    assert "in 'lb', but the model learned it in 'kg'" in ask(cli, 2, weight=["132 lb"])
    assert "have 'weight_lb' instead" in ask(cli, 2, site=["a"], weight_lb=[132])
    assert len(ask(cli, site=["a"], weight=[None], weight_lb=[132])) == 1
    assert len(ask(cli, site=["a"], heavy_guess=["no"])) == 1
    model, asked = gl.load("m"), [{"weight": "132 lb"}]
    with pytest.raises(ValueError, match="in 'kg', but row 0 has '132 lb'"):
        model.predict(asked, "heavy") if hasattr(model, "impute") else model.predict(asked)


def test_a_unit_without_a_space_is_read_too(cli):
    write("{}lb")
    cli("fit", "train.csv", "--target", "heavy", "-o", "m")
    assert ask(cli, weight=["50.5lb", "90lb"]) == ["no", "yes"]
    assert "in 'kg', but the model learned it in 'lb'" in ask(cli, 2, weight=["60kg"])


def test_a_workbooks_percent_is_not_taken_for_a_written_one(cli):
    write("{}%")
    cli("fit", "train.csv", "--target", "heavy", "-o", "m")
    book = openpyxl.Workbook()
    for row in [["weight", "site"], [0.9, "a"]]:
        book.active.append(row)
    book.active["A2"].number_format = "0%"
    book.save("new.xlsx")
    assert "20% is 0.2" in " ".join(cli("predict", "m", "new.xlsx", status=2).stderr.split())


def test_ids_that_join_files_are_labels_though_written_in_digits(cli):
    rng = np.random.default_rng(0)
    pl.DataFrame({"shop": rng.integers(1, 40, 80), "ok": list("yn") * 40}).write_csv("a.csv")
    pl.DataFrame({"shop": range(1, 40), "town": list("abc") * 13}).write_csv("b.csv")
    cli("fit", "a.csv", "b.csv", "--on", "shop", "--target", "ok", "-o", "m")
    assert gl.load("m").graph_.nodes["shop"]["kind"] == "label"
