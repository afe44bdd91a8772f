"""File formats, listings and state diagrams of automata and traces."""
