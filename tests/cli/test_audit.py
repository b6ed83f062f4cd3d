import pytest


@pytest.mark.parametrize("own_model", [True, False])
def test_a_planted_error_comes_first(cli, saved, patients, streamed, own_model):
    wrong = patients.clone()
    at = wrong["height"].arg_max()
    wrong[at, "weight"] = 50.0
    wrong.write_csv("a.csv")
    flags = [] if own_model else ["--model", saved / "network.model"]
    table = cli("audit", "a.csv", "--top", "3", *flags).table
    assert table.height == 3
    assert table.select("id", "row").row(0) == (wrong["id"][at], str(at + 2))
    assert table["column"][0] in ("height", "weight")
    assert table["score"].cast(float).is_sorted(descending=True)


def test_the_list_can_be_held_to_one_column(cli, saved):
    flags = ["--model", saved / "network.model", "--target", "ward"]
    assert set(cli("audit", saved / "patients.csv", *flags).table["column"]) == {"ward"}
