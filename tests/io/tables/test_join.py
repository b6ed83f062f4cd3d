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


@pytest.fixture
def assays(read):
    return [
        read.save("drug,protein,kd\n01,p,5\n1,p,6\n01,q,7\n,q,8\n2,q,9\n", "kd.csv"),
        read.save("smiles;drug\nCCN;1\nCCO;01\nCCC;3\n", "drugs.csv"),
        read.save(">q\nGG\n>p\nAC\n", "proteins.fa"),
    ]


def test_other_files_are_looked_up_by_the_ids_that_they_have(read, assays):
    assert read.file(assays, on=["drug", "protein"]).rows() == [
        ("01", "p", 5, "CCO", "AC"),
        ("1", "p", 6, "CCN", "AC"),
        ("01", "q", 7, "CCO", "GG"),
        (None, "q", 8, None, "GG"),
        ("2", "q", 9, None, "GG"),
    ]
    assert "drugs.csv: 1 of the 3 ids are unmatched ('2')" in read.notices
    assert "1 of its 3 ids ('3') are in no row of the first file" in read.notices


def test_one_id_may_repeat_in_the_first_file_only(read, assays):
    table = read.file(assays[:2], on="drug")
    assert table["smiles"].to_list() == ["CCO", "CCN", "CCO", None, None]
    with pytest.raises(ValueError, match="kd.csv: .*has no 'drug'"):
        read.file(assays[1::-1], on="drug")


def test_a_lookup_may_supply_the_id_of_the_next(read):
    texts = ["patient,x\na,1\na,2\nb,3\n", "patient,site\nb,s\na,t\n", "site,beds\ns,5\nt,9\n"]
    paths = [read.save(text, f"{at}.csv") for at, text in enumerate(texts)]
    assert read.file(paths, on=["patient", "site"])["beds"].to_list() == [9, 9, 5]
    with pytest.raises(ValueError, match="no file before it has its id column 'site'"):
        read.file([paths[0], paths[2]], on=["patient", "site"])


def test_two_columns_together_may_be_the_id(read):
    paths = [
        read.save("a,b,x\n1,1,5\n1,2,6\n", "a.csv"),
        read.save("b,a,y\n2,1,7\n1,2,8\n", "b.csv"),
    ]
    assert read.file(paths, on=["a", "b"]).rows() == [
        ("1", "1", 5, None),
        ("1", "2", 6, 7),
        ("2", "1", None, 8),
    ]
    with pytest.raises(ValueError, match="no column 'c'"):
        read.file(paths, on=["a", "c"])


@pytest.mark.parametrize("form", ["{}", "{}.0", "{:05}"])
def test_ids_that_lost_their_zeros_are_matched(read, form):
    padded = read.save("id,x\n" + "".join(f"{at:03},{at}\n" for at in range(150)), "a.csv")
    other = read.save("id,y\n" + "".join(f"{form.format(at)},{at}\n" for at in range(150)), "b.csv")
    assert read.file([padded, other], on="id").rows() == [(f"{n:03}", n, n) for n in range(150)]
