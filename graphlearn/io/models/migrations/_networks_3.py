"""From version 2 to 3: a network keeps its model and its records, and loses its caches."""

import numpy as np

from graphlearn.io.models.migrations._content import Content, Fields


def migrate_networks(content: Content) -> None:
    content.manifest["caches"] = {"stamp": "", "values": []}
    for stream in content.parts("stream"):
        del stream["snapshot"]
    for fields in content.parts("stream", "classes"):
        fields["unused"] = {"$tuple": []}
    for schema in content.parts("classes"):
        schema["relating"] = {"$tuple": []}
    for network in content.parts("network"):
        network["declared"] = network["related"] = None
        if content.type_of(network["model"]) == "gaussian-model":
            model = content.fields_of(network["model"])
            decoders = network["decoders"]
            model["pairs"] = [_pair(content, q, decoders[q]) for q in model.pop("paired")]
        for cache in ("decoders", "folds", "embedding", "learned-constraints", "corrections"):
            del network[cache]


def _pair(content: Content, target: int, decoder: Fields) -> Fields:
    """A pair model is state, which version 2 kept inside its target's decoder."""
    fields = content.fields_of(decoder)
    wrapper = content.fields_of(fields.get("regression") or fields["classifier"])
    pair, none = content.fields_of(wrapper["pair"]), content.add_array(np.zeros(0))
    pair |= {name: wrapper.get(name, none) for name in ("centre", "scale", "gap-variances")}
    pair |= {"target": target, "centre": wrapper.get("log-prior", pair["centre"])}
    reference: Fields = wrapper["pair"]
    return reference
