"""Learns the labeling function: written by a model, repaired, discovered or denoised."""
