"""How the star's terms and the solver's groups correspond."""

from collections.abc import Collection, Hashable, Sequence

from graphlearn.additive._components import Term, unused_name
from graphlearn.additive.gam._model import TermIndex
from graphlearn.additive.gam.columns._encoder import RowEncoder, TensorInteraction
from graphlearn.additive.gam.columns._tables import ColumnBasis

# The members of a tensor interaction share this many products, which the Hessian takes in full.
_TENSOR_FEATURES = 256


def declare(
    encoder: RowEncoder, bases: Sequence[ColumnBasis], terms: Sequence[Term], apart: Collection[int]
) -> tuple[TermIndex, list[tuple[int, int]]]:
    """Sort the declared interactions into those of two grids, and general tensor products.

    The latter are added to the encoder. An interaction with a constant or unseen member stays zero,
    and so do those listed in ``apart``.
    """
    grids = {grid.leaf: q for q, grid in enumerate(encoder.grids)}
    objects = {part.leaf: k for k, part in enumerate(encoder.objects)}
    slots, pairs = TermIndex(list(grids), [], list(objects)), []
    for index, term in enumerate(terms):
        columns = sorted(grids[leaf] for leaf in term.members if leaf in grids)
        others = [objects[leaf] for leaf in term.members if leaf in objects]
        widths = [bases[q].size - 1 for q in columns]
        widths += [encoder.objects[k].encoder.width for k in others]
        if len(term.members) < 2 or len(widths) < len(term.members) or not all(widths):
            continue
        if index in apart:
            continue
        if len(columns) == 2 and not others:
            pairs.append((columns[0], columns[1]))
            slots.surfaces.append(index)
        else:
            rank = int(_TENSOR_FEATURES ** (1 / len(widths)) + 1e-9)
            tables = [bases[q].factor(rank) for q in columns]
            encoder.tensors.append(TensorInteraction(columns, tables, others, rank))
            slots.slopes.append(index)
    return slots, pairs


def add_term(
    terms: list[Term], encoder: RowEncoder, target: Hashable, columns: Sequence[int], name: str = ""
) -> int:
    """Append a term of some grids, by default named after them, and return its position."""
    members = tuple(encoder.grids[q].leaf for q in columns)
    name = name or "*".join(str(encoder.leaves[leaf].name) for leaf in members)
    terms.append(Term(unused_name(name, [target, *(term.name for term in terms)]), members))
    return len(terms) - 1
