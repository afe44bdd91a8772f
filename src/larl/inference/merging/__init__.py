"""Machines made by merging the nodes of the prefix tree."""
