from datetime import date, datetime

import polars as pl
import pytest

from graphlearn.io.tables import Options, open_table, spell_like


@pytest.mark.filterwarnings("ignore::graphlearn.DataWarning")
@pytest.mark.parametrize(
    ("cells", "fill", "wanted"),
    [
        (["1,50", "12,25"], 3.2, "3,20"),
        (["1.5", "2", "2.25"], 3.0, "3"),
        (["1.234,50 €", "12,00 €"], 20000.5, "20.000,50 €"),
        (["$1,200.00", "($35.10)"], -1500.0, "($1,500.00)"),
        (["1'200", "35"], 1234567, "1'234'567"),
        (["5 kg", "7 kg"], -6, "-6 kg"),
        (["−2.5", "−1.5"], 0.5, "0.5"),
        (["12%", "7%"], 9, "9%"),
        (["1.20E-05", "3.40E-06"], 7.7e-6, "7.70E-06"),
        (["23.10.2021", "05.03.2020"], date(2022, 1, 2), "02.01.2022"),
        (["10/23/2021", "3/5/2020"], date(2022, 1, 2), "1/2/2022"),
        (["23-OCT-21", "05-MAR-20"], date(2022, 1, 2), "02-JAN-22"),
        (["23-Oct-21", "05-Mar-20"], date(1922, 1, 2), "1922-01-02"),
        (["March 3rd, 2020", "June 21st, 2021"], date(2022, 1, 2), "January 2nd, 2022"),
        (
            ["10/23/2021 1:05 PM", "3/5/2020 9:30 AM"],
            datetime(2022, 1, 2, 23, 7),
            "1/2/2022 11:07 PM",
        ),
        (
            ["2021-10-23T13:05:09+02:00", "2020-03-05T09:30:11+02:00"],
            datetime(2022, 1, 2, 23, 7),
            "2022-01-03T01:07:00+02:00",
        ),
    ],
)
def test_a_fill_looks_like_its_column_and_reads_back(tmp_path, cells, fill, wanted):
    (tmp_path / "a.tsv").write_text("n\tx\n" + "".join(f"1\t{c}\n" for c in cells), "utf-8")
    table = open_table(tmp_path / "a.tsv", Options())
    batch, reading = next(table.batches()), table.readings["x"]
    text = spell_like(pl.Series([fill]), batch.cells.frame["x"], batch.values["x"], reading)
    assert text.to_list() == [wanted]
    assert reading.read(text).to_list() == [fill]
