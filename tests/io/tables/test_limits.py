import gzip
import subprocess
import sys
import zipfile

import pytest
import xlsxwriter

# Reads each file under a cap on CPU time, and reports the refusals and the peak of memory.
PROGRAM = """
import resource, sys
import graphlearn as gl
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30, 2 * 2**30))
for path in sys.argv[1:]:
    try:
        print(gl.read_table(path).shape)
    except ValueError as error:
        print(error)
print("sklearn" in sys.modules)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_files_past_a_limit_are_refused_under_caps_on_memory_and_time(read, monkeypatch):
    monkeypatch.setenv("POLARS_MAX_THREADS", "1")
    with xlsxwriter.Workbook(read.folder / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "a")
        sheet.write(1_000_000, 16_000, "b")
    with (
        zipfile.ZipFile(read.folder / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("xl/sharedStrings.xml", "w") as part,
    ):
        for _ in range(21):
            part.write(b" " * 10**7)
    causes = {
        read.save("a," * 100_001 + "\n1\n", "wide.csv"): "columns",
        read.save("a,b\n1," + "x" * 10_000_001, "cell.csv"): "line 2 has a cell longer",
        read.save('a,b\n1,"' + ("x" * 99 + "\n") * 110_000, "quote.csv"): "quote",
        read.save(gzip.compress(b"1,2\n" * 10**6) * 500, "packed.csv.gz"): "unpacks",
        read.save('{"a": ' + "[" * 100_000, "deep.jsonl"): "nests",
        read.save("a,b\n1," + "[" * 100_000, "deep.csv"): "nests",
        read.folder / "far.xlsx": "spans",
        read.folder / "packed.xlsx": "unpacks",
    }
    command = [sys.executable, "-c", PROGRAM, *causes]
    *refusals, imported = subprocess.check_output(command, text=True).splitlines()
    for refusal, cause in zip(refusals, causes.values(), strict=True):
        assert cause in refusal
        assert "limit" in refusal
    assert imported == "False"


def test_long_cells_and_many_columns_within_the_limits_are_read(read):
    assert len(read("id,sequence\n1," + "ACGT" * 250_000)["sequence"][0]) == 10**6
    header = ",".join(f"gene{at}" for at in range(2000))
    assert len(read(header + "\n" + ",".join(["1"] * 2000))) == 2000
