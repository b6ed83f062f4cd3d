"""``--pretrained``, with a small function in place of the model."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

FLAGS = ["--pretrained", "file=encoder"]


class Pixels:
    reads_images, reads_strings = True, False

    def of_images(self, pictures):
        return np.array([np.asarray(p.resize((2, 2))).ravel() / 255 for p in pictures], "float32")


def write_photos(folder, colours, seed):
    rng, names = np.random.default_rng(seed), [f"images/{n:02}.png" for n in range(len(colours))]
    Path(folder, "images").mkdir(parents=True)
    for name, colour in zip(names, colours, strict=True):
        pixels = rng.integers(100, size=(4, 4, 3), dtype=np.uint8)
        pixels[:, :, int(colour == "green")] += 150
        Image.fromarray(pixels).save(Path(folder, name))
    table = pl.DataFrame({"file": names, "colour": colours})
    table.write_csv(Path(folder, "photos.csv"))
    return table


@pytest.fixture
def photos(cli, monkeypatch):
    Path("encoder").mkdir()
    Path("encoder/model.safetensors").write_text("weights")
    monkeypatch.setattr("graphlearn.kernels.encoders._pretrained.open_model", lambda *_: Pixels())
    return write_photos("old", ["red", "green"] * 20, seed=0)


def test_a_model_reads_a_new_folder_whose_images_have_the_old_names(cli, photos):
    cli("fit", "old/photos.csv", "--target", "colour", *FLAGS, "-o", "m")
    new = write_photos("new", ["green", "red", "red"], seed=1)
    assert "could be" in cli("predict", "m", "old/photos.csv", "new/photos.csv", status=2).stderr
    shutil.rmtree("old")
    listed = cli("predict", "m", "new/photos.csv").table
    assert listed["file", "prediction"].rows() == new.rows()
    found = cli("predict", "m", "new").table
    assert found["prediction"].equals(new["colour"])
    assert Path(found["file"][0]) == Path("new/images/00.png")
    assert "holds no image" in cli("predict", "m", "encoder", status=2).stderr


def test_paths_may_start_at_the_current_folder_and_are_written_as_they_came(cli, photos):
    table = photos.with_columns(file="old/" + photos["file"])
    table.with_columns(table["colour"].clone().scatter([0, 1], None)).write_csv("old/gaps.csv")
    cli("fill", "old/gaps.csv", *FLAGS, "-o", "filled.parquet")
    assert pl.read_parquet("filled.parquet").equals(table)


def test_an_image_is_chosen_from_a_table_or_a_folder(cli, photos):
    photos.with_columns(photos["file"].clone().scatter(0, None)).write_csv("old/gaps.csv")
    cli("fit", "old/gaps.csv", *FLAGS, "-o", "m")
    filled = cli("fill", "old/gaps.csv", "--model", "m", "--min-confidence", 0).table
    assert filled["file"][0] in photos.filter(colour="red")["file"]
    write_photos("new", ["green", "red"], seed=1)
    Path("wanted.csv").write_text("colour\nred\n")
    for candidates in ("new", "new/photos.csv"):
        ranked = cli("rank", "m", "wanted.csv", "--target", "file", "--candidates", candidates)
        assert ranked.table["file"][0].endswith("01.png")


def test_inspect_writes_a_graph_that_names_the_encoder(cli, photos):
    table = cli("inspect", "old/photos.csv", *FLAGS, "--write-graph", "graph.json").table
    assert table.row(0)[:3] == ("file", "object", "Pretrained")
    flags = ["--target", "colour", "--graph", "graph.json", "--method", "additive"]
    assert float(cli("evaluate", "old/photos.csv", *flags).table["accuracy"][0]) == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--pretrained file=facebook/dinov2-small"),
        (["--pretrained", "file"], "an encoder's name or folder"),
        (["--pretrained", "photo=encoder"], "no column 'photo' for --pretrained"),
        (FLAGS, "row 5"),
    ],
)
def test_bad_input_is_refused_with_the_way_out(cli, photos, flags, message):
    Path("old/images/03.png").unlink()
    result = cli("fit", "old/photos.csv", "--target", "colour", *flags, "-o", "m", status=2)
    assert message in result.stderr
