import numpy as np
import pandas as pd
import pytest


def sales(seed, n=12):
    rng = np.random.default_rng(seed)
    region = np.repeat(["North", "South", "West"], n // 3)
    return pd.DataFrame(
        {"region": region, "n": rng.integers(1, 90, n), "x": rng.normal(50, 9, n).round(2)}
    )


def summed(frame, caption):
    return pd.DataFrame(
        [[caption, frame["n"].sum(), round(frame["x"].sum(), 2)]], columns=frame.columns
    )


@pytest.mark.parametrize("caption", ["Subtotal", "Total", "{} Total", "Sum: {}"])
@pytest.mark.parametrize("form", ["csv", "commas", "xlsx", "long"])
def test_subtotals_and_a_grand_total_are_no_records(read, small_blocks, caption, form):
    frame = sales(0, 900 if form == "long" else 12)
    groups = [
        p for name, g in frame.groupby("region") for p in (g, summed(g, caption.format(name)))
    ]
    whole = pd.concat([*groups, summed(frame, "Grand Total")])
    if form == "xlsx":
        whole.to_excel(path := read.folder / "a.xlsx", index=False)
    else:
        marks = {"sep": ";", "decimal": ","} if form == "commas" else {}
        path = read.save(whole.to_csv(index=False, **marks))
    assert read.file(path).rows() == list(frame.itertuples(index=False))
    assert "4 row(s) of totals" in read.notices


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("level", ["average", "Mean", "total"])
@pytest.mark.parametrize("at", [[11], [2, 5, 11]])
def test_a_level_that_is_named_like_a_total_stays(read, seed, level, at):
    frame = sales(seed)
    frame.loc[at, "region"] = level
    assert read(frame.to_csv(index=False))["region"] == frame["region"].tolist()
    assert ("skip_rows=[13]" in read.notices) == (level == "total" and len(at) == 1)


def test_a_last_row_of_means_is_skipped_and_can_be_kept(read):
    frame = sales(0)
    text = frame.to_csv(index=False) + f"Average,{frame['n'].mean():.1f},{frame['x'].mean():.2f}\n"
    assert len(read(text)["n"]) == 12
    assert len(read(text, keep=["Average"])["n"]) == 13


def test_a_test_named_total_is_a_record_though_it_adds_up(read):
    assert read("test,x\nHDL,1.5\nLDL,3\nTotal cholesterol,4.5\n")["x"] == [1.5, 3, 4.5]


def test_a_total_whose_formulas_have_no_results_is_no_record(read):
    frame = sales(0)
    unsaved = pd.DataFrame([["Total", "=SUM(B2:B13)", "=SUM(C2:C13)"]], columns=frame.columns)
    pd.concat([frame, unsaved]).to_excel(path := read.folder / "a.xlsx", index=False)
    assert read.file(path).height == 12
