"""Local search on a machine's edges and guards."""
