"""Kernels: how alike two objects of a class are.

To call a kernel yourself, ``fit`` it first if it learns something, as `Numeric`, `Text` and the
vector kernels do. The parts of a sum or product see the same objects, and are tuned as ``left__k``
or ``right__factor``.

- A string that is too short, a text without words and a graph without nodes are like nothing. If
  all training objects are such, a notice says so.
- Once fitted, `Spectrum`, `Positional` and `Subsequence` read a string in the case of training,
  unless case told training strings apart. Estimators take a string as missing if over a tenth of
  it lies outside a small alphabet, as RNA does for DNA, or if it alone is too short. So they
  do a text or a set of which training showed nothing, unless such were common there.
- A gram, word or node label that training did not show matches nothing, but counts in its object's
  length.
- The graph kernels read no edge attributes, not even weights. ``node_label=None`` compares shapes
  alone.
- When a vector kernel standardises, a *wild* coordinate counts as the edge of the ordinary ones. It
  is wild if it lies over ten times as far from the median as they reach, as up to 2% of the
  training values may.
- `Jaccard` refuses an array of 0/1 flags, and `Molecule` a SMILES with a space inside.
"""

from graphlearn.kernels._bag import Bag
from graphlearn.kernels._base import Kernel
from graphlearn.kernels._check import check_kernel
from graphlearn.kernels._custom import Custom
from graphlearn.kernels._graphs import ShortestPath, WeisfeilerLehman
from graphlearn.kernels._labels import Categorical, Ordinal
from graphlearn.kernels._molecules import Molecule
from graphlearn.kernels._numeric import Numeric
from graphlearn.kernels._sets import Jaccard
from graphlearn.kernels._vectors import RBF, Linear, Polynomial
from graphlearn.kernels.encoders._embedding import Embedding
from graphlearn.kernels.encoders._pretrained import Pretrained
from graphlearn.kernels.strings._letters import Positional, Spectrum, Subsequence
from graphlearn.kernels.strings._text import Text

__all__ = [
    "RBF",
    "Bag",
    "Categorical",
    "Custom",
    "Embedding",
    "Jaccard",
    "Kernel",
    "Linear",
    "Molecule",
    "Numeric",
    "Ordinal",
    "Polynomial",
    "Positional",
    "Pretrained",
    "ShortestPath",
    "Spectrum",
    "Subsequence",
    "Text",
    "WeisfeilerLehman",
    "check_kernel",
]
