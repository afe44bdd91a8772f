"""The result of `larl.check`, as data and as text."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from larl.automata import Label, format_label, quote_name
from larl.inference.hypothesis import Finding
from larl.inference.hypothesis.finding_text import describe_finding
from larl.training.checking.assumptions import Assumption

MAX_ROWS = 15
_STATUS_TEXT = {True: "yes", False: "NO", None: "?"}


@dataclass(frozen=True)
class Check:
    """What a random walk observed. The counts are of steps, most frequent first."""

    task: str
    steps: int
    episodes: int
    method: str
    """The method to train with."""
    labels: dict[Label, int]
    never_seen: list[str]
    undeclared: list[str]
    rewards: dict[float, int]
    assumptions: list[Assumption]
    findings: list[Finding]

    def to_json(self) -> dict[str, Any]:
        labels = [{"names": sorted(label), "steps": count} for label, count in self.labels.items()]
        rewards = [{"reward": reward, "steps": count} for reward, count in self.rewards.items()]
        return {**asdict(self), "labels": labels, "rewards": rewards}

    def __str__(self) -> str:
        labels = [(format_label(label), count) for label, count in self.labels.items()]
        statuses = [f"  {_STATUS_TEXT[a.holds]:5}{a.name}. {a.detail}" for a in self.assumptions]
        sections = [
            [f"{self.task}: {self.steps:,} mostly random steps in {self.episodes:,} episodes"],
            [
                "Labels seen",
                *_format_counts(labels),
                *_format_names("Never seen (rare, or misspelt)", self.never_seen),
                *_format_names("Seen, but not among the propositions", self.undeclared),
            ],
            ["Rewards seen", *_format_rewards(self.rewards)],
            ["Assumptions", *statuses],
            *([describe_finding(finding)] for finding in self.findings),
            [f"The method for this environment: {self.method}"],
        ]
        return "\n\n".join("\n".join(lines) for lines in sections)


def _format_counts(counts: Sequence[tuple[str, int]]) -> list[str]:
    rows = [f"  {count:>9,} x  {text}" for text, count in counts[:MAX_ROWS]]
    return rows + [f"  and {len(counts) - MAX_ROWS:,} rarer ones"] * (len(counts) > MAX_ROWS)


def _format_names(title: str, names: Sequence[str]) -> list[str]:
    return [f"  {title}: {', '.join(map(quote_name, names))}"] if names else []


def _format_rewards(rewards: dict[float, int]) -> list[str]:
    counts = [(f"{reward:.6g}", count) for reward, count in rewards.items()]
    if len(counts) <= MAX_ROWS:
        return _format_counts(counts)
    value_range = f"  {len(counts):,} values in all, from {min(rewards):.6g} to {max(rewards):.6g}"
    return [*_format_counts(counts[:3]), value_range]
