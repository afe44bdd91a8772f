"""From raw steps to the non-Markovian component of each output, and to a machine for it."""

from larl.inference.hypothesis.config import HypothesisConfig
from larl.inference.hypothesis.finding_text import describe_finding
from larl.inference.hypothesis.findings import Finding, collect_findings
from larl.inference.hypothesis.known import KnownMachine
from larl.inference.hypothesis.manager import HypothesisManager

__all__ = [
    "Finding",
    "HypothesisConfig",
    "HypothesisManager",
    "KnownMachine",
    "collect_findings",
    "describe_finding",
]
