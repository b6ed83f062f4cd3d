from pathlib import Path


def test_candidates_are_listed_best_first_with_their_other_columns(cli, saved):
    Path("wanted.csv").write_text("who,height\ntall,185\nshort,155\n")
    Path("stock.csv").write_text("name,weight\nlight,55.0\nunknown,\nmiddling,70\nheavy,85\n")
    flags = ["--target", "weight", "--candidates", "stock.csv", "-k", "2"]
    result = cli("rank", saved / "network.model", "wanted.csv", *flags)
    assert result.table.drop("score").rows() == [
        ("tall", "2", "1", "heavy", "85"),
        ("tall", "2", "2", "middling", "70"),
        ("short", "3", "1", "light", "55.0"),
        ("short", "3", "2", "middling", "70"),
    ]
    assert "1 row without a candidate" in result.stderr


def test_candidates_without_the_targets_column_are_refused(cli, saved):
    Path("stock.csv").write_text("a,b\n1,2\n")
    flags = ["--target", "weight", "--candidates", "stock.csv"]
    result = cli("rank", saved / "network.model", saved / "patients.csv", *flags, status=2)
    assert "stock.csv: candidates need the column(s) 'weight'" in result.stderr
