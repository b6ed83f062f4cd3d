"""Running a model of the ``transformers`` library, which is imported on first use."""

import functools
import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from graphlearn.core import Array, blocks, cached_property, listing, task, waited
from graphlearn.kernels.encoders._identity import content_of

# A config can also name attention kernels on the hub, which are code too.
_NO_CODE = {"trust_remote_code": False}
_OWN_KERNELS = {"attn_implementation": None, "experts_implementation": None}
# The longest window of a string, in tokens. Attention is quadratic in it.
_WINDOW = 512
# The most tokens in one pass, with their padding.
_PASS_TOKENS = 4096
_FOLDER = "folder "


def _import_extra() -> tuple[Any, Any]:
    try:
        import torch
        import transformers
    except ImportError as error:
        raise ImportError(
            "Pretrained needs torch and transformers. In the clone of graphlearn, run: "
            'pip install ".[pretrained]"'
        ) from error
    return torch, transformers


@contextmanager
def _loading(model: str) -> Iterator[None]:
    """Word any failure for the user, and keep the library's reports off their screen."""
    reports = _import_extra()[1].utils.logging
    level = reports.get_verbosity()
    reports.set_verbosity(logging.ERROR)
    bars = reports.set_tqdm_hook(
        lambda make, given, named: make(*given, **named | {"disable": True})
    )
    try:
        yield
    # The library and those below it raise a dozen types for a wrong name or a broken file.
    except Exception as error:
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise ValueError(
            f"the model {model!r} cannot be loaded ({cause[:200]}). Give a folder that "
            "save_pretrained wrote, or a name on the Hugging Face hub, whose first use needs the "
            "network. For a model that brings its own code, use kernels.Embedding."
        ) from error
    finally:
        reports.set_verbosity(level)
        reports.set_tqdm_hook(bars)


def _folder_of(model: str) -> Path | None:
    return folder if (folder := Path(model).expanduser()).is_dir() else None


def version_of(model: str, revision: str | None) -> str:
    """What fixes a model's vectors: its commit on the hub, or a digest of its folder."""
    if (folder := _folder_of(model)) is None:
        with task(f"Finding {model}"):
            return waited(_commit, model, revision)
    files = (f for f in folder.iterdir() if f.suffix in (".safetensors", ".bin"))
    return _FOLDER + hashlib.sha256(b"".join(map(content_of, sorted(files)))).hexdigest()[:32]


def check_folder(model: str, version: str) -> None:
    """Refuse a folder that is not the one that a kernel was fitted with."""
    if _folder_of(model) is None:
        if version.startswith(_FOLDER):
            where = Path(model).expanduser().absolute()
            raise ValueError(f"new objects need the model's folder {where}. Put it back there.")
    elif version_of(model, None) != version:
        raise ValueError(
            f"the folder {model!r} holds other weights than it did in training. Put those back, "
            "or fit again."
        )


@functools.cache
def _commit(model: str, revision: str | None) -> str:
    with _loading(model):
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(model, "config.json", revision=revision)).parent.name


@functools.lru_cache(maxsize=4)
def open_model(model: str, version: str) -> "Transformer":
    with task(f"Loading {model}"):
        return waited(Transformer, model, version)


class Transformer:
    """A model that gives a vector of unit length for a string, an image, or either."""

    def __init__(self, name: str, version: str) -> None:
        self._torch, self._library = _import_extra()
        self._name, folder = name, _folder_of(name)
        self._source = {"pretrained_model_name_or_path": str(folder or name), **_NO_CODE}
        self._source |= {} if folder else {"revision": version}
        with _loading(name):
            model, report = self._library.AutoModel.from_pretrained(
                **self._source, **_OWN_KERNELS, dtype="float32", output_loading_info=True
            )
            # What the file lacks is drawn at random, and would differ each time that it is loaded.
            if lacking := sorted(k for k in report["missing_keys"] if "pooler" not in k):
                raise ValueError(f"it lacks the weights {listing(lacking, 2)}")
            self._has_pooler = not report["missing_keys"]
            self._is_dual = all(hasattr(model, f"get_{k}_features") for k in ("text", "image"))
            self.reads_images = self._is_dual or model.main_input_name == "pixel_values"
            self.reads_strings = self._is_dual or model.main_input_name == "input_ids"
            if not self.reads_images and not self.reads_strings:
                raise ValueError("it reads neither strings nor images")
        self._device = self._torch.accelerator.current_accelerator(check_available=True) or "cpu"
        model = model.get_encoder() if model.config.is_encoder_decoder else model
        self._model = model.to(self._device).eval()

    @cached_property
    def _tokenizer(self) -> Any:
        with _loading(self._name):
            return self._library.AutoTokenizer.from_pretrained(**self._source)

    @cached_property
    def _processor(self) -> Any:
        # Unlike torchvision's, PIL's resizing is there on every machine.
        with _loading(self._name):
            return self._library.AutoImageProcessor.from_pretrained(**self._source, backend="pil")

    def _run(self, method: Any, inputs: Any) -> Any:
        tensors = {k: self._torch.as_tensor(v).to(self._device) for k, v in inputs.items()}
        return waited(self._torch.inference_mode()(method), **tensors)

    def of_images(self, pictures: Sequence[Any]) -> Array:
        """The pooled output, or for a model without one, its class token or the mean patch."""
        inputs = self._processor(images=list(pictures), return_tensors="pt")
        output = self._run(self._model.get_image_features if self._is_dual else self._model, inputs)
        pooled = getattr(output, "pooler_output", None)
        if pooled is None or not self._has_pooler:
            states = output.last_hidden_state
            patches = states.flatten(2).mT if states.ndim == 4 else states
            pooled = patches.mean(dim=1) if pooled is None else patches[:, 0]
        return _unit(pooled.flatten(1).cpu().numpy())

    def of_strings(self, strings: Sequence[str]) -> Array:
        """The mean over the tokens. A long string is read in windows, all of which count."""
        windows = [self._windows(string) for string in strings]
        flat = [window for each in windows for window in each]
        parts = blocks(len(flat), _PASS_TOKENS // max(map(len, flat)))
        sums = np.vstack([self._sums(flat[part]) for part in parts])
        return _unit(np.add.reduceat(sums, np.cumsum([0, *map(len, windows[:-1])])))

    @cached_property
    def _room(self) -> int:
        """The tokens in a window. Some models spend two of their positions on padding."""
        positions = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        limit = min(self._tokenizer.model_max_length, _WINDOW)
        return int(limit if positions is None or positions >= limit else positions - 2)

    def _tokens(self, string: str) -> Any:
        """Models of proteins and DNA know only capitals, and some only with spaces between them."""
        spellings = [string]
        if (letters := "".join(string.split()).upper()).isascii():
            spellings += [letters, " ".join(letters)]
        if string.isascii() and string.isalpha() and not string.isupper():
            # Soft-masked DNA is partly in lower case, of which a whole run is one unknown token.
            own = self._tokenizer(string, verbose=False)["input_ids"]
            spellings = spellings[self._tokenizer.unk_token_id in own :]
        unknown, best = self._tokenizer.unk_token_id, None
        for spelling in spellings:
            tokens = self._tokenizer(spelling, return_special_tokens_mask=True, verbose=False)
            if 2 * tokens["input_ids"].count(unknown) < max(
                tokens["special_tokens_mask"].count(0), 1
            ):
                return tokens
            best = best or tokens
        return best

    def _windows(self, string: str) -> list[list[int]]:
        tokens = self._tokens(string)
        ids, own = tokens["input_ids"], np.flatnonzero(np.equal(tokens["special_tokens_mask"], 0))
        if len(ids) <= self._room:
            return [ids or [0]]
        start, end = ids[: own[0]], ids[own[-1] + 1 :]
        count = -(-len(body := ids[own[0] : own[-1] + 1]) // (self._room - len(start) - len(end)))
        return [[*start, *part.tolist(), *end] for part in np.array_split(body, count)]

    def _sums(self, windows: list[list[int]]) -> Array:
        """Each window's vector, times its length."""
        lengths = np.array(list(map(len, windows)))
        # The text side of a dual model may read its last place, so it is padded as in its training.
        mask = np.arange(self._room if self._is_dual else lengths.max()) < lengths[:, None]
        ids = np.full(mask.shape, self._tokenizer.pad_token_id or 0)
        ids[mask] = np.concatenate(windows)
        inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64)}
        if self._is_dual:
            inputs = {k: v for k, v in inputs.items() if k in self._tokenizer.model_input_names}
            pooled = self._run(self._model.get_text_features, inputs).pooler_output
            return np.asarray(pooled.cpu().numpy() * lengths[:, None])
        states = self._run(self._model, inputs).last_hidden_state.cpu().numpy()
        return np.asarray(np.einsum("ijk,ij->ik", states, mask))


def _unit(rows: Array) -> Array:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 0, lengths, 1), dtype=np.float32)
