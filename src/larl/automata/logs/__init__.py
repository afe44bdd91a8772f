"""Tabular logs with one row per step: DataFrames, CSV, JSON Lines and Parquet."""
