import zipfile
from datetime import date

import openpyxl
import pytest
import xlsxwriter
import xlwt

from graphlearn.io.tables import Known, Options, open_table


def open_document(path, rows):
    rows = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    table = f'<table:table table:name="S">{rows}</table:table>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"<office:spreadsheet>{table}</office:spreadsheet>")
    return path


def cell(kind, value, more=""):
    key = "string-value" if kind == "string" else "value"
    return f'<table:table-cell office:value-type="{kind}" office:{key}="{value}" {more}/>'


def wards(folder, suffix):
    """One ward merged down ten rows, beside shares that show as 0% to 90%."""
    path = folder / f"a.{suffix}"
    if suffix == "ods":
        lead = [cell("string", "east", 'table:number-rows-spanned="10"')]
        lead += ["<table:covered-table-cell/>"] * 9
        rows = [first + cell("percentage", at / 10) for at, first in enumerate(lead)]
        return open_document(path, [cell("string", "ward") + cell("string", "share"), *rows])
    if suffix == "xls":
        sheet = (book := xlwt.Workbook()).add_sheet("S")
        sheet.write_merge(1, 10, 0, 0, "east")
        percent = xlwt.easyxf(num_format_str="0%")
    else:
        sheet = (book := xlsxwriter.Workbook(path)).add_worksheet()
        sheet.merge_range(1, 0, 10, 0, "east")
        percent = book.add_format({"num_format": "0.0%"})
    sheet.write(0, 0, "ward"), sheet.write(0, 1, "share")
    for at in range(10):
        sheet.write(at + 1, 1, at / 10, percent)
    book.save(path) if suffix == "xls" else book.close()
    return path


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_a_merged_cell_has_its_value_in_every_row(read, suffix):
    assert read.file(wards(read.folder, suffix)).rows() == [("east", at / 10) for at in range(10)]
    assert read.notices == ""


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_percentages_are_refused_by_a_model_that_learned_them_as_text(read, suffix):
    path = wards(read.folder, suffix)
    with pytest.raises(ValueError, match="'share' is in fractions.*learned it in percent"):
        open_table(path, Options(known={"share": Known("number", unit="%")}))
    assert open_table(path, Options(known={"share": Known("number", unit="fraction")})).n_rows == 10


@pytest.mark.parametrize(("shown", "unit"), [("0%", "fraction"), ('0"%"', None), (r"0\%", None)])
def test_only_a_format_that_multiplies_makes_fractions(tmp_path, shown, unit):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        book.add_worksheet().write_column(
            0, 0, ["x", 0.2, 0.3], book.add_format({"num_format": shown})
        )
    assert open_table(path, Options()).units.get("x") == unit


def test_formulas_without_results_are_missing_and_a_real_zero_stays(read):
    with xlsxwriter.Workbook(path := read.folder / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "unsaved", "saved"])
        for at in range(3):
            sheet.write_row(at + 1, 0, [at, f"=A{at + 2}+1"])
            sheet.write_formula(at + 1, 2, f"=A{at + 2}*2", None, 2 * at)
    assert read.file(path).rows() == [(0, None, 0), (1, None, 2), (2, None, 4)]
    assert "3 formula(s) have no saved result" in read.notices


def test_an_old_workbook_in_a_code_page_and_the_1904_system(read):
    sheet = (book := xlwt.Workbook()).add_sheet("S")
    book.dates_1904 = True
    for at, (name, value, shown) in enumerate(
        [("größe", "café", "@"), ("at", 0.25, "h:mm"), ("day", date(2024, 1, 31), "d.m.yy")]
    ):
        sheet.write(0, at, name), sheet.write(1, at, value, xlwt.easyxf(num_format_str=shown))
    book.save(path := read.folder / "a.xls")
    in_1252 = path.read_bytes().replace(b"\x42\0\2\0\xb0\4", b"\x42\0\2\0\xe4\4")
    assert in_1252 != path.read_bytes()
    assert read(in_1252, "b.xls") == {
        "größe": ["café"],
        "at": ["06:00:00"],
        "day": [date(2024, 1, 31)],
    }


@pytest.mark.parametrize("first", [[["a", "b"], [1, 2]], [["a"], [1], [2]]])
def test_the_first_visible_table_is_read_however_small(read, first):
    book = openpyxl.Workbook()
    large = [["x", "y"], *([at, at] for at in range(99))]
    for name, rows in {"old": large, "notes": [["About"]], "first": first, "last": large}.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book["old"].sheet_state = "hidden"
    book.save(path := read.folder / "a.xlsx")
    assert read.file(path).columns == first[0]
    assert "'first' was read, and not 'old', 'notes', 'last'." in read.notices
