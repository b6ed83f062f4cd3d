"""The format's tables against the classes that they describe."""

import dataclasses
import inspect
import typing

import networkx as nx
import pytest
from sklearn.base import clone

import graphlearn as gl
from graphlearn.core import CACHE_PARTS, PARTS
from graphlearn.io._documents import schema
from graphlearn.io._kernel_names import KERNELS
from graphlearn.io.models._estimators import ESTIMATORS
from graphlearn.io.models._kernel_state import KERNEL_STATE
from graphlearn.learners import Predictor
from graphlearn.networks.perceptron._model import StreamModel
from graphlearn.networks.related import RelatedModel


@pytest.mark.parametrize("name", PARTS)
def test_a_part_saves_every_field_of_its_class(name):
    kind = PARTS[name].kind
    if dataclasses.is_dataclass(kind):
        fields = [field.name for field in dataclasses.fields(kind) if field.init]
    else:
        fields = kind._get_param_names()
    assert sorted([*PARTS[name].fields.values(), *PARTS[name].caches]) == sorted(fields)


def classes_in(hint):
    if typing.get_origin(hint) is Predictor:
        # The hint does not say which predictor it is, so the writer checks that.
        return []
    inner = [found for part in typing.get_args(hint) for found in classes_in(part)]
    if inspect.isabstract(hint) and hint.__module__.startswith("graphlearn."):
        return [kind for kind in subclasses(hint) if dataclasses.is_dataclass(kind)]
    return [hint] if dataclasses.is_dataclass(hint) else inner


def subclasses(kind):
    """The implementations of a protocol, without the private bases that some of them share."""
    below = [found for sub in kind.__subclasses__() for found in [sub, *subclasses(sub)]]
    return [k for k in below if k.__name__[0] != "_" and k.__module__.startswith("graphlearn.")]


def test_state_holds_only_state_and_a_cache_only_what_can_be_saved():
    state = {part.kind for part in PARTS.values()}
    saved = state | {part.kind for part in CACHE_PARTS.values()}
    for part in (PARTS | CACHE_PARTS).values():
        hints = typing.get_type_hints(part.kind) if dataclasses.is_dataclass(part.kind) else {}
        for name, hint in hints.items():
            is_state = part.kind in state and name not in part.caches
            # The networks that have these models are a cache, or are made anew when they are asked.
            held = set(classes_in(hint)) - {StreamModel, RelatedModel}
            assert held <= (state if is_state else saved), (part.kind, name)


def test_state_that_holds_a_cache_is_not_saved(records, path):
    model = gl.AdditiveRegressor(interactions="deep").fit({"x": records["x"]}, records["z"])
    cache = next(p.kind for p in CACHE_PARTS.values() if issubclass(p.kind, Predictor))
    model._predictor.further[-1].corrections[0] = object.__new__(cache)
    with pytest.raises(TypeError, match=f"{cache.__name__}.*cannot store"):
        gl.save(model, path)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_loaded_estimator_has_every_attribute_of_the_fitted_one(models, name, again):
    assert vars(again(models[name])).keys() == vars(models[name]).keys()


@pytest.mark.parametrize("name", sorted(KERNELS.keys() - {"Pretrained"}))
def test_all_that_a_kernel_learns_is_saved(name):
    objects = ["CCO", "CCN"]
    if name in ("Numeric", "Linear", "RBF", "Polynomial"):
        objects = [1.0, 2.0, 4.0]
    elif name in ("WeisfeilerLehman", "ShortestPath"):
        objects = [nx.path_graph(3)]
    elif name == "Bag":
        objects = [[{"price": 2}], []]
    elif name == "Jaccard":
        objects = [{1}, {2}]
    elif name == "Molecule":
        pytest.importorskip("rdkit")
    kernel = KERNELS[name]().fit(objects)
    learned = vars(kernel).keys() - vars(clone(kernel)).keys()
    assert learned == set(KERNEL_STATE.get(name, {}).values())


def test_the_schema_lists_the_estimators_and_no_name_is_used_twice():
    assert schema("model")["properties"]["estimator"]["enum"] == list(ESTIMATORS)
    assert len({*PARTS, *ESTIMATORS, "kernel"}) == len(PARTS) + len(ESTIMATORS) + 1
