"""Base learners. A network blends their answers, and an additive model adds them up."""

from graphlearn.learners._protocol import Fit, Inputs, Learner, Predictor, Response

__all__ = ["Fit", "Inputs", "Learner", "Predictor", "Response"]
