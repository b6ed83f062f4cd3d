import csv
import datetime
import gzip
import io
import random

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
    "gzip": gzip.compress(CLEAN.encode()),
}
NOTICED = {
    "cp1252": (CLEAN.encode("cp1252"), "cp1252"),
    "title": ("Ward 3\n\n" + CLEAN, "Ward 3"),
    "title with a comma": ("Ward 3, March\n\n" + CLEAN, "Ward 3"),
    "padded title": ("Ward 3,,\n" + CLEAN, "--header-row"),
    "details": ("Exported,2024-01-02\nBy,lab\n\n" + CLEAN, "Exported"),
    "group names": ("Who,Measured,\n" + CLEAN, "Who"),
    "units": (CLEAN.replace("Zoë", ",m,mmol/L\nZoë"), "units"),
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
        ("a,b\n1,2,3\n4,5,6\n", 2),
        ("a,b\nx,y,3\nz,w,6\n", 2),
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
        ("a,b,a\n1,2,3\n", "'a' more than once"),
        ("", "empty"),
        ("\n ,\n", "empty"),
        (bytes(range(256)), "not a text file"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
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
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("x\nred\nred, dark\nblue\n", {"x": ["red", "red, dark", "blue"]}),
        (",a\n0,x\n1,y\n", {"column_1": [0, 1], "a": ["x", "y"]}),
        ("0,1,2\n5,7,9\n", {"0": [5], "1": [7], "2": [9]}),
        ("a  b c\n 1 2   3\n", {"a": [1], "b": [2], "c": [3]}),
        ("Weight, kg;Size, cm\n70,5;180,2\n", {"Weight, kg": [70.5], "Size, cm": [180.2]}),
        ("^a$,*\n1,x\n,y\n", {"^a$": [1, None], "*": ["x", "y"]}),
        ("a,b\n", {"a": [], "b": []}),
        ("a,b\n1,2\nNA,?\n", {"a": [1, None], "b": [2, None]}),
    ],
)
def test_awkward_but_clear_files(read, content, table):
    assert read(content) == table
    assert read.notices == ""


def test_a_file_without_a_header_gets_a_notice_and_an_option(read):
    read("5.1,3.5,a\n4.9,3.0,b\n")
    assert "--header-row 0" in read.notices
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


@pytest.mark.parametrize("seed", range(40))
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
