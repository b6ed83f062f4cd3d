"""From version 2 to 3: all intervals get one form, and pair models a place for records."""

from typing import Any

from graphlearn.io.models.migrations._content import Content, Fields


def migrate_intervals(content: Content) -> None:
    for model in content.parts("pair-model"):
        old = model["intervals"] and content.fields_of(model["intervals"])
        model["objects"] = old["objects"] if old else []
        model["intervals"] = old and _widths(content, old["sizes"], old["cases"])
        model["records"] = None
    for pair in content.parts("network-pair"):
        pair["levels"] = None
    for part in content.parts("additive-regressor"):
        if regressor := part["learned"]:
            noise, support = map(content.fields_of, (regressor["intervals"], regressor["support"]))
            support |= {name: noise.pop(name) for name in ("limits", "records")}
            if content.type_of(regressor["intervals"]) == "pair-noise":
                regressor["intervals"] = None
            else:
                noise["intervals"] = _widths(content, noise.pop("sizes"), [noise["intervals"]])


def _widths(content: Content, scale: Any, cases: list[Any]) -> Any:
    scaled: list[Fields] = list(map(content.fields_of, cases))
    binned = [content.fields_of(case["binned"]) for case in scaled]
    fields = {
        "scale": scale,
        "residuals": [case["residuals"] for case in binned],
        "sizes": [case["spreads"] for case in binned],
        "records": [case["records"] for case in scaled],
    }
    return content.add_part("interval-widths", fields)
