"""Learners of policies. An agent sees experience, a hypothesis and advice, never the truth."""
