"""The paper's formulation: the smallest machine by SAT."""
