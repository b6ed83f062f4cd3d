import pytest


def test_a_join_keeps_every_id_as_text_and_counts_the_unmatched(read):
    paths = [read.save("key;x\n01;1,5\n1;2\n", "a.csv"), read.save(">1\nAC\n>NA\nGG\n", "b.fa")]
    assert read.file(paths, on="key").to_dict(as_series=False) == {
        "key": ["01", "1", "NA"],
        "x": [1.5, 2, None],
        "sequence": [None, "AC", "GG"],
    }
    assert "b.fa: 1 of the 3 ids are unmatched ('01')" in read.notices


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("id,y\n1,2\n1,3\n", "duplicate id '1', in line 2 and line 3"),
        ("id,y\n1,2\n,3\n", "line 3 has no 'id'"),
        ("id,x\n1,2\n", "share the column"),
        ("key,y\n1,2\n", "b.csv: there is no column 'id'"),
    ],
)
def test_a_join_that_would_lose_something_is_refused(read, second, cause):
    with pytest.raises(ValueError, match=cause):
        read.file([read.save("id,x\n1,2\n", "a.csv"), read.save(second, "b.csv")], on="id")


def test_files_with_the_same_columns_stack_under_one_typing(read):
    paths = [
        read.save("code,x\n12,1\n", "a.csv"),
        read.save('{"x": 1.125, "code": "012"}', "b.jsonl"),
    ]
    assert read.file(paths).rows() == [("12", 1), ("012", 1.125)]


def test_files_with_other_columns_need_an_id(read):
    with pytest.raises(ValueError, match="--on id"):
        read.file([read.save("id,x\n1,2\n", "a.csv"), read.save("id,y\n1,2\n", "b.csv")])
