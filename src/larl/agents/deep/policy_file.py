"""Loads the policy of either learner from a safetensors file."""

import json
from pathlib import Path

import safetensors

from larl.agents.deep.planning.policy import KIND, PlanningPolicy
from larl.agents.deep.policy import DeepPolicy
from larl.corruption import report_corruption, validate_document


class PolicyReader:
    @staticmethod
    def load(path: Path) -> DeepPolicy | PlanningPolicy:
        with (
            report_corruption(path, safetensors.SafetensorError),
            safetensors.safe_open(path, "np") as file,
        ):
            header = json.loads((file.metadata() or {}).get("larl", "{}"))
            kind = validate_document(header, dict[str, object]).get("kind")
        return PlanningPolicy.load(path) if kind == KIND else DeepPolicy.load(path)
