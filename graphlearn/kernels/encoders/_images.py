"""Images, in whatever form a cell holds them, as RGB pictures."""

import io
import os
import re
from typing import Any

import numpy as np
from PIL import Image, ImageOps

_IMAGE_PATH = re.compile(r"(?i).*\S\.(jpe?g|png|gif|bmp|tiff?|webp|avif)")
# The modes whose pixels say all. A palette, for one, does not.
_PLAIN_MODES = ("1", "L", "LA", "RGB", "RGBA", "I", "I;16", "F")
_ORIENTATION = 0x0112
_LOOK = 50


def is_image_path(cell: Any) -> bool:
    """Whether a cell ends as the name of an image file does."""
    return isinstance(cell, str | os.PathLike) and bool(_IMAGE_PATH.fullmatch(str(cell)))


def are_images(cells: Any) -> bool:
    """Whether most cells are PIL images, or the paths of image files. No encoder fetches a URL."""
    some = cells[:: 1 + len(cells) // _LOOK]
    found = (isinstance(c, Image.Image) or (is_image_path(c) and "://" not in str(c)) for c in some)
    return 2 * sum(found) > len(some)


def pixels_of(image: Image.Image) -> Any:
    """The array of an upright image, from which ``Image.fromarray`` makes the same picture."""
    if image.getexif().get(_ORIENTATION, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if "transparency" in image.info or image.mode == "PA":
        image = image.convert("RGBA")
    is_plain = image.mode in _PLAIN_MODES or image.mode.startswith("I;16")
    return np.asarray(image if is_plain else image.convert("RGB"))


def as_picture(cell: Any) -> Image.Image:
    """From a path, a file's bytes, a PIL image or an array. What is transparent becomes white."""
    if isinstance(cell, str | os.PathLike | bytes):
        file = io.BytesIO(cell) if isinstance(cell, bytes) else os.path.expanduser(cell)
        with Image.open(file) as image:
            return as_picture(image)
    picture = Image.fromarray(
        _eight_bits(pixels_of(cell) if isinstance(cell, Image.Image) else cell)
    )
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("RGB")


def _eight_bits(cell: Any) -> Any:
    """Pixels with their channels last. They may run up to 1 or 255, or else set their own range."""
    pixels = np.asarray(cell)
    if pixels.ndim == 3 and pixels.shape[2] > 4:
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.ndim not in (2, 3) or pixels.shape[2:] > (4,) or not pixels.size:
        raise ValueError(f"its shape is {np.shape(cell)}")
    pixels = pixels[:, :, 0] if pixels.shape[2:] == (1,) else pixels
    if pixels.dtype == np.uint8:
        return pixels
    if not np.isfinite(values := pixels.astype(float)).all():
        raise ValueError("it holds NaN or inf")
    low, high = min(values.min(), 0), values.max()
    top = 1 if high <= 1 and (low or pixels.dtype.kind in "fb") else 255
    top = high if low or high > top else top
    return np.round((values - low) * 255 / ((top - low) or 1)).astype(np.uint8)
