"""All of `Pretrained` but the model, for which a small function stands in."""

import io
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import graphlearn as gl
from graphlearn import kernels
from graphlearn.kernels.encoders import _pretrained
from graphlearn.kernels.encoders._images import as_picture


class StandIn:
    def __init__(self, name):
        self.reads_images, self.reads_strings = "strings" not in name, "images" not in name
        self.batches = []

    def of_images(self, pictures):
        self.batches.append(pictures)
        return np.array([np.asarray(p.resize((2, 2))).ravel() / 255 for p in pictures], "float32")

    def of_strings(self, strings):
        self.batches.append(strings)
        return np.array([[s.count(c) for c in "abcdefghijkl"] for s in strings], "float32")


@pytest.fixture
def encoder(tmp_path, monkeypatch):
    """From what a model reads to its kernel and its stand-in."""

    def make(reads):
        (folder := tmp_path / reads).mkdir()
        (folder / "model.safetensors").write_text("weights")
        model = StandIn(reads)
        monkeypatch.setattr(_pretrained, "open_model", lambda *_: model)
        return kernels.Pretrained(folder), model

    return make


@pytest.fixture
def X(tmp_path):
    rng, paths = np.random.default_rng(0), [str(tmp_path / f"{n}.png") for n in range(40)]
    for n, path in enumerate(paths):
        pixels = rng.integers(100, size=(4, 4, 3), dtype=np.uint8)
        pixels[:, :, n % 2] += 150
        Image.fromarray(pixels).save(path)
    return {"photo": paths, "colour": ["red", "green"] * 20}


def test_strings_go_in_batches_by_length_with_progress(encoder):
    (kernel, model), calls = encoder("strings"), []
    texts = ["abc d"[: n % 5 + 1] + "e" * n for n in range(70)]
    X = {"text": [*texts, *texts[:5], " "], "size": np.arange(76.0)}
    with gl.progress(lambda *call: calls.append(call)):
        gl.GaussianNetwork(kernels={"text": kernel}, n_jobs=2).fit(X).predict(X, "size")
    assert list(map(len, model.batches)) == [32, 32, 6]
    assert (np.diff([len(text) for batch in model.batches for text in batch]) <= 0).all()
    assert ("Encoding objects", 3, 3) in calls


@pytest.mark.parametrize("form", [str, Path, as_picture, lambda path: np.asarray(as_picture(path))])
def test_a_saved_model_needs_neither_its_images_nor_the_encoder(encoder, X, tmp_path, form):
    kernel, model = encoder("images")
    paths, X["photo"] = X["photo"], list(map(form, X["photo"]))
    network = gl.GaussianNetwork(kernels={"photo": kernel}).fit(X)
    gl.save(network, tmp_path / "saved")
    expected = network.predict_proba(X, "colour")
    assert sum(map(len, model.batches)) == 40
    for path in [*paths, kernel.model / "model.safetensors"]:
        Path(path).unlink()
    _pretrained.shared_memory.cache_clear()
    assert_array_equal(gl.load(tmp_path / "saved").predict_proba(X, "colour"), expected)


def test_a_folder_that_has_changed_or_gone_is_refused(encoder, X):
    kernel, _ = encoder("images")
    kernel.fit(X["photo"][:20])
    (kernel.model / "model.safetensors").write_text("tuned further")
    with pytest.raises(ValueError, match="holds other weights"):
        kernel.transform(X["photo"])
    kernel.model.rename(kernel.model.with_name("moved"))
    with pytest.raises(ValueError, match="need the model's folder"):
        kernel.transform(X["photo"])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (Path.unlink, "no file .*17.png"),
        (lambda path: path.write_text("<html>"), "cannot be read"),
        (lambda path: path.write_bytes(path.read_bytes()[:60]), "cannot be read"),
    ],
)
def test_a_bad_file_is_named_with_its_row(encoder, X, spoil, message):
    spoil(Path(X["photo"][17]))
    with pytest.raises(ValueError, match=f"column 'photo' .* row 17 .*{message}"):
        gl.GaussianNetwork(kernels={"photo": encoder("images")[0]}).fit(X)


def test_a_model_of_strings_refuses_images(encoder, X):
    with pytest.raises(ValueError, match="column 'photo' .* reads strings"):
        gl.GaussianNetwork(kernels={"photo": encoder("strings")[0]}).fit(X)


def test_a_model_of_both_tells_paths_from_texts(encoder, X):
    kernel, model = encoder("both")
    assert kernel([X["photo"][0], "a red bed", as_picture(X["photo"][1])]).shape == (3, 3)
    assert list(map(len, model.batches)) == [2, 1]


@pytest.mark.parametrize("form", [str, Path, as_picture, lambda path: f"shop/{path[-5]}.JPG"])
def test_images_without_a_kernel_are_refused_with_the_way_out(X, form):
    X["photo"] = list(map(form, X["photo"]))
    with pytest.raises(ValueError, match="'photo' holds images.*kernels.Pretrained"):
        gl.GaussianNetwork(nx.Graph([("photo", "colour")])).fit(X)


def test_without_the_extra_only_encoding_fails(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    graph = nx.Graph([("text", "topic")])
    graph.add_node("text", kernel=kernels.Pretrained(Path("publisher/encoder")))
    gl.write_graph(graph, tmp_path / "graph.json")
    network = gl.GaussianNetwork(gl.read_graph(tmp_path / "graph.json"))
    with pytest.raises(ImportError, match=r'pip install ".\[pretrained\]"'):
        network.fit({"text": ["a b", "c d"], "topic": ["x", "y"]})


def test_every_form_of_an_image_gives_the_same_picture(tmp_path):
    grey = np.random.default_rng(0).integers(256, size=(6, 8), dtype=np.uint8)
    grey[0, :2] = 0, 255
    colour, turned, file = np.dstack([grey] * 3), tmp_path / "turned.png", io.BytesIO()
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(grey)).save(turned, exif=exif)
    Image.fromarray(grey.astype(np.uint16) * 200).save(file, "PNG")
    black_ink = np.dstack([0 * colour, 255 - grey])
    palette = Image.fromarray(grey).convert("P")
    forms = [grey, grey / 255, grey / 127.5 - 1, colour.tolist(), colour.transpose(2, 0, 1)]
    for form in [*forms, grey[:, :, None], turned, file.getvalue(), black_ink, palette]:
        assert_allclose(np.asarray(as_picture(form), int), colour, atol=1)
