"""Algorithms on decision diagrams, which never enumerate the labels."""
