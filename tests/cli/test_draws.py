import numpy as np
import polars as pl
import pytest


@pytest.fixture
def trial(cli):
    """The late score follows the early one, and some of it and of the sexes are unknown."""
    rng, n = np.random.default_rng(0), 80
    early = rng.normal(20, 4, n).round(1)
    late = (early + rng.normal(size=n)).round(1)
    table = pl.DataFrame(
        {
            "arm": np.where(np.arange(n) % 2, "treated", "control"),
            "sex": np.where(rng.random(n) < 0.1, "?", rng.choice(["f", "m"], n)),
            "early": early,
            "late": np.where(rng.random(n) < 0.3, "n/a", late.astype(str)),
        }
    )
    table.write_csv("trial.csv")
    return table


def test_a_seed_gives_its_own_draws_every_time(cli, trial):
    a, b, c = (cli("fill", "trial.csv", "--draws", 1, "--seed", s).stdout for s in (0, 0, 1))
    assert a == b != c


def test_the_original_comes_first_with_gaps_that_r_reads(cli, trial):
    copies = cli("fill", "trial.csv", "--draws", 2, "--original").table
    assert copies.columns == ["draw", ".id", *trial.columns]
    assert copies[".id"].cast(int).to_list() == [*range(1, 81)] * 3
    original, *drawn = copies.partition_by("draw")
    assert original["sex"].equals(trial["sex"].replace("?", "NA"))
    assert original["late"].cast(float).equals(trial["late"].cast(float, strict=False))
    plain = cli("fill", "trial.csv", "--draws", 2).table
    assert pl.concat(drawn)["draw", "sex", "late"].equals(plain["draw", "sex", "late"])


def test_a_limit_is_a_gap_of_the_original(cli, trial):
    trial.with_columns(pl.col("late").replace("n/a", "<30")).write_csv("a.csv")
    result = cli("fill", "a.csv", "--draws", 1, "--original", "--limits")
    original, drawn = result.table.partition_by("draw")
    assert original["late"].is_null().equals(trial["late"] == "n/a")
    assert not drawn["late"].cast(float).has_nulls()
    assert "got no fill" not in result.stderr


@pytest.mark.parametrize("flag", ["--original", "--seed=0", "--shift=late=1"])
def test_a_flag_of_the_draws_needs_them(cli, flag):
    assert "goes with --draws" in cli("fill", "trial.csv", flag, status=2).stderr


def test_a_shift_moves_the_draws_of_the_rows_that_it_names(cli, trial):
    plain = cli("fill", "trial.csv", "--draws", 1).table["late"].cast(float)
    shifts = ["--shift", "late=-1.5", "--shift", "Late=4:arm=treated"]
    shifted = cli("fill", "trial.csv", "--draws", 1, *shifts).table["late"].cast(float)
    moved = np.where(trial["late"] == "n/a", np.where(trial["arm"] == "treated", 2.5, -1.5), 0)
    np.testing.assert_allclose(shifted - plain, moved, atol=0.02)


@pytest.mark.parametrize(
    ("shift", "message"),
    [
        ("late", "as in late=2"),
        ("late=much", "needs a number"),
        ("sex=1", "for numbers or times"),
        ("late=1:arm=placebo", "--shift: 'arm' is never 'placebo'"),
    ],
)
def test_a_wrong_shift_is_refused(cli, trial, shift, message):
    assert message in cli("fill", "trial.csv", "--draws", 1, "--shift", shift, status=2).stderr
