"""How the star's terms and the solver's groups correspond."""

from collections.abc import Hashable, Sequence

from graphlearn.additive._components import Term, unused_name
from graphlearn.additive.gam._model import Slots
from graphlearn.additive.gam.columns._encoder import Coder, Cross
from graphlearn.additive.gam.columns._tables import ScaleBasis

_CROSS_FEATURES = 256


def declare(
    coder: Coder, bases: Sequence[ScaleBasis], terms: Sequence[Term]
) -> tuple[Slots, list[tuple[int, int]]]:
    """Sort the declared interactions into pairs of scales, and crosses that the coder gains.

    One with a constant or unseen member is neither, and stays zero.
    """
    scales = {scale.leaf: q for q, scale in enumerate(coder.scales)}
    objects = {part.leaf: k for k, part in enumerate(coder.objects)}
    slots, pairs = Slots(list(scales), [], list(objects)), []
    for index, term in enumerate(terms):
        columns = sorted(scales[leaf] for leaf in term.members if leaf in scales)
        others = [objects[leaf] for leaf in term.members if leaf in objects]
        widths = [bases[q].size - 1 for q in columns]
        widths += [coder.objects[k].encoder.width for k in others]
        if len(term.members) < 2 or len(widths) < len(term.members) or not all(widths):
            continue
        if len(columns) == 2 and not others:
            pairs.append((columns[0], columns[1]))
            slots.surfaces.append(index)
        else:
            rank = int(_CROSS_FEATURES ** (1 / len(widths)) + 1e-9)
            tables = [bases[q].factor(rank) for q in columns]
            coder.crosses.append(Cross(columns, tables, others, rank))
            slots.slopes.append(index)
    return slots, pairs


def add_term(
    terms: list[Term], coder: Coder, target: Hashable, columns: Sequence[int], name: str = ""
) -> int:
    """Append a term of some scales, by default named after them, and return its position."""
    members = tuple(coder.scales[q].leaf for q in columns)
    name = name or "*".join(str(coder.leaves[leaf].name) for leaf in members)
    terms.append(Term(unused_name(name, [target, *(term.name for term in terms)]), members))
    return len(terms) - 1
