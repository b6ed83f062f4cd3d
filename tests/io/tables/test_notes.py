import pytest

import graphlearn as gl


def test_only_a_blank_line_sets_a_note_apart_from_a_cell_of_several_lines(tmp_path):
    path = tmp_path / "reviews.csv"
    rows = "".join(f"review number {at},{at % 5},{at}\n" for at in range(8))
    above = f'review,stars,price\n{rows}"two\nlines",3,4\n'
    path.write_text(above + "not yet rated,,\n")
    assert gl.read_table(path).row(-1) == ("not yet rated", None, None)
    path.write_text(above + "\nnot yet rated,,\n")
    with pytest.warns(gl.DataWarning, match="skipped as a note"):
        assert gl.read_table(path).height == 9
