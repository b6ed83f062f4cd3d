"""The format's names for what each built-in kernel learns."""

from graphlearn.core import named

_SCALES = named(mean="_mean", scale="_scale", fence="_fence")
_VOCABULARY = named(vocabulary="_vocabulary")
_ALPHABET = named(alphabet="_alphabet")

# A kernel that is not listed learns nothing.
KERNEL_STATE = {
    "Numeric": named(
        knots="_knots", ranks="_ranks", limits="_limits", line_mean="_line_mean",
        line_scale="_line_scale", curve_mean="_curve_mean", curve_scale="_curve_scale",
    ),
    "Linear": _SCALES,
    "RBF": _SCALES | named(gamma="gamma_"),
    "Polynomial": _SCALES,
    "Categorical": named(levels="levels_"),
    "Ordinal": named(levels="levels_", smooth="_smooth"),
    "Spectrum": _VOCABULARY | _ALPHABET,
    "Positional": _VOCABULARY | _ALPHABET,
    "Subsequence": _ALPHABET,
    "Text": _VOCABULARY | named(rarity="_idf", ordinary="_ordinary"),
    "Jaccard": _ALPHABET,
    "WeisfeilerLehman": _VOCABULARY,
    "ShortestPath": _VOCABULARY,
    "Molecule": named(as_given="_as_given", marks="_marks"),
    "Pretrained": named(version="_version"),
    "Bag": named(summary="_summary", gamma="_gamma"),
}  # fmt: skip
