"""The learning methods: which agent each uses, and how its machine is inferred."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

from larl.agents.agent import Agent
from larl.arguments import require_choice
from larl.data.dataset import TransitionDataset


@dataclass(frozen=True)
class Method:
    agent: str
    """The path of the class. It is imported on use, as it loads Numba kernels or torch."""
    inference: Literal["auto", "paper"] | None
    """None for a baseline, which learns no machine and takes no advice."""
    tabular: bool = True
    policy_file: str = "policy.npz"

    def build_agent(
        self, dataset: TransitionDataset, gamma: float, seed: int, options: Mapping[str, Any]
    ) -> Agent:
        agent_class = resolve_name(self.agent)
        _check_options(agent_class, options)
        agent: Agent = agent_class(dataset, gamma, seed, **options)
        return agent


METHODS = {
    "plan": Method("larl.agents.selection:SelectingAgent", "auto"),
    "paper": Method("larl.agents.qrm:QrmAgent", "paper"),
    "deep": Method(
        "larl.agents.deep:DeepAgent", "auto", tabular=False, policy_file="policy.safetensors"
    ),
    "q-learning": Method("larl.agents.qrm:ObservationAgent", None),
    "q-events": Method("larl.agents.qrm:EventsAgent", None),
}


def find_method(name: object) -> Method:
    return METHODS[require_choice("method", name, METHODS)]


def _check_options(agent_class: type, options: Mapping[str, Any]) -> None:
    parameters = list(inspect.signature(agent_class).parameters.values())[3:]
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return
    for name in options:
        require_choice("option", name, [parameter.name for parameter in parameters])
