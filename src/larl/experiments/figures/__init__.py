"""Learning curves over many seeds. Importing any of these loads Matplotlib."""
