from pathlib import Path

import numpy as np
import polars as pl
import pytest

import graphlearn as gl

SERIES = ["--groups", "station", "--time", "day"]


@pytest.fixture
def truth(cli):
    """Two rivers wander, and nothing in a row tells where they stand. Every seventh is unread."""
    rng, days = np.random.default_rng(0), np.datetime64("2024-01-01") + np.arange(120)
    table = pl.DataFrame(
        {
            "station": np.repeat(["north", "south"], 120),
            "day": np.tile(days, 2),
            "level": rng.normal(size=(2, 120)).cumsum(axis=1).ravel().round(2),
            "wind": rng.gamma(3, size=240).round(1),
        }
    )
    gaps = table.with_columns(table["level"].clone().scatter(range(3, 240, 7), None))
    gaps.write_csv("rivers.csv")
    gaps.write_parquet("rivers.parquet", row_group_size=50)
    return table


@pytest.fixture
def papers(cli):
    """Papers cite within their topic, which only every fifth states. ``12,345`` is two keys."""
    rng, n = np.random.default_rng(0), 150
    keys, topic = np.arange(100, 100 + n), rng.integers(2, size=n)
    cites = [",".join(map(str, rng.choice(keys[topic == own], 2))) for own in topic]
    table = pl.DataFrame(
        {"paper": keys, "pages": rng.integers(4, 30, n), "cites": cites, "topic": topic}
    ).with_columns(pl.col("topic").replace_strict({0: "art", 1: "law"}))
    table.with_columns(pl.when(pl.col("paper") % 5 == 0).then("topic")).write_csv("papers.csv")
    return table


def error(filled, truth):
    return (filled["level"].cast(float) - truth["level"])[3::7].abs().mean()


def test_a_group_and_a_time_are_found_without_a_flag_and_named(cli, truth):
    assert "add --groups station --time day." in cli("inspect", "rivers.csv").stderr
    result = cli("fill", "rivers.csv")
    assert "related by the group 'station' and the time 'day'" in result.stderr
    assert error(result.table, truth) < 0.8


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_large_file_is_filled_as_one_and_copied_in_its_batches(cli, truth, streamed, suffix):
    cli("fill", f"rivers.{suffix}", *SERIES, "--same-format", "-o", f"filled.{suffix}")
    filled = gl.read_table(f"filled.{suffix}")
    assert filled.drop("level").equals(truth.drop("level"))
    assert error(filled, truth) < 0.8


@pytest.mark.parametrize("flags", [[], SERIES])
def test_audit_finds_a_spike_that_is_within_the_range(cli, truth, flags):
    at = truth["level"][:120].arg_min()
    truth.with_columns(truth["level"].clone().scatter(at, truth["level"].max())).write_csv("a.csv")
    worst = cli("audit", "a.csv", *flags).table.row(0, named=True)
    assert (worst["station"], worst["day"]) == ("north", str(truth["day"][at]))
    assert float(worst["expected"]) < truth["level"][:120].mean()


def test_links_give_topics_to_the_papers_that_lack_one(cli, papers):
    fitted = cli("fit", "papers.csv", "--target", "topic", "--links", "cites=paper", "-o", "m")
    assert "Fitted GaussianNetwork" in fitted.stderr
    result = cli("predict", "m", "papers.csv", "--explain")
    assert result.table.columns[:2] == ["paper", "prediction"]
    assert (result.table["prediction"] == papers["topic"]).mean() > 0.9
    assert "contribution_cites" in result.table.columns
    filled = cli("fill", "papers.csv", "--model", "m").table
    assert filled["cites"].equals(papers["cites"])
    assert (filled["topic"] == papers["topic"]).mean() > 0.9


def test_inspect_shows_and_writes_what_was_declared(cli, papers):
    table = cli("inspect", "papers.csv", "--links", "cites=paper", "--write-graph", "g.json").table
    assert table["kind"].to_list() == ["key", "number", "links", "label"]
    assert gl.read_graph("g.json").nodes["cites"]["separator"] == ","
    cli("fit", "papers.csv", "--graph", "g.json", "-o", "m")
    assert gl.load("m").graph_.nodes["cites"]["key"] == "paper"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--links cites", "--links cites=paper"),
        ("--links cites=papers", "Did you mean 'paper'"),
        ("--links cites=topic", "must not repeat"),
        ("--time year", "no column 'year' for --time"),
        ("--time pages --time paper", "records have only one"),
        ("--time pages --groups pages", "Drop one"),
        ("--time pages --ignore pages", "Drop one"),
        ("--groups topic --target topic", "cannot also go to --groups"),
        ("--time pages --method margin", "leave --time out"),
        ("--time pages --target topic --method additive", "leave --time out"),
    ],
)
def test_flags_that_cannot_relate_the_rows_are_refused(cli, papers, flags, message):
    stderr = cli("fit", "papers.csv", *flags.split(), "-o", "m", status=2).stderr
    assert message in stderr.partition("Error")[2]


def test_evaluate_passes_the_linked_rows_along_and_reports_them(cli, papers):
    flags = ["--target", "topic", "--links", "cites=paper", "--report", "r.html"]
    assert float(cli("evaluate", "papers.csv", *flags).table["accuracy"][0]) > 0.85
    assert ">links<" in Path("r.html").read_text(encoding="utf-8")


def test_a_saved_network_takes_no_new_relation(cli, saved):
    flags = ["--model", saved / "network.model", "--groups", "ward"]
    assert "fitted already" in cli("fill", saved / "patients.csv", *flags, status=2).stderr


def test_a_column_that_lists_ids_is_told_of_links(cli, papers):
    papers.with_columns(pl.col("cites").str.replace(",", "|")).write_csv("a.csv")
    stderr = cli("inspect", "a.csv").stderr
    assert "add --links cites=paper" in stderr
    assert "--sets" not in stderr
