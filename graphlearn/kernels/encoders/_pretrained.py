"""The kernel of a pretrained encoder."""

import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from PIL import Image

from graphlearn.core import Array, Remedy, blocks
from graphlearn.kernels._base import UnsuitableObject
from graphlearn.kernels._counting import UnsuitableObjects, as_list
from graphlearn.kernels.encoders._base import EncoderKernel, is_path
from graphlearn.kernels.encoders._identity import Rewritten, key_of
from graphlearn.kernels.encoders._images import are_images, as_picture, is_image_path
from graphlearn.kernels.encoders._memory import Memory, shared_memory
from graphlearn.kernels.encoders._transformers import (
    Transformer,
    check_folder,
    open_model,
    version_of,
)
from graphlearn.records import object_array

_STRINGS_A_BATCH, _IMAGES_A_BATCH = 32, 8
_HIDE = "Correct such cells, or " + Remedy("make them None", "leave them empty") + "."


class _Unreadable(ValueError):
    """An image that cannot be decoded. Its arguments are the cell and the cause."""


class Pretrained(EncoderKernel):
    """The cosine between a Hugging Face encoder's vectors of strings or images.

    A text, a protein or DNA gets the mean over its tokens, however long it is. An image gets the
    model's pooled output. It may be a path, a file's bytes, a PIL image or an array. A model of
    both, such as CLIP, takes a string for a path if it ends like one. A blank string is missing.

    It needs the ``pretrained`` extra, and uses a GPU if there is one. The model is loaded when the
    first object is encoded, and none of its own code is run.

    Parameters
    ----------
    model : str or path
        A name on the Hugging Face hub, or a folder that ``save_pretrained`` wrote.
    revision : str, optional
        A branch, tag or commit on the hub. A fitted kernel stays with the commit that it found.

    Examples
    --------
    >>> import networkx as nx
    >>> from graphlearn import kernels
    >>> graph = nx.Graph([("photo", "species")])
    >>> graph.add_node("photo", kernel=kernels.Pretrained("facebook/dinov2-small"))
    """

    _implies = "object"
    # That of the model, once it is fitted.
    _version: str | None = None

    def __init__(self, model: str | os.PathLike[str], *, revision: str | None = None) -> None:
        self.model = model
        self.revision = revision

    def _forget(self) -> None:
        super()._forget()
        self.__dict__.pop("_version", None)

    @property
    def _name(self) -> str:
        if not is_path(self.model) or not (name := os.fspath(self.model)):
            raise ValueError(f"model must be a name on the hub, or a folder; got {self.model!r}.")
        return name

    def _fixed_version(self) -> str:
        return self._version or version_of(self._name, self.revision)

    def _memory(self) -> Memory:
        return shared_memory((self._name, self._fixed_version()))

    def _transformer(self) -> Transformer:
        check_folder(self._name, version := self._fixed_version())
        return open_model(self._name, version)

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Encode the objects, and keep their vectors and the model's version."""
        self._version = self._fixed_version()
        return super().fit(objects)

    def _is_image(self, cell: Any, model: Transformer) -> bool:
        if model.reads_images != model.reads_strings:
            return model.reads_images
        return not isinstance(cell, str) or is_image_path(cell)

    def _screen(self, objects: Any) -> Array | None:
        """Also encode the objects, since only here can a fault be told by its row."""
        cells = object_array(as_list(objects))
        is_blank = np.array([isinstance(c, str) and not c.strip() for c in cells], dtype=bool)
        read = self._respelled(cells) or cells
        is_new = [isinstance(cell, Rewritten) or key_of(cell) not in self._kept for cell in read]
        if len(new := np.flatnonzero(np.array(is_new, dtype=bool) & ~is_blank)):
            self._check(cells, new)
            try:
                self._vectors(fresh := object_array(read)[new], list(map(key_of, fresh)))
            except _Unreadable as fault:
                cell, cause = fault.args
                place = next(at for at in new.tolist() if cells[at] is cell)
                remedy = f"It cannot be read as one ({cause}). " + _HIDE
                raise UnsuitableObject(place, "an image", remedy) from None
        return is_blank if is_blank.any() else None

    def _check(self, cells: Array, places: Array) -> None:
        """Refuse at once what would fail only after the objects before it had been encoded."""
        model = self._transformer()
        images = [at for at in places.tolist() if self._is_image(cells[at], model)]
        paths = (at for at in images if is_path(cells[at]))
        if absent := [at for at in paths if not os.path.isfile(os.path.expanduser(cells[at]))]:
            where = (
                f"There is no file {os.path.abspath(os.path.expanduser(cells[absent[0]]))[:300]}. "
            )
            raise UnsuitableObjects(absent, "an image or its path", where + _HIDE)
        if model.reads_images:
            return
        others = [at for at in places.tolist() if not isinstance(cells[at], str)]
        if not others and are_images(cells) and os.path.isfile(cells[places[0]]):
            others = places.tolist()
        if others:
            remedy = f"{self._name!r} reads strings. For images, try 'facebook/dinov2-small'."
            raise UnsuitableObjects(others, "a text or a sequence", remedy)

    def _batches(self, objects: Array) -> Sequence[Array]:
        """Strings go by their length, so that little is padding, and the longest first."""
        model = self._transformer()
        is_image = np.array([self._is_image(cell, model) for cell in objects])
        images, strings = np.flatnonzero(is_image), np.flatnonzero(~is_image)
        strings = strings[np.argsort([-len(objects[at]) for at in strings], kind="stable")]
        sized = (images, _IMAGES_A_BATCH), (strings, _STRINGS_A_BATCH)
        return [each[part] for each, n in sized if len(each) for part in blocks(len(each), n)]

    def _encode(self, objects: Array) -> Array:
        model = self._transformer()
        if not self._is_image(objects[0], model):
            return model.of_strings(objects.tolist())
        return model.of_images(list(map(_picture, objects)))


def _picture(cell: Any) -> Image.Image:
    try:
        return as_picture(cell)
    except (OSError, TypeError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise _Unreadable(cell, str(error)[:120]) from error
