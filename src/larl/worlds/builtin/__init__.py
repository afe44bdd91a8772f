"""The tasks that come with larl. `worlds/catalog.py` finds them by name."""
