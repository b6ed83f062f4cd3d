"""A catalogue of pictures and captions, with some of each missing.

As it stands, a small function encodes the pictures. With the ``pretrained`` extra, run it with
``--pretrained``, and two models from the Hugging Face hub encode the pictures and the captions.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

import graphlearn as gl
from graphlearn import kernels

COLOURS = ["red", "green", "blue", "gold"]
SHAPES = {"triangular": 3, "square": 4, "round": 40}
rng = np.random.default_rng(0)


def photograph(colour, shape, path):
    picture = Image.new("RGB", (64, 64), "white")
    circle = (*rng.uniform(30, 34, size=2), rng.uniform(24, 28))
    ImageDraw.Draw(picture).regular_polygon(circle, SHAPES[shape], rng.uniform(-8, 8), fill=colour)
    picture.save(path)
    return str(path)


def thumbnails(paths):
    """A stand-in for an encoder: each picture, blurred and shrunk."""
    pictures = (Image.open(path).filter(ImageFilter.GaussianBlur(2)) for path in paths)
    return [np.ravel(picture.resize((8, 8))) / 255 for picture in pictures]


own = {"picture": kernels.Embedding(thumbnails), "caption": kernels.Text()}
if "--pretrained" in sys.argv:
    own = {
        "picture": kernels.Pretrained("facebook/dinov2-small"),
        "caption": kernels.Pretrained("sentence-transformers/all-MiniLM-L6-v2"),
    }

with tempfile.TemporaryDirectory() as folder:
    products = []
    for number in range(150):
        colour, shape = rng.choice(COLOURS), rng.choice(list(SHAPES))
        picture = photograph(colour, shape, Path(folder, f"{number}.png"))
        price = round(20 + 15 * (colour == "gold") + 8 * (shape == "round") + rng.normal(), 2)
        products.append({"picture": picture, "caption": f"a {shape} {colour} rug", "price": price})

    # A fifth have lost their caption, and another fifth their picture.
    catalogue = [dict(product) for product in products]
    for number in range(30):
        catalogue[number]["caption"] = catalogue[30 + number]["picture"] = None
    network = gl.GaussianNetwork(kernels=own).fit(catalogue)

    captions = network.predict(catalogue[:30], "caption")
    right = np.mean(captions == [product["caption"] for product in products[:30]])
    print(f"Lost captions that are restored word for word: {right:.0%}")

    # The lost pictures turn up in a pile. Rugs of one kind look alike, so any of them will do.
    pile = {product["picture"]: product["caption"] for product in products[30:60]}
    chosen = network.predict(catalogue[30:60], "picture", candidates=list(pile))
    right = np.mean([pile[path] for path in chosen] == np.array(list(pile.values())))
    print(f"Products that get a picture of their kind from the pile: {right:.0%}")

    # The file holds the pictures' vectors, so it will not need the pictures.
    gl.save(network, Path(folder, "catalogue.model"))
    for path in Path(folder).glob("*.png"):
        path.unlink()
    loaded = gl.load(Path(folder, "catalogue.model"), kernels=own)
    new = [{"picture": photograph("gold", "round", Path(folder, "new.png"))}]
    caption, price = (loaded.predict(new, name)[0] for name in ("caption", "price"))
    print(f"A new picture shows {caption}, worth {price:.0f}.")
