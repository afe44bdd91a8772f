"""Training from logged transitions, with no environment."""
