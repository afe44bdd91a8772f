"""The model-based learner of `method="deep"`: model predictive control on a learned model."""
