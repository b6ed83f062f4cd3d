import json
from datetime import date, datetime

import networkx as nx
import pytest

MEASURED = [f"{at / 10 + 0.01:.2f}" for at in range(99)]


@pytest.mark.parametrize("marker", ["", "NA", "N/A", "?", "null", "NaN", "-", ".", " n/a "])
def test_markers_are_missing_among_numbers(read, marker):
    assert read.column([marker, "1.5", "2"]) == [None, 1.5, 2]
    assert read.notices == ""


@pytest.mark.parametrize("marker", ["?", "N/A", "null", "NaN"])
def test_markers_are_missing_in_text_with_a_notice_and_can_be_kept(read, marker):
    assert read.column(["Mild", marker]) == ["Mild", None]
    assert "keep=" in read.notices
    assert read.column(["Mild", marker], keep={"x": marker}) == ["Mild", marker]


@pytest.mark.parametrize("cells", [["None", "Mild"], ["+", "-"], ["-", "-"]])
def test_none_and_minus_are_levels(read, cells):
    assert read.column(cells) == cells
    assert read.notices == ""


@pytest.mark.parametrize(
    "levels", [["Mild", "Severe"], ["POS", "NEG"], ["YES", "NO"], ["M", "F"], ["HIGH", "LOW"]]
)
def test_the_na_of_r_is_missing_without_a_notice(read, levels):
    assert read.column([*levels, "NA"]) == [*levels, None]
    assert read.notices == ""
    assert read.column([*levels, "NA"], keep={"x": "NA"}) == [*levels, "NA"]


def test_na_among_codes_is_a_level_with_the_flag_for_the_other_reading(read):
    assert read.column(["EU", "NA"]) == ["EU", "NA"]
    assert "missing={'x': 'NA'}" in read.notices
    assert read.column(["EU", "NA"], missing=["x=NA"]) == ["EU", None]


@pytest.mark.parametrize(
    "cells",
    [
        ["01234", "1234"],
        ["12345678901234567890", "12345678901234567891"],
        ["113803", "373450", "PC 17599", "A/5 21171", "330877", "17463"],
        ["9007199254740993", "1"],
        ["0", "1", "2", "3+"] * 5,
        ["1.2.10", "1.3.11"],
        ["[Na+].[Cl-]", "[13CH4]"],
        ["C1CCCCC1", "c1ccccc1"] * 5,
    ],
)
def test_codes_stay_as_they_came(read, cells):
    assert read.column(cells) == cells


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1 234,5", "1'000"], [1234.5, 1000]),
        (["−1.5", "(2.5)", "3.5-", "+4e1", "１２"], [-1.5, -2.5, -3.5, 40, 12]),
        (["$1,200.50", "-$3.00"], [1200.5, -3]),
        (["12 kg", "3.5 kg"], [12, 3.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["TRUE", "false", "NA"], [True, False, None]),
    ],
)
def test_spellings_of_numbers(read, cells, values):
    assert read.column(cells) == values


@pytest.mark.parametrize("odd", ["<0.3", "not done", "inf", "1e999", "5 mg", "2024-01-02", "1..2"])
@pytest.mark.parametrize("times", [1, 150])
def test_a_remark_among_numbers_is_refused_with_the_way_out(read, odd, times):
    if times > 1 and odd in ("5 mg", "2024-01-02"):
        times = 30
    cells = MEASURED + [odd] * times
    with pytest.raises(
        ValueError, match=r"'x' holds numbers, but line 101 has .*missing="
    ) as error:
        read.column(cells)
    assert odd in str(error.value)
    assert read.column(cells, missing={"x": odd})[98:100] == [9.81, None]


def test_many_kinds_of_remark_do_not_make_measurements_into_levels(read):
    with pytest.raises(ValueError, match="holds numbers"):
        read.column(MEASURED + ["ND", "lost", "clotted", "refused", "see note"] * 40)


def test_mixed_units_are_refused(read):
    with pytest.raises(ValueError, match="several units"):
        read.column(["1.5 kg", "3 lb"])


def test_a_missing_number_covers_its_other_spellings(read):
    assert read.column(["1.5", "-999", "-999.0"], missing=[-999]) == [1.5, None, None]


@pytest.mark.parametrize("cell", ["1.234", "1,234"])
def test_a_mark_that_could_be_either_needs_the_flag(read, cell):
    with pytest.raises(ValueError, match=r"ambiguous.*decimal="):
        read.column([cell], separator=";")
    assert read.column([cell], separator=";", decimal=cell[1]) == [1.234]
    assert read.column([cell], separator=";", decimal=",."[cell[1] == ","]) == [1234]


def test_other_columns_settle_the_decimal_mark(read):
    assert read("a;b;c\n1.234;1,234;2,5\n") == {"a": [1234], "b": [1.234], "c": [2.5]}


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31",
        "2024/1/31",
        "31/01/2024",
        "1/31/24",
        "31.01.2024",
        "31-Jan-24",
        "Jan 31st, 2024",
    ],
)
def test_spellings_of_dates(read, cell):
    assert read.column([cell, "NaT"]) == [date(2024, 1, 31), None]


@pytest.mark.parametrize(
    "cell", ["2024-01-31T14:05:00", "1/31/2024 2:05 PM", "2024-01-31 15:05:00+01:00"]
)
def test_spellings_of_times(read, cell):
    assert read.column([cell, "2024-02-01"]) == [datetime(2024, 1, 31, 14, 5), datetime(2024, 2, 1)]


def test_dates_with_no_day_above_twelve_need_the_flag(read):
    with pytest.raises(ValueError, match=r"ambiguous: line 2 has '03/04/2024'.*date_order="):
        read.column(["03/04/2024", "05/06/2024"])
    assert read.column(["03/04/2024"], date_order="dmy") == [date(2024, 4, 3)]
    assert read.column(["03/04/2024"], date_order="mdy") == [date(2024, 3, 4)]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["13/01/2024", "01/13/2024"], "two orders"),
        (["2024-01-31", "45000", "2024-02-01"], "line 3 has '45000'"),
        (["2024-01-31", "2024-02-30"], "2024-02-30"),
    ],
)
def test_impossible_dates_are_refused(read, cells, cause):
    with pytest.raises(ValueError, match=cause):
        read.column(cells)


def test_slips_of_case_join_the_common_spelling(read):
    assert read.column(["male", "Male", "male", "MALE.", "female"]) == ["male"] * 4 + ["female"]
    assert "keep=" in read.notices
    assert read.column(["AA", "Aa", "aa"] * 4) == ["AA", "Aa", "aa"] * 4


def test_labels_and_numbers_override_the_typing(read):
    assert read.column(["1", "2.50", "?"], labels=["X"]) == ["1", "2.50", None]
    assert read.column(["007", "12"], numbers=["x"]) == [7, 12]
    with pytest.raises(ValueError, match="Did you mean 'dose'"):
        read("dose,b\n1,2\n", labels=["dos"])


@pytest.mark.parametrize("key", ["edges", "links"])
def test_node_link_cells_are_graphs(read, key):
    graph = nx.path_graph(3)
    graph.nodes[0]["label"] = "C"
    first, second = read.column([json.dumps(nx.node_link_data(graph, edges=key)), ""])
    assert nx.utils.graphs_equal(first, graph)
    assert second is None


def test_an_edge_to_an_undeclared_node_is_refused(read):
    cell = '{"nodes": [{"id": 0}], "edges": [{"source": 0, "target": 1}]}'
    with pytest.raises(ValueError, match=r"node-link graphs.*line 2"):
        read.column([cell])


def test_json_arrays_are_vectors_or_sets(read):
    assert read.column(["[1, 2.5]", "[null, 3]", ""]) == [[1, 2.5], [None, 3], None]
    assert read.column(['["red", "xl"]', "[]"]) == [["red", "xl"], []]


def test_a_short_year_far_ahead_needs_the_latest_year(read):
    born = ["25/03/60", "23/10/70", "01/02/15"]
    with pytest.raises(ValueError, match="line 2 has '25/03/60'.*last_year="):
        read.column(born)
    assert [day.year for day in read.column(born, last_year=2010)] == [1960, 1970, 1915]
    assert [day.year for day in read.column(born, last_year=2080)] == [2060, 2070, 2015]
    assert read.notices == ""
    assert read.column(born[1:]) == [date(1970, 10, 23), date(2015, 2, 1)]
    assert "last_year=" in read.notices


@pytest.mark.parametrize(
    "cell", ["['a', \"it's\"]", "{'a', \"it's\"}", "('a', 'it\\'s')", "['a' \"it's\"]"]
)
def test_a_list_as_python_prints_it_is_a_set(read, cell):
    cells = [cell, "['b, c']", "[]", "set()", ""]
    assert read.column(cells) == [["a", "it's"], ["b, c"], [], [], None]


def test_codes_that_are_one_number_and_both_common_are_kept_apart_or_refused(read):
    cells = ["250.1", "250.10", "401.9", "428"] * 20
    with pytest.raises(ValueError, match="'250.1', '250.10' are both common.*labels=..x"):
        read.column(cells)
    assert read.column(cells, labels=["x"]) == cells
    assert read.column(cells, numbers=["x"])[:2] == [250.1, 250.1]


@pytest.mark.parametrize("cells", [["1E2", "10E1"], ["100", "1E2"], ["250.1", "250.10"]])
def test_codes_that_are_one_number_get_a_notice(read, cells):
    read.column([*cells, "7"])
    assert f"{cells[0]!r}, {cells[1]!r} were read as one number" in read.notices
    assert read.column(cells, labels=["x"]) == cells


@pytest.mark.parametrize("cells", [["1", "1.0", "2.5"], ["2.5", "2.50", *MEASURED]])
def test_ordinary_last_zeros_get_no_notice(read, cells):
    read.column(cells)
    assert read.notices == ""


def test_three_decimals_among_markers(read):
    assert read.column(["None", "NA", "2.758", "4.125"]) == [None, None, 2.758, 4.125]
