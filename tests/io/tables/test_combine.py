import pytest


def test_files_with_the_same_columns_stack_under_one_typing(read):
    paths = [
        read.save("code,x\n12,1\n", "a.csv"),
        read.save('{"x": 1.125, "code": "012"}', "b.jsonl"),
    ]
    assert read.file(paths).rows() == [("12", 1), ("012", 1.125)]


def test_files_with_other_columns_need_an_id(read):
    with pytest.raises(ValueError, match="on='id'"):
        read.file([read.save("id,x\n1,2\n", "a.csv"), read.save("id,y\n1,2\n", "b.csv")])


def test_a_file_that_lacks_a_column_is_stacked_with_gaps(read):
    paths = [read.save("x\n3\n", "new.csv"), read.save('{"x": 1, "y": 2.5}', "old.jsonl")]
    assert read.file(paths).rows() == [(3, None), (1, 2.5)]
    assert "new.csv lacks 'y'" in read.notices


def test_a_note_below_a_long_stacked_file_gets_its_notice(read, small_blocks):
    rows = "a,b,c\n" + "x,1,2\n" * 1000
    paths = [read.save(rows + "\nSource: the clinic,,\n", "a.csv"), read.save(rows, "b.csv")]
    assert read.file(paths).height == 2000
    assert read.notices.count("line 1003 was skipped as a note") == 1
