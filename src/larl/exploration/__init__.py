"""Exploration strategies, written once against a subgoal controller."""

from larl.exploration.config import ExplorationConfig
from larl.exploration.episode import EpisodeTracker, restart_episode
from larl.exploration.explorer import Explorer
from larl.exploration.minimization import TraceMinimizer
from larl.exploration.protocols import EpisodeView, ExplorationStrategy, SubgoalController, Word
from larl.exploration.strategy import BaseStrategy
from larl.exploration.words import find_match_end, generate_edits

__all__ = [
    "BaseStrategy",
    "EpisodeTracker",
    "EpisodeView",
    "ExplorationConfig",
    "ExplorationStrategy",
    "Explorer",
    "SubgoalController",
    "TraceMinimizer",
    "Word",
    "find_match_end",
    "generate_edits",
    "restart_episode",
]
