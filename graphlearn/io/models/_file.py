"""`save` and `load`."""

import functools
import hashlib
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from graphlearn.core import message_of, task
from graphlearn.io._atomic import PathLike, atomic_write
from graphlearn.io._documents import Fault, check_header, check_schema, inside
from graphlearn.io._values import ValueReader
from graphlearn.io.models._archive import DAMAGED, checksum, open_archive, write_archive
from graphlearn.io.models._estimators import ESTIMATORS
from graphlearn.io.models._own_kernels import Given, KernelFault, Witness, confirm, witnesses
from graphlearn.io.models._reader import ModelReader, strictly
from graphlearn.io.models._writer import ModelWriter
from graphlearn.io.models.migrations import FORMAT, VERSION, Content, migrate
from graphlearn.kernels import Kernel
from graphlearn.relations import ObjectClass


@functools.cache
def _stamp() -> str:
    """A digest of the package's source. Caches are read only by the code that wrote them."""
    files = sorted(Path(__file__).parents[2].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@task("Saving the model")
def save(model: Any, path: PathLike) -> None:
    """Write a fitted estimator to a file that holds data only, and that later releases can open.

    The file is a zip of a JSON manifest and ``.npy`` arrays. It holds some of the training data:
    whole records for a network, and for a table estimator values of each column, and a transformed
    copy of the records if it has a deep term.

    Parameters
    ----------
    model : estimator
        Any fitted estimator of this package.
    path : str or path
        It is replaced whole or not at all, and only its owner may read it.

    Notes
    -----
    Cells and names may be text, bytes, numbers, ``Decimal``, ``Fraction``, dates, times, durations,
    ``UUID``, paths, pandas intervals and periods, and containers of these. Cells may also be
    arrays, sparse matrices, frames, PIL images, networkx graphs and RDKit molecules. For any other
    object, put a path or a key in the cell, and let your kernel turn it into the object. An
    encoder's vectors are saved with their cells, so the files behind such paths are not needed
    again. A ``random_state`` that is a generator is saved as one seed drawn from it.

    Examples
    --------
    >>> import tempfile
    >>> import graphlearn as gl
    >>> model = gl.GaussianNetwork().fit({"size": [1, 2, 8, 9] * 5, "kind": list("aabb") * 5})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gl.save(model, f"{folder}/sizes.model")
    ...     gl.load(f"{folder}/sizes.model").predict([{"size": 8}], "kind")
    array(['b'], dtype=object)
    """
    name = next((name for name, part in ESTIMATORS.items() if type(model) is part.kind), None)
    if name is None:
        raise TypeError(
            f"model must be one of graphlearn's own estimators; got {type(model).__name__}. The "
            "call is save(model, path); from a pipeline or a search, take the fitted estimator."
        )
    check_is_fitted(model)
    writer = ModelWriter()
    root = writer(model)
    checks = writer([[w.source, w.objects, w.gram] for w in witnesses(model, writer.encoders)])
    caches = writer.caches()
    writer.add_vectors()
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "written-by": version("graphlearn"),
        "estimator": name,
        "model": root,
        "own-kernels": {"classes": writer(writer.needed), "checks": checks},
        "caches": {"stamp": _stamp(), "values": caches},
        "parts": writer.parts,
    }
    try:
        with atomic_write(path, private=True) as file:
            write_archive(file, manifest, writer.pools)
    except Fault as fault:
        raise ValueError(f"the model is too large for {path}: " + message_of(fault)) from None


@task("Loading the model")
def load(path: PathLike, *, kernels: Mapping[Any, Kernel] | None = None) -> Any:
    """Read an estimator that `save` wrote. Nothing in the file is imported or run.

    Parameters
    ----------
    path : str or path
    kernels : dict, optional
        Class to kernel, for each class whose kernel runs your own code: ``Custom``,
        ``Embedding`` or a subclass. Pass it as you declared it; what it learned is restored.

    Returns
    -------
    estimator
        Fitted, and with the same answers as the one that was saved.

    Raises
    ------
    ValueError
        For a file that is cut short, altered, too large or from a newer release.

    Notes
    -----
    A subclass's constructor arguments are not saved, and what it learned is restored only if it is
    of the types that `save` takes. Otherwise a network fits it again to the records that it keeps.
    If that does not restore it, and always for a table estimator, pass the fitted kernel,
    ``model.graph_.nodes[name]["kernel"]``.

    A kernel that gives other values than it did on a few training objects is refused. A table
    estimator keeps no objects for a kernel that has ``transform``, so there it cannot check. Nor
    can it if an ``Embedding`` fails on those objects, as when their files have gone.

    Examples
    --------
    >>> import tempfile
    >>> import graphlearn as gl
    >>> own = {"word": gl.kernels.Embedding(lambda words: [[len(word)] for word in words])}
    >>> words = {"word": ["ox", "cat", "giraffe", "elephant"] * 5, "size": list("ssll") * 5}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gl.save(gl.GaussianNetwork(kernels=own).fit(words), f"{folder}/words.model")
    ...     gl.load(f"{folder}/words.model", kernels=own).predict([{"word": "antelope"}], "size")
    array(['l'], dtype=object)
    """
    kernels = {} if kernels is None else kernels
    if not isinstance(kernels, Mapping) or not all(isinstance(k, Kernel) for k in kernels.values()):
        raise TypeError(
            f"kernels must be a dict of class to kernel; got {kernels!r}. Wrap a function in "
            "kernels.Custom or kernels.Embedding."
        )
    try:
        with open_archive(Path(path).expanduser()) as archive:
            manifest = _checked(archive.manifest())
            pools = archive.pools(manifest["pools"])
        with inside("parts"), strictly():
            migrate(Content(manifest, pools))
        return _build(manifest, pools, kernels)
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror or error}.") from error
    except Fault as fault:
        advice = f" {DAMAGED}" if fault.path and not isinstance(fault, KernelFault) else ""
        raise ValueError(f"{path}: " + message_of(fault) + advice) from None
    except RecursionError:
        raise ValueError(f"{path}: it is nested too deeply. {DAMAGED}") from None
    except MemoryError:
        raise ValueError(f"{path}: it is too large for the memory that is free.") from None


def _checked(manifest: Any) -> dict[str, Any]:
    check_header(manifest, FORMAT, VERSION)
    if manifest.get("checksum") != checksum(manifest):
        raise Fault(f"its manifest does not match its checksum. {DAMAGED}")
    # The reader checks each part more strictly than the schema, and a hundred times faster.
    parts = manifest.get("parts")
    outline: dict[str, Any] = {"parts": [] if isinstance(parts, list) else parts}
    if manifest.get("version") in range(1, VERSION):
        outline |= {"version": VERSION, "caches": {"stamp": "", "values": []}}
    check_schema(manifest | outline, "model")
    return dict(manifest)


def _build(manifest: dict[str, Any], pools: dict[str, Any], kernels: Mapping[Any, Kernel]) -> Any:
    own = manifest["own-kernels"]
    with inside("own-kernels", "classes"), strictly():
        given = Given(kernels, needed := ValueReader()(own["classes"]))
    reader = ModelReader(pools, given)
    reader.read(manifest["parts"], [manifest["model"], own["checks"]])
    classes = [part.name for part in reader.parts.values() if isinstance(part, ObjectClass)]
    given.check_names(classes, needed)
    if manifest["caches"]["stamp"] == _stamp():
        reader.read_caches(manifest["parts"], manifest["caches"]["values"])
    with inside("model"), strictly():
        if type(model := reader(manifest["model"])) is not ESTIMATORS[manifest["estimator"]].kind:
            raise Fault(f"it is not a {manifest['estimator']}.")
        check_is_fitted(model, msg="it is not fitted")
    with inside("own-kernels", "checks"), strictly():
        confirm(model, [Witness(*reader(check)) for check in own["checks"]], given)
    return model
