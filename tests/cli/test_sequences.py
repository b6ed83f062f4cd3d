import itertools

import polars as pl
import pytest


@pytest.fixture
def words(cli):
    """A model of words and their sounds, which has seen every such word but "tals"."""
    every = [w for w in map("".join, itertools.product("bkt", "aeo", "lnr", "sm")) if w != "tals"]
    table = pl.DataFrame({"word": every, "sounds": ["-".join(w.upper()) for w in every]})
    table.write_csv("words.csv")
    cli("fit", "words.csv", *FLAGS, "-o", "words.model")
    return table


FLAGS = ["--sequences", "word", "--sequences", "sounds=-", "--gap", "word=?"]


def ask(**columns):
    pl.DataFrame(columns).write_csv("new.csv")
    return "new.csv"


def test_predict_and_rank_build_a_word_that_training_lacked(cli, words):
    new = ask(sounds=["T-A-L-S"] * 2, word=[None, "k???"])
    predicted = cli("predict", "words.model", new, "--target", "word").table
    assert predicted["prediction"].to_list() == ["tals", "tals"]
    assert float(predicted["confidence"][0]) > 0.5
    finished = cli("predict", "words.model", new, "--target", "word", "--partial").table
    assert finished["prediction"].to_list() == ["tals", "kals"]
    ranked = cli("rank", "words.model", new, "--target", "word", "-k", 2, "--partial").table
    assert ranked["word"].gather([0, 2]).to_list() == ["tals", "kals"]


def test_lists_of_tokens_are_filled_as_lists(cli, words):
    rows = [{"word": word, "sounds": sounds.split("-")} for word, sounds in words.rows()]
    rows += [{"word": "tals"}, {"word": "korm", "sounds": list("K?RM")}]
    pl.DataFrame(rows).write_parquet("in.parquet")
    flags = ["--sequences", "word", "--sequences", "sounds", "--gap", "sounds=?"]
    assert "Filled 2 cells" in cli("fill", "in.parquet", *flags, "-o", "out.parquet").stderr
    assert pl.read_parquet("out.parquet")["sounds"][-2:].to_list() == [list("TALS"), list("KORM")]


def test_audit_puts_a_misplaced_word_first(cli, words):
    new = ask(word=["bals", "korm", "tens"], sounds=["B-A-L-S", "T-E-N-S", "T-E-N-S"])
    first = (
        cli("audit", new, "--model", "words.model").table.filter(column="word").row(0, named=True)
    )
    assert (first["value"], first["expected"]) == ("korm", "tens")


def test_evaluate_scores_what_is_built(cli, words):
    outputs = "--report", "r.html", "--predictions", "p.csv"
    scores = cli("evaluate", "words.csv", *FLAGS, "--target", "word", *outputs).table
    assert pl.read_csv("p.csv").select(pl.col("word") == pl.col("prediction"))["word"].mean() > 0.9
    exact = dict(zip(scores["model"], map(float, scores["exact"]), strict=True))
    assert exact["GaussianNetwork"] > 0.9
    assert exact["nearest neighbour"] == exact["baseline: commonest tokens"] == 0


def test_fill_replaces_the_gaps_inside_a_sequence_and_logs_them(cli, words):
    new = ask(word=["t??s", "kem", None], sounds=["T-A-L-S", "K-E-L-M", "B-O-R-M"])
    result = cli("fill", new, "--model", "words.model", "--log", "log.csv")
    assert result.table["word"].to_list() == ["tals", "kem", "borm"]
    assert "Filled 2 cells in 'word'." in result.stderr
    log = pl.read_csv("log.csv")
    assert log["was"].to_list() == ["t??s", None]
    assert (log["confidence"] > 0.5).all()


def test_rank_writes_no_more_rows_than_there_are_sequences(cli, words):
    new = ask(word=["kem"], sounds=["K-E-L-M"])
    ranked = cli("rank", "words.model", new, "--target", "word", "--partial").table
    assert ranked["word"].to_list() == ["kem"]
