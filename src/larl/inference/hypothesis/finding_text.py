"""Formats a finding, with the two episodes that support it."""

from collections.abc import Mapping
from typing import Any

from larl.automata import format_labels


def describe_finding(finding: Mapping[str, Any], max_labels: int = 14) -> str:
    lines = [
        f"  episode {episode['episode']}: {format_labels(episode['labels'], max_labels)}"
        f"  pays {episode['rewards'][-1]:.6g}{' and ends' * episode['terminated']}"
        for episode in finding["episodes"]
    ]
    return "\n".join([finding["message"], *lines])
