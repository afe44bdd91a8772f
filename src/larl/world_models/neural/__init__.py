"""A world model for continuous states, and its planner. It needs the `deep` extra."""
