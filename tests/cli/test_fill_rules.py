import re
import shlex

import numpy as np
import polars as pl
import pytest


@pytest.fixture
def survey(cli):
    """Only smokers have cigarettes, only the old a pension, and the assay has two limits."""
    rng, n = np.random.default_rng(0), 240
    smoker, age = rng.random(n) < 0.5, rng.integers(20, 90, n)
    assay = np.exp(0.03 * (age - 50) + 0.4 * rng.normal(size=n)).round(2)
    table = pl.DataFrame(
        {
            "smoker": np.where(smoker, "yes", "no"),
            "age": age,
            "cigarettes": np.where(smoker & (rng.random(n) < 0.8), rng.integers(1, 30, n), np.nan),
            "pension": np.where(age >= 65, rng.integers(500, 900, n), np.nan),
            "band": np.where(age < 50, "<50", ">50"),
        }
    ).fill_nan(None)
    table = table.with_columns(smoker=table["smoker"].scatter(range(6), None))
    table.write_csv("survey.csv")
    cells = np.where(assay < 0.7, "<0.7", np.where(assay > 3, "> 3", assay.astype(str)))
    table.with_columns(assay=cells).write_csv("assay.csv")
    return table


def test_the_notices_of_rules_give_the_flags_for_the_other_reading(cli, survey):
    survey.drop("band").rename({"cigarettes": "owner's $USD"}).write_csv("survey.csv")
    result = cli("fill", "survey.csv")
    filled = result.table
    assert (filled["owner's $USD"].is_null() == (filled["smoker"] == "no")).all()
    assert not filled["pension"].has_nulls()
    assert '$USD" whenever smoker = no. To fill' in result.stderr
    assert "'pension' is blank whenever age <= 64" in result.stderr
    result = cli("fill", "survey.csv", *shlex.split(advised("--where", result.stderr)))
    assert not result.table["owner's $USD"].has_nulls()
    assert (result.table["pension"].is_null() == (survey["age"] < 65)).all()
    assert "whenever" not in result.stderr
    assert "--where leaves them alone" in result.stderr


def advised(flag, notices):
    return " ".join(re.findall(rf"add ({flag} .*)\.", notices))


@pytest.mark.parametrize("more", [[], ["--draws", 1]])
def test_nobody_gets_the_address_of_another_or_cigarettes_without_smoking(cli, survey, more):
    emails = pl.Series([f"{'abcdefgh'[k % 8]}x{k % 30}@example.org" for k in range(240)])
    survey.with_columns(email=emails.scatter(range(9), None)).write_csv("survey.csv")
    result = cli("fill", "survey.csv", "--ignore", "pension", *more)
    filled = result.table
    assert filled["email"].null_count() == 9
    assert (filled["cigarettes"].is_null() == (filled["smoker"] == "no")).all()
    assert "left 9 gaps in 'email'" in result.stderr
    assert f"left {sum(filled.null_count().row(0))} missing" in result.stderr
    back = ["--where", "email"] if more else ["--min-confidence", 0]
    assert not cli("fill", "survey.csv", *more, *back).table["email"].has_nulls()


def test_a_condition_may_name_headers_that_hold_colons_and_signs(cli, survey):
    survey.rename({"age": "Q1: age >= 0", "pension": "Q2: pension"}).write_csv("survey.csv")
    filled = cli("fill", "survey.csv", "--where", "Q2: pension:Q1: age >= 0>=60").table
    assert (filled["Q2: pension"].is_null() == (survey["age"] < 60)).all()


@pytest.mark.parametrize("measured", [["0.9", "1.4"], ["0.9"]])
def test_limits_need_no_more_than_a_value_or_two(cli, survey, measured):
    cells = np.resize(["<0.7", *measured], 240)
    survey.select("age", assay=cells).write_csv("few.csv")
    filled = cli("fill", "few.csv", "--limits").table["assay"].cast(float).to_numpy()
    assert ((filled >= 0) & (filled < 0.7) == (cells == "<0.7")).all()


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("cigarettes:smoker", "as in 'cigarettes:smoker=yes'"),
        ("cigarettes:smoker=yess", "Did you mean 'yes'"),
        ("cigarettes:smoker>no", "only use = or !="),
        ("cigarettes:age>old", "needs a number"),
        ("cigarettes:pension>=60,000", "such as 60000 or 1.5"),
        ("cigars:smoker=yes", "no column 'cigars'"),
    ],
)
def test_a_wrong_condition_is_refused(cli, survey, flag, cause):
    assert cause in cli("fill", "survey.csv", "--where", flag, status=2).stderr


@pytest.mark.parametrize("more", [[], ["--same-format"]])
def test_limits_are_advised_and_kept(cli, survey, more):
    assert "fill --limits" in cli("fill", "assay.csv", status=2).stderr
    cli("fill", "assay.csv", "--limits", "-o", "out.csv", *more)
    before, after = (pl.read_csv(name, infer_schema=False) for name in ("assay.csv", "out.csv"))
    assay = after["assay"].cast(pl.Float64)
    low, high = assay.filter(before["assay"] == "<0.7"), assay.filter(before["assay"] == "> 3")
    assert 0 <= low.min() < low.max() < 0.7
    assert high.min() > 3
    assert after["band"].equals(before["band"])


def test_inspect_says_what_the_gaps_go_with(cli, survey):
    table = cli("inspect", "survey.csv", "--gaps").table
    assert table["column"].to_list() == ["smoker", "cigarettes", "pension"]
    assert table.row(1)[3:] == ("smoker", "whenever smoker = no")


def test_draws_stand_one_below_another_under_the_same_rules(cli, survey):
    flags = ["--draws", 3, "--limits", "--where", "cigarettes:smoker=yes", "--log", "log.csv"]
    result = cli("fill", "assay.csv", *flags)
    before, copies = pl.read_csv("assay.csv", infer_schema=False), result.table
    assert copies.columns == ["draw", *before.columns]
    assert copies["draw"].to_list() == [draw for draw in "123" for _ in range(240)]
    low = [copy["assay"].filter(before["assay"] == "<0.7") for copy in copies.partition_by("draw")]
    assert not low[0].equals(low[1])
    assert 0 <= pl.concat(low).cast(float).min() < pl.concat(low).cast(float).max() < 0.7
    for copy in copies.partition_by("draw"):
        assert copy["age"].equals(before["age"])
        barred = (copy["smoker"] == "no") & before["cigarettes"].is_null()
        assert (copy["cigarettes"].is_null() == barred).all()
    assert pl.read_csv("log.csv")["draw"].unique().to_list() == [1, 2, 3]
    assert "not go with" in cli("fill", "assay.csv", *flags, "--same-format", status=2).stderr


@pytest.mark.parametrize("time", ["2024-01-02", "2024-01-02 00:00:00", "2024-01-01T23:30"])
def test_a_condition_compares_times_of_day(cli, survey, time):
    seen = [f"2024-01-0{1 + row % 2} {row % 23:02}:15:00" for row in range(240)]
    survey.with_columns(seen=pl.Series(seen)).write_csv("seen.csv")
    filled = cli("fill", "seen.csv", "--where", f"cigarettes:seen<={time}").table["cigarettes"]
    assert (
        filled.is_null() == (survey["cigarettes"].is_null() & pl.Series([False, True] * 120))
    ).all()


def test_a_barred_fill_meets_no_other_condition(cli, survey):
    chain = ["--where", "pension:cigarettes>=0", "--where", "cigarettes:smoker=yes"]
    filled = cli("fill", "survey.csv", *chain).table
    assert (
        filled["pension"].is_null() == (filled["cigarettes"].is_null() & (survey["age"] < 65))
    ).all()


def test_a_rule_is_not_named_for_a_column_that_got_no_fill(cli, survey):
    colour = np.random.default_rng(0).choice(["red", "blue"], 240)
    colours = pl.when(pl.col("age") > 50).then(pl.Series(colour))
    survey.select("age", colour=colours).write_csv("colours.csv")
    assert "was filled there" in cli("fill", "colours.csv").stderr
    assert "was filled there" not in cli("fill", "colours.csv", "--min-confidence", "0.99").stderr


def test_a_limit_without_a_fill_is_kept_or_counted(cli, survey):
    flags = ["assay.csv", "--limits", "--where", "assay:age>=40"]
    before = pl.read_csv("assay.csv", infer_schema=False)["assay"]
    barred = before.str.contains("[<>]") & (survey["age"] < 40)
    drawn = cli("fill", *flags, "--draws", 2).table["assay"].head(240)
    assert drawn.filter(barred).equals(before.filter(barred))
    assert f"{barred.sum()} cells such as <0.7" in cli("fill", *flags, "-o", "a.jsonl").stderr


def test_a_condition_may_name_a_column_that_the_network_does_not_read(cli, survey):
    filled = cli("fill", "survey.csv", "--ignore", "age", "--where", "pension:age>=60").table
    assert (filled["pension"].is_null() == (survey["age"] < 60)).all()
