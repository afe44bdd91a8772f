"""Environments with PettingZoo's Parallel API: their adapter, and the built-in team tasks."""
