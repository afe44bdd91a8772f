"""A probabilistic machine fitted by expectation maximization, then made deterministic."""
