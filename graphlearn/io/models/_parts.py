"""The vocabulary of a model file: every kind of part, and the names of its fields.

The names on the left belong to the format, and never change within a version. The classes and
attributes on the right may be renamed or moved freely. Any other change to what a part holds needs
a new version and a migration, in ``_versions.py``.
"""

from dataclasses import dataclass

from graphlearn import calibration, features, records, relations
from graphlearn.additive import stored as additive
from graphlearn.networks import stored as networks
from graphlearn.solvers import gaussian, margin, ridge, smoothing


@dataclass(frozen=True)
class Part:
    """A dataclass, and the attribute behind each of the format's fields."""

    kind: type
    fields: dict[str, str]


def named(*same: str, **other: str) -> dict[str, str]:
    """Fields that are called what their attributes are, and then ``field="attribute"``."""
    pairs = [*zip(same, same, strict=True), *other.items()]
    return {field.replace("_", "-"): attribute for field, attribute in pairs}


def _part(kind: type, /, *same: str, **other: str) -> Part:
    return Part(kind, named(*same, **other))


PARTS = {
    # Classes and their features.
    "column": _part(records.Column, "name", "values", "codes", "rows", "order", holds="dtype"),
    "class": _part(
        relations.ObjectClass, "name", "columns", "stacked", "kernel", "kind", "width", "seen",
        "dummies", "separator", "gap", holds="dtypes",
    ),
    "vector-completion": _part(
        features.VectorCompletion, "mean", "scale", "loadings", "noise", "fence"
    ),
    "feature-map": _part(
        features.FeatureMap, "kernel", "landmarks", "projection", "offset", "variances", "mean",
        share_kept="kept",
    ),
    "encoder": _part(features.Encoder, "completion", of="source", features="map"),
    "hashed-kernel": _part(features.Hashed, "kernel", "width"),
    # Networks.
    "domain": _part(networks.Domain, "held", "counts", "low", "high", "whole", levels="values"),
    "classes": _part(
        networks.Schema, "encoders", "domains", "relations", "hyperedges", "array_width"
    ),
    "network": _part(
        networks.FittedNetwork, "model", "sample", "seed", "decoders", "folds", classes="schema"
    ),
    "tensor-operator": _part(networks.TensorOperator, "tensor"),
    "dual-operator": _part(networks.DualOperator, "supports", duals="alpha"),
    "votes": _part(
        networks.VotingModel, "relations", "operators", "norms", "duals", "vote_cap", "scaled",
        records="n",
    ),
    "margin-solution": _part(
        networks.MarginFit, "duals", "objective", "gap", "steps", network="fitted"
    ),
    "gaussian": _part(gaussian.BlockGaussian, "mean", "covariance", "bounds"),
    "products": _part(networks.ProductBlock, "members", "picks", "mean", "scale"),
    "gaussian-model": _part(
        networks.GaussianModel, "gaussian", "linked", "products", "relations", "ridge",
        records="n",
    ),
    "reservoir": _part(records.Reservoir, "columns", lots="priorities"),
    "rates": _part(margin.Rates, "gain", "temperature", "share"),
    "stream-class": _part(networks.RunningFeatures, "encoder", "domain", "moments", "reviewed"),
    "stream": _part(
        networks.PerceptronState, "classes", "relations", "hyperedges", "array_width", "sums",
        "slack", "steps", "records", "reservoir", "rates", "vote_cap", "scaled", "seed", "snapshot",
    ),
    # The networks' decoders.
    "label-decoder": _part(networks.LabelDecoder, "classifier", "quick_classifier", "linear"),
    "object-decoder": _part(networks.CandidateDecoder, "known", "posterior"),
    "vector-decoder": _part(networks.VectorDecoder, "known", "posterior", "regression", "linear"),
    "number-decoder": _part(
        networks.NumberDecoder, "known", "posterior", "regression", "quick_regression", "linear"
    ),
    "level-classifier": _part(
        networks.LevelClassifier, "log_prior", "stack", "hit_rate", "novel_hit_rate"
    ),
    "regression": _part(
        networks.Regression, "values", "centre", "scale", "stack", "sizes", "intervals"
    ),
    "candidates": _part(networks.Candidates, "objects", "features", "counts", "index"),
    "posterior": _part(networks.CandidatePosterior, "candidates", "temperature", "hit_rate"),
    "folds": _part(networks.SampleFolds, "models", "keys", "folds"),
    "stack": _part(networks.Stack, "readouts", "gates", "blend"),
    "linear-map": _part(networks.LinearMap, "slopes", "offset"),
    "linear-readout": _part(networks.LinearReadout, "linear", "of_context"),
    "score-readout": _part(networks.ScoreReadout, "levels"),
    "prior-readout": _part(networks.PriorReadout, "log_prior"),
    "context-readout": _part(networks.ContextReadout, "emphasis", "contexts", "length", "ridge"),
    "whole-kernel-readout": _part(
        networks.WholeKernelReadout, "neighbours", "classes", "encoders", "outputs", "prepared",
        "ridges",
    ),
    "kernel-ridge": _part(ridge.KernelRidge, "coefficients"),
    "gates": _part(calibration.Gates, "knots", "routes"),
    "blend": _part(calibration.Blend, "weights", "offsets"),
    "hit-rate": _part(calibration.HitRate, "weights"),
    "scale-model": _part(calibration.ScaleModel, "centre", "weights", "base", "limits"),
    "scaled-intervals": _part(calibration.ScaledIntervals, "binned", "records"),
    # Table estimators.
    "term": _part(additive.Term, "name", "members"),
    "profile": _part(additive.Marginal, "values", "share"),
    "star": _part(
        additive.FittedStar, "columns", "naming", "target", "leaves", "terms", "order",
        profiles="marginals",
    ),
    "basis": _part(additive.TermFeatures, "encoders", "means", "members", "ranks"),
    "machine": _part(
        additive.FittedSVM, "basis", "temperature", "prior", doubts="gap_variances",
        usual_doubt="typical_variance", weights="coef",
    ),
    "scale": _part(additive.ColumnGrid, "leaf", "is_label", "points", "share", dimensions="dims"),
    "object-leaf": _part(additive.ObjectLeaf, "leaf", "encoder", "examples"),
    "interaction": _part(additive.TensorInteraction, "columns", "tables", "objects", "rank"),
    "coordinates": _part(smoothing.Coordinates, "columns", "offsets", "values"),
    "copula": _part(additive.Copula, "scores", "precision", "effect", "sizes", "firsts", "shares"),
    "leaves": _part(
        additive.RowEncoder, "objects", "copula", scales="grids", doubts="gap_variances",
        classes="leaves", interactions="tensors",
    ),
    "surface": _part(smoothing.Surface, "columns", "left", "right"),
    "tables": _part(smoothing.Lookup, "intercept", "starts", "values", "surfaces", "slopes"),
    "joint-term": _part(additive.JointTerm, "means", "variances", "gammas", "landmarks", "maps"),
    "slots": _part(additive.TermIndex, "tables", "surfaces", "slopes"),
    "predictor": _part(
        additive.AdditivePredictor, "joint", "slots", "centres", "base", "errors", "drift",
        "transfers", "typical_variance", "unusual_variance", leaves="encoder", tables="lookup",
    ),
    "intervals": _part(calibration.IntervalCalibrator, "residuals", "spreads"),
}  # fmt: skip

_SCALES = named(mean="_mean", scale="_scale", fence="_fence")
_VOCABULARY = named(vocabulary="_vocabulary")

# What each kernel learns in ``fit``. One that is not listed learns nothing.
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
    "Spectrum": _VOCABULARY,
    "Positional": _VOCABULARY,
    "Text": _VOCABULARY | named(rarity="_idf"),
    "WeisfeilerLehman": _VOCABULARY,
    "ShortestPath": _VOCABULARY,
    "Molecule": named(as_given="_as_given"),
}  # fmt: skip
