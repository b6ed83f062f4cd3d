"""A message keeps both of its wordings on the way to whoever reads it."""

import ast
import pickle
import warnings
from pathlib import Path

import networkx as nx
import pytest

import graphlearn as gl
from graphlearn.core import Remedy, for_command, message_of, warn

MESSAGE = "it has no header. Use " + Remedy("header_row=0", "--header-row 0") + "."
IN_PYTHON = "it has no header. Use header_row=0."
IN_COMMANDS = "it has no header. Use --header-row 0."


@pytest.mark.parametrize("kind", [ValueError, TypeError, ImportError, gl.DataWarning])
def test_both_wordings_survive_pickling_and_a_prefix(kind):
    error = kind("a.csv: " + message_of(pickle.loads(pickle.dumps(kind(MESSAGE)))))
    assert (str(error), for_command(error)) == (f"a.csv: {IN_PYTHON}", f"a.csv: {IN_COMMANDS}")


def test_a_notice_has_both_wordings():
    with warnings.catch_warnings(record=True, action="always") as given:
        warn(MESSAGE)
    assert (str(given[0].message), for_command(given[0].message)) == (IN_PYTHON, IN_COMMANDS)


@pytest.mark.parametrize("error", [ValueError(), KeyError("a"), OSError(2, "gone"), ValueError(3)])
def test_an_error_without_a_remedy_reads_as_it_prints(error):
    assert for_command(error) == str(error)


def test_a_partition_keeps_the_remedy_of_its_refusal():
    dd, pd = pytest.importorskip("dask.dataframe"), pytest.importorskip("pandas")
    frame = pd.DataFrame({"a": [*range(39), float("inf")], "b": range(40)})
    with pytest.raises(ValueError, match=r"partition 1.*with NaN") as caught:
        gl.GaussianNetwork(nx.Graph([("a", "b")])).fit(dd.from_pandas(frame, npartitions=2))
    assert for_command(caught.value).endswith("--missing a=inf.")


def test_a_reader_of_files_is_shown_one_wording(tmp_path):
    (path := tmp_path / "a.csv").write_text("a,b\n" + "01/02/2020,1\n03/04/2020,2\n" * 9)
    with pytest.raises(ValueError, match="date_order='dmy'") as caught:
        gl.read_table(path)
    assert "--date" not in str(caught.value)
    assert "--date-order dmy" in for_command(caught.value)
    assert "date_order=" not in for_command(caught.value)


def test_no_f_string_drops_the_wording_for_commands():
    makers = ("Remedy", "message_of", "option_name", "way")
    dropped = [
        f"{path.name}:{node.lineno}"
        for path in Path(gl.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.FormattedValue)
        and isinstance(node.value, ast.Call)
        and ast.unparse(node.value.func).rpartition(".")[2].startswith(makers)
    ]
    assert not dropped
