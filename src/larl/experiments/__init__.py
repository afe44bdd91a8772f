"""Sweeps on local cores or a cluster, with their statistics and figures."""

from larl.experiments.api import compare
from larl.experiments.claims import evaluate_claims
from larl.experiments.comparison import Comparison, Group
from larl.experiments.estimates import estimate_median, estimate_median_ratio
from larl.experiments.fingerprints import hash_library
from larl.experiments.reproduction import Reproduction, reproduce
from larl.experiments.serialization import serialize_task
from larl.experiments.sweep import read_result
from larl.experiments.trial import TrialConfig, TrialResult
lazy from larl.experiments.scoring import classify_advice, score_task

__all__ = [
    "Comparison", "Group", "Reproduction", "TrialConfig", "TrialResult", "classify_advice",
    "compare", "estimate_median", "estimate_median_ratio", "evaluate_claims", "hash_library",
    "read_result", "reproduce", "score_task", "serialize_task",
]  # fmt: skip
