"""From version 2 to 3: the additive models, and the fences that models of version 1 lacked."""

from typing import Any

import numpy as np

from graphlearn.io.models.migrations._content import Content, Fields


def migrate_additive(content: Content) -> None:
    for encoder in content.parts("leaves"):
        del encoder["infers-levels"]
        encoder["monotone"] = []
    for predictor in content.parts("predictor"):
        predictor["lift"] = _lift(content, predictor) if predictor.pop("is-log") else None
    for machine in content.parts("machine"):
        machine["offsets"] = content.add_array(np.zeros(len(content.array(machine["prior"]))))
    for term in content.parts("deep-term"):
        _as_base_learners(content, term)
    for model in content.parts("additive-classifier", "additive-regressor"):
        if model["learned"]:
            _name_monotone_grids(content, model)
    for regressor in filter(
        None, (part["learned"] for part in content.parts("additive-regressor"))
    ):
        if content.type_of(regressor["intervals"]) == "intervals":
            _as_noise_model(content, regressor)
        regressor["support"] = _support(content, content.fields_of(regressor["predictor"]))
    kernels = (kernel["learned"] for kernel in content.kernels("Linear", "RBF", "Polynomial"))
    for fields in (*content.parts("vector-completion"), *filter(None, kernels)):
        if fields["fence"] is None:
            fields["fence"] = content.add_array(np.array([[0.0], [np.inf]]))


def _as_base_learners(content: Content, term: Fields) -> None:
    """A deep term kept its metric, its kernel regression and its trees in a blend."""
    term |= content.fields_of(term.pop("blend"))
    features = content.add_array(np.arange(len(content.array(term["metric"]))))
    kernel = {"features": features, "metric": term["metric"], "unit": 1.0}
    kernel |= content.fields_of(term.pop("kernel"))
    term["corrections"] = [content.add_part("laplace-ridge", kernel)]
    term["steps"] = content.add_array(np.array([term.pop("step")], float))


def _lift(content: Content, predictor: Fields) -> Any:
    """A gap added half its variance to a log. Now only an object's does, for it has no table."""
    encoder = content.fields_of(predictor["leaves"])
    grids, halves = range(len(encoder["scales"])), np.zeros(len(encoder["classes"]))
    objects = [content.fields_of(part)["leaf"] for part in encoder["objects"]]
    halves[objects] = content.array(encoder["doubts"])[len(grids) :] / 2
    pairs = [content.fields_of(term) for term in predictor["further"]]
    paired = {q for term in pairs for q, _ in _items(term.get("tables", {}))}
    fields = {
        "grids": [q for q in grids if q not in paired],
        "untabulated": content.add_array(halves),
        "by-surfaces": False,
    }
    return content.add_part("gap-lift", fields)


def _support(content: Content, predictor: Fields) -> Any:
    """The ranges of numbers are those of their knots. Nothing tells where the target piles up."""
    encoder = content.fields_of(predictor["leaves"])
    ranges = [
        [grid["leaf"], content.add_array(content.array(grid["points"])[[0, -1], None])]
        for grid in map(content.fields_of, encoder["scales"])
        if content.fields_of(encoder["classes"][grid["leaf"]])["kind"] == "number"
        and not grid["is-label"]
    ]
    stops = content.add_array(np.array([-np.inf, np.inf]))
    return content.add_part("support", {"stops": stops, "ranges": {"$dict": ranges}})


def _items(mapping: Fields) -> Any:
    """Of a dict as a file spells it."""
    return mapping.get("$dict", mapping.items())


def _name_monotone_grids(content: Content, model: Fields) -> None:
    """A key of ``monotone`` is a leaf, one of its columns, or a column's position."""
    directions = model["parameters"].get("monotone") or {}
    keys = [key for key, way in _items(directions) if way]
    columns = content.fields_of(model["learned"]["star"])["columns"]["$tuple"]
    by_place = dict(enumerate(columns))
    keys = [by_place.get(k) if isinstance(k, int) and k not in columns else k for k in keys]
    encoder = content.fields_of(content.fields_of(model["learned"]["predictor"])["leaves"])
    for q, grid in enumerate(map(content.fields_of, encoder["scales"])):
        leaf = content.fields_of(encoder["classes"][grid["leaf"]])
        if leaf["name"] in keys or leaf["columns"]["$tuple"][0] in keys:
            encoder["monotone"].append(q)


def _as_noise_model(content: Content, regressor: Fields) -> None:
    """Version 1's widths followed the variance of the gaps alone.

    They stay as they were if the expected size of a residual is 1 + variance / noise, and the
    records are so many that only the bins count.
    """
    binned = content.fields_of(regressor["intervals"])
    variances = content.array(binned["spreads"])
    noise = float(variances.max(initial=0)) or 1.0
    binned["spreads"] = content.add_array(1 + variances / noise)
    sizes = {
        "centre": content.add_array(np.zeros(3)),
        "weights": content.add_array(np.array([1 / 8, 0, 0])),
        "base": 1.0,
        "limits": content.add_array(np.array([-np.inf, np.inf])),
    }
    intervals = {"binned": regressor["intervals"], "records": 10**15}
    fields = {
        "centre": 0.0,
        "scale": 1.0,
        "noise": noise,
        "limits": content.add_array(np.array([-np.inf, np.inf])),
        "records": len(variances),
        "picks": content.add_array(np.zeros(0, dtype=np.int64)),
        "sizes": content.add_part("scale-model", sizes),
        "intervals": content.add_part("scaled-intervals", intervals),
    }
    regressor["intervals"] = content.add_part("noise-model", fields)
