"""Collects episodes from all sub-environments of a Gymnasium vector environment."""
