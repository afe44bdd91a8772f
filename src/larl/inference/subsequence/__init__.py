"""Tasks that are chains of subgoals, and conjunctions or disjunctions of such chains."""
