"""Which decoder serves which kind of class."""

from graphlearn.networks.decoders._base import Decoder
from graphlearn.networks.decoders._candidates import CandidateDecoder
from graphlearn.networks.decoders._labels import LabelDecoder
from graphlearn.networks.decoders._values import NumberDecoder, VectorDecoder
from graphlearn.networks.decoders.sequences._decoder import SequenceDecoder
from graphlearn.networks.decoders.sets._decoder import SetDecoder
from graphlearn.relations import ObjectClass

DECODERS: dict[str, type[Decoder]] = {
    "label": LabelDecoder,
    "number": NumberDecoder,
    "vector": VectorDecoder,
    "object": CandidateDecoder,
    "set": SetDecoder,
    "sequence": SequenceDecoder,
}


def check_question(question: str, source: ObjectClass) -> None:
    """Refuse a question that the class's kind does not answer, with the ways out that it has."""
    own = DECODERS[source.kind].questions
    if question in own:
        return
    kinds = [kind for kind, decoder in DECODERS.items() if question in decoder.questions]
    others = [name for name in (*own, "rank") if name not in ("partial", "contributions")]
    advice = "Leave it out." if question == "partial" else f"Use {' or '.join(others)}."
    if suitable := [kind for kind in kinds if DECODERS[kind].suits(source)]:
        advice += (
            f" If it should be a {suitable[0]}, declare "
            f"graph.add_node({source.name!r}, kind={suitable[0]!r}) and fit again."
        )
    raise ValueError(
        f"{question} is for a class of kind {' or '.join(map(repr, kinds))}, but "
        f"{source.name!r} is of kind {source.kind!r}. {advice}"
    )


def is_built(kind: str | None) -> bool:
    """Whether a kind's objects are put together from members or tokens."""
    return kind is not None and "partial" in DECODERS[kind].questions
