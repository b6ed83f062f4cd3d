import bz2
import csv
import datetime
import gzip
import io
import lzma
import random
import re
import zipfile
from dataclasses import astuple

import polars as pl
import pytest

from graphlearn.io.tables import Options, open_table

CLEAN = "name,größe,Na [mmol/L]\nZoë,1.5,1200\nAl,,35\n"
TABLE = {"name": ["Zoë", "Al"], "größe": [1.5, None], "Na [mmol/L]": [1200, 35]}
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "spaces": CLEAN.replace(",", " , "),
    "space before a quote": CLEAN.replace("1.5", ' "1.5"'),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": CLEAN.replace("0\n", "0,\n").replace("5\n", "5,\n"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "decomposed accents": CLEAN.replace("ë", "e\u0308").replace("ö", "o\u0308"),
    "utf-32": CLEAN.encode("utf-32"),
    "big-endian utf-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "gzip": gzip.compress(CLEAN.encode()),
}
NOTICED = {
    "cp1252": (CLEAN.encode("cp1252"), "cp1252"),
    "title": ("Ward 3\n\n" + CLEAN, "Ward 3"),
    "title with a comma": ("Ward 3, March\n\n" + CLEAN, "Ward 3"),
    "padded title": ("Ward 3,,\n" + CLEAN, "header_row="),
    "details": ("Exported,2024-01-02\nBy,lab\n\n" + CLEAN, "Exported"),
    "group names": ("Who,Measured,\n" + CLEAN, "Who"),
    "units": (CLEAN.replace("Zoë", ",m,mmol/L\nZoë"), "units"),
    "a rule": (CLEAN.replace("Zoë", "----,---,---\nZoë"), "dashes"),
    "totals": (CLEAN + "Total,1.5,1235\n", "totals"),
}


@pytest.mark.parametrize("way", SAVED)
def test_an_ordinary_file_reads_as_the_clean_one_without_a_notice(read, way):
    assert read(SAVED[way]) == TABLE
    assert read.notices == ""


@pytest.mark.parametrize("way", NOTICED)
def test_what_is_skipped_or_assumed_gets_a_notice(read, way):
    content, notice = NOTICED[way]
    assert read(content) == TABLE
    assert notice in read.notices


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", 3),
        ("a,b,c\n1,2\n3,4\n5,6\n", 2),
        ("a,b\n1,2\n3,4,5,6,7\n8,9\n", 3),
        ("a,b\n1,2,3\n1,5,6\n", 2),
        ("name,weight\nAnn,61,5\nBob,80,2\n", 2),
        ("id,age\n1,30,\n2,40,check\n", 3),
        ("a,b\nx,y,3,4\nz,w,6,7\n", 2),
        ("a,b\nx,y\np,q,r\nu,v\n", 3),
        ('a,b\n"two\nlines",2\n\n3\n', 5),
        ("a,b\n" + "1,2\n" * 3000 + "3\n4,5\n", 3002),
        ("a,b\n" + '"x,\ny",2\n' * 1000 + '"3,"\n', 2002),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_ragged_row_is_refused_with_its_line(read, small_blocks, content, line):
    with pytest.raises(ValueError, match=rf"table.csv: line {line} has \d cell"):
        read(content)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('a,b\n1,2\n3,"open\n4,5\n', "line 3 opens a quote"),
        ('a\tb\n1\t"open\n2\tx\n3\t5" long\n', "line 2 opens a quote .* line 4"),
        ('a\tb\n1\t"open\n2\tx\n3\t5"\n', "line 2 opens a quote .* line 4"),
        ('a,b\n1,"open\n2,x\n3,5" long\n', "line 2 opens a quote .* line 4"),
        (bz2.compress(CLEAN.encode())[:-9], "cut short"),
        ("", "empty"),
        ("\n ,\n", "empty"),
        (bytes(range(256)), "not a text file"),
        (CLEAN.encode("utf-16-le"), "encoding="),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_damaged_file_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("content", "table"),
    [
        ('a,b\n5" nail,1\n6" nail,2\n', {"a": ['5" nail', '6" nail'], "b": [1, 2]}),
        ('Screen ",b\n13,1\n', {'Screen "': [13], "b": [1]}),
        ('a " (in)\tb\n1/2 "\t1\n', {'a " (in)': ['1/2 "'], "b": [1]}),
        ("Home street address\n12 Old Mill Road\n", {"Home street address": ["12 Old Mill Road"]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("x\nred\nred, dark\nblue\n", {"x": ["red", "red, dark", "blue"]}),
        (",a\n0,x\n1,y\n", {"column_1": [0, 1], "a": ["x", "y"]}),
        ("0,1,2\n5,7,9\n", {"0": [5], "1": [7], "2": [9]}),
        ("a  b c\n 1 2   3\n", {"a": [1], "b": [2], "c": [3]}),
        ("Weight, kg;Size, cm\n70,5;180,2\n", {"Weight, kg": [70.5], "Size, cm": [180.2]}),
        ("^a$,*\n1,x\n,y\n", {"^a$": [1, None], "*": ["x", "y"]}),
        ('a\tb\n"Big" Joe\t"x ""y"""\n', {"a": ['"Big" Joe'], "b": ['x "y"']}),
        ('a,b\n"x, y" ,1\n', {"a": ["x, y"], "b": [1]}),
        ('"n","p;q;r"\n"1","a:1;b:2;"\n', {"n": [1], "p;q;r": ["a:1;b:2;"]}),
        ("a,b\n", {"a": [], "b": []}),
        ("a,b\n1,2\nNA,?\n", {"a": [1, None], "b": [2, None]}),
    ],
)
def test_awkward_but_clear_files(read, content, table):
    assert read(content) == table
    assert read.notices == ""


def test_a_file_without_a_header_gets_a_notice_and_an_option(read):
    read("5.1,3.5,a\n4.9,3.0,b\n")
    assert "header_row=0" in read.notices
    assert read("5.1,3.5,a\n4.9,3.0,b\n", header_row=0)["column_1"] == [5.1, 4.9]


def test_options_settle_the_header_separator_and_encoding(read):
    content = "x:y\nимя:b\nда:2\n".encode("cp1251")
    assert read(content, header_row=2, separator=":", encoding="cp1251") == {
        "имя": ["да"],
        "b": [2],
    }


def test_a_streamed_file_has_one_typing_from_its_last_rows(read, small_blocks):
    rows = ["1,1234,01/02/2024,"] * 2000 + ["2.5,01234,01/13/2024,late"]
    path = read.save("\n".join(["size,code,day,note", *rows]))
    table = open_table(path, Options(labels=["code"]), memory=1000)
    batches = [batch.values for batch in table.batches()]
    assert not table.in_memory
    assert len(batches) > 10
    assert {tuple(batch.dtypes) for batch in batches} == {
        (pl.Float64, pl.String, pl.Date, pl.String)
    }
    assert batches[0].row(0) == (1.0, "1234", datetime.date(2024, 1, 2), None)
    assert table.gaps == {"size": 0, "code": 0, "day": 0, "note": 2000}
    assert table.read().height == table.n_rows == 2001


def test_a_large_clean_file_reads_as_polars_reads_it(read, monkeypatch):
    monkeypatch.setattr("graphlearn.io.tables._bytes.BLOCK_BYTES", 500_000)
    at = pl.int_range(60_000, eager=True)
    text = at.cast(pl.String)
    frame = pl.DataFrame({"id": "a, " + text, "level": (at % 3).cast(pl.String) + "x", "n": at})
    frame = frame.with_columns(x=pl.when(at % 5 > 0).then(at / 8))
    assert read.file(read.save(frame.write_csv())).equals(frame)


@pytest.mark.parametrize("seed", range(24))
def test_a_table_in_any_dialect_reads_back(read, small_blocks, seed):
    rng = random.Random(seed)
    n = rng.choice([5, 40, 300])
    words = ["Zoë", 'say "hi"', "a, b", "x;y", "two\nlines", "=1+1", "None", "p|q", "tab\there"]
    start = datetime.date(2024, 1, 25)
    draws = {
        "amount": lambda: rng.randrange(-(10**8), 10**8) / 100,
        "count": lambda: rng.randrange(10**7),
        "day": lambda: start + datetime.timedelta(rng.randrange(999)),
        "word": lambda: rng.choice(words),
        "code": lambda: f"{rng.randrange(2000):05}",
        "flag": lambda: rng.random() < 0.5,
    }
    table = {
        name: [draw() if rng.random() > 0.2 else None for _ in range(n)]
        for name, draw in draws.items()
    }
    for name, first in zip(table, [0.25, 7, start, "Zoë", "00012", True], strict=True):
        table[name][0] = first
    table["row"] = list(range(n))
    table = dict(rng.sample(list(table.items()), len(table)))

    mark, group = rng.choice(
        [(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", "\xa0")]
    )
    dates = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"])
    gap, pad = rng.choice(["", "NA", "?", "n/a", "null"]), rng.choice(["", " "])

    def spell(value):
        if value is None:
            return gap
        if isinstance(value, bool | str):
            return pad + str(value) + pad
        if isinstance(value, datetime.date):
            return value.strftime(dates)
        return pad + f"{value:,}".translate({ord(","): group, ord("."): mark})

    text = io.StringIO()
    end = rng.choice(["\n", "\r\n"])
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    separator = rng.choice(";\t|" + "," * (group != "."))
    writer = csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting)
    writer.writerows(rng.choice([[], [["Survey"]], [["Survey", *[""] * 6], []]]))
    writer.writerow(table)
    for row in zip(*table.values(), strict=True):
        writer.writerows([map(spell, row), *[rng.choice([[], [""] * 7])] * (rng.random() < 0.02)])
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    assert read(rng.choice([bytes, gzip.compress])(content)) == table


def test_separators_inside_quotes_do_not_count(read):
    table = read('"1","a:1;b:2;","7"\n"2","a:3;b:4;","8"\n', header_row=0)
    assert table == {"column_1": [1, 2], "column_2": ["a:1;b:2;", "a:3;b:4;"], "column_3": [7, 8]}


@pytest.mark.parametrize("separator", " \t,;")
@pytest.mark.parametrize(("quote", "lead"), [('"', "r"), ("", "")])
def test_a_header_one_name_short_stands_over_row_names(read, separator, quote, lead):
    content = "'x'_'y'_'kind'\n'r1'_5.1_NA_'a'\n'r2'_4.9_3_'b'\n'r3'_4_3_'b'\n"
    table = read(content.replace("_", separator).replace("'", quote).replace("r", lead))
    assert table == {
        "column_1": ["r1", "r2", "r3"] if lead else [1, 2, 3],
        "x": [5.1, 4.9, 4],
        "y": [None, 3, 3],
        "kind": ["a", "b", "b"],
    }
    assert "row names" in read.notices


def test_r_text_with_spaces_in_quoted_cells(read):
    table = read('"full name" "city"\n"1" "Al B" "Bath"\n"2" "Cy" "New York"\n')
    assert table == {"column_1": [1, 2], "full name": ["Al B", "Cy"], "city": ["Bath", "New York"]}


@pytest.mark.parametrize("content", ["a:b\n1:x\n2:y\n", "a b\n1 x\n2 y\n", "a~b\nx~y\n"])
def test_one_column_of_several_fields_names_the_separator(read, content):
    assert len(read(content)) == 1
    advised = re.search(r"separator='(.)'", read.notices)[1]
    assert list(read(content, separator=advised)) == ["a", "b"]


def test_lines_wrapped_in_quotes_get_a_notice(read):
    read('"a,b"\n"1,x"\n"2,y"\n')
    assert "quotes around each line" in read.notices


@pytest.mark.parametrize(
    "content",
    [
        "red,y\nred,n\nblue,y\nred,n\n",
        "?,3.5\n4.9,3.0\n5,2\n",
        "1,1,0\n4,3,0\n",
        "P01,ACGT\nP02,GGT\nP03,TT\nP04,AT\n",
    ],
)
def test_a_first_row_like_the_others_gets_a_notice(read, content):
    read(content)
    assert "header_row=0" in read.notices


def test_dashes_under_the_header_that_may_be_a_record_get_a_notice(read):
    assert read("a,b\n-,-\nx,y\n") == {"a": ["-", "x"], "b": ["-", "y"]}
    assert "skip_rows=[2]" in read.notices


def test_repeated_names_are_numbered(read):
    table = read("value,value,value_2,value\n1,2,3,4\n")
    assert table == {"value": [1], "value_3": [2], "value_2": [3], "value_4": [4]}
    assert "'value_3', 'value_4'" in read.notices


@pytest.mark.parametrize("question", ["Your age?", '"Your age,\nin years?"'])
def test_the_rows_that_a_refusal_names_can_be_skipped(read, question):
    rows = "".join(f"{20 + at},x{at}\n" for at in range(30))
    content = f"Q1,Q2\n{question},Your name?\nImportId 1,ImportId 2\n{rows}The end\n"
    skipped = []
    for _ in range(2):
        with pytest.raises(ValueError, match="skip_rows=") as error:
            read(content, skip_rows=skipped)
        skipped = list(map(int, re.search(r"skip_rows=\[(.*?)]", str(error.value))[1].split(",")))
    assert read(content, skip_rows=skipped)["Q1"] == list(range(20, 50))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("ascii_bytes", range(2044, 2049))
def test_a_streamed_file_is_judged_by_its_first_other_letter(
    read, small_blocks, encoding, ascii_bytes
):
    cell = "x" * (ascii_bytes - 2) + "€é"
    assert read(f"a\n{cell}\nö\n".encode(encoding)) == {"a": [cell, "ö"]}
    assert bool(read.notices) == (encoding == "cp1252")


def test_a_later_block_in_another_encoding_is_refused(read, small_blocks):
    with pytest.raises(ValueError, match="encoding="):
        read("a\né\n".encode() + b"x\n" * 9000 + b"\xe9\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_the_dialect_says_how_the_file_is_written(read, encoding, mark):
    path = read.save(f"{mark}\na;b\r\n1;2\r\n".encode(encoding))
    dialect = open_table(path, Options(encoding=None if mark else encoding)).layout
    assert astuple(dialect) == (encoding, mark.encode(encoding), ";")


def test_a_zip_is_read_as_its_only_file(read):
    with zipfile.ZipFile(path := read.folder / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/a.jsonl", '{"a": 1}')
        archive.writestr("__MACOSX/._a.jsonl", "")
    assert read.file(path).item() == 1
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.csv", CLEAN)
    with pytest.raises(ValueError, match="must hold one file.*b.csv"):
        read.file(path)


def test_a_row_keeps_its_line_among_cells_of_several_lines(read, small_blocks):
    table = open_table(read.save("a,b\n" + '"x\ny",2\nz,3\n' * 500), Options(), memory=0)
    lines = pl.concat(batch.cells.lines for batch in table.batches())
    assert lines.to_list() == [line for line in range(2, 1502) if line % 3]


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("cp1251", "Москва"),
        ("cp1253", "Αθήνα"),
        ("cp932", "東京都"),
        ("gbk", "北京"),
        ("cp1250", "Małgorzata"),
    ],
)
def test_text_that_would_be_garbled_needs_its_encoding(read, encoding, word):
    content = f"name,x\n{word},1\n".encode(encoding)
    with pytest.raises(ValueError, match="encoding="):
        read(content)
    assert read(content, encoding=encoding)["name"] == [word]


@pytest.mark.parametrize(
    "word", ["é", "µg/L", "€€€", "äöüß", "m³/h", "«\xa0à\xa0»", "¿qué?", "1 ½"]
)
def test_western_text_always_reads(read, word):
    assert read(f"name,x\n{word},1\n".encode("cp1252"))["name"] == [word.replace("\xa0", " ")]


@pytest.mark.parametrize(
    ("late", "times", "wanted"),
    [
        ("NA", 1, None),
        ("nan", 1, None),
        ('"1,234.5"', 1, 1234.5),
        (" 2 ", 1, 2),
        ("w{}", 10**5, "w0"),
    ],
)
def test_a_late_cell_among_many_plain_fractions_still_counts(
    read, monkeypatch, late, times, wanted
):
    monkeypatch.setattr("graphlearn.io.tables._bytes.BLOCK_BYTES", 50_000)
    cells = [*(f"{at}.50" for at in range(30_000)), *map(late.format, range(times))]
    column = read("x,y\n" + "".join(f"{cell},0.5\n" for cell in cells) + ",\n")["x"]
    assert column[29_999:30_001] == ["29999.50" if times > 1 else 29999.5, wanted]
    assert len(column) == len(cells)
