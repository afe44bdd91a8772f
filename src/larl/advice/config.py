"""Settings that bound the size and the number of prompts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class QueryConfig:
    calls_per_candidate: int = 4
    retry_delay: int = 1_000  # in steps, not seconds, so that a seeded run is reproducible
    max_quoted_reply_characters: int = 6_000  # so that a repair prompt fits a small context
    max_refuted_dfas: int = 3
    max_episode_events: int = 30
    trailing_episode_events: int = 6
    max_clauses: int = 100
    max_milestones: int = 24
    max_quote_characters: int = 40


QUERY_CONFIG = QueryConfig()
