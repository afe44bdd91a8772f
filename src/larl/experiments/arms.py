"""Expands the methods and advice that a comparison names into its arms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from larl.advice import Prompting
from larl.arguments import require_choice
from larl.automata import Dfa
from larl.automata.advice import AdviceLike, read_advice
from larl.errors import LarlError
from larl.experiments.trial import OFFLINE, TRANSFER, Arm, get_training_method
from larl.llm import ChatFunction, Recorded
from larl.training.methods import METHODS, find_method
from larl.training.offline.logs import Log
from larl.training.tasks import open_env
from larl.training.transfer.model import LearnedWorldModel
from larl.worlds.task import Task
from larl.worlds.teams.parallel import TeamEnv

NONE, TRUE_MACHINE, RECORDED, LLM = "none", "true-machine", "recorded", "llm"


@dataclass(frozen=True)
class ExperimentDesign:
    """What to compare on each task. Empty `methods` or `advice` select the defaults."""

    methods: Sequence[str]
    advice: Mapping[str, AdviceLike]
    llm: ChatFunction | None
    llm_budget: int
    prompting: Prompting | None
    options: Mapping[str, Mapping[str, Any]]
    world_model: LearnedWorldModel | None = None
    log: Log | None = None

    def __post_init__(self) -> None:
        for method in (*self.methods, *self.options):
            require_choice("method", method, [*METHODS, TRANSFER, OFFLINE])
        for method, name, value in self._list_inputs():
            if value is None and method in self.methods:
                raise LarlError(f"The method '{method}' needs a {name}. Pass one.")
            if value is not None and self.methods and method not in self.methods:
                raise LarlError(f"No run would use the {name}. Add the method '{method}'.")
        if self.options.get(OFFLINE):
            raise LarlError(f"The method '{OFFLINE}' takes no options. Remove them.")

    def expand_arms(self, task: Task) -> list[Arm]:
        """A baseline takes no advice, so it has one arm whatever advice is named."""
        advice = self.advice or {name: name for name in self._get_default_advice(task)}
        advised_arms = [self._make_arm(task, name, value) for name, value in advice.items()]
        if self.llm is not None and not any(arm.llm is self.llm for arm in advised_arms):
            raise LarlError(f"llm is set but no run would use it. Add the advice '{LLM}'.")
        extra_methods = [method for method, _, value in self._list_inputs() if value is not None]
        return [
            replace(
                arm,
                method=method,
                options=dict(self.options.get(method, {})),
                world_model=self.world_model if method == TRANSFER else None,
                log=self.log if method == OFFLINE else None,
            )
            for method in self.methods or [*_get_default_methods(task), *extra_methods]
            for arm in (advised_arms if _takes_advice(method) else [Arm(method, NONE)])
        ]

    def _list_inputs(self) -> list[tuple[str, str, object]]:
        return [(TRANSFER, "world model", self.world_model), (OFFLINE, "log", self.log)]

    def _get_default_advice(self, task: Task) -> list[str]:
        task_advice = [name for name in ("default", "right") if name in task.advice][:1]
        return [
            *([LLM] if self.llm is not None else []),
            *task_advice,
            NONE,
            *([TRUE_MACHINE] if task.truth is not None and task.auto_labels is None else []),
        ]

    def _make_arm(self, task: Task, name: str, value: AdviceLike) -> Arm:
        arm = Arm(task.method, name, llm_budget=self.llm_budget)
        if value == TRUE_MACHINE:
            if task.truth is None:
                raise LarlError(f"{task.name} has no known true machine. Remove '{TRUE_MACHINE}'.")
            return replace(arm, uses_true_machine=True)
        if value == RECORDED:
            if not task.replies:
                raise LarlError(f"{task.name} has no recorded replies. Remove '{RECORDED}'.")
            return replace(arm, llm=Recorded(task.replies))
        if value == LLM:
            if self.llm is None:
                raise LarlError(f"The advice '{LLM}' needs a model. Name one with --llm or llm=.")
            return replace(arm, llm=self.llm, prompting=self.prompting)
        try:
            return replace(arm, dfas=read_advice(value, task.advice, task.propositions))
        except LarlError as error:
            raise LarlError(
                f"{task.name}: {error} It can also be {TRUE_MACHINE}, {RECORDED} and {LLM}."
            ) from error


def name_advice(advice: Any) -> dict[str, AdviceLike]:
    """Each advice alternative under its name in tables. A mapping supplies its own names."""
    if advice is not None and not as_list(advice):
        return {NONE: NONE}  # As in `train`, () is no advice.
    if isinstance(advice, Mapping):
        return {str(name): value for name, value in advice.items()}
    return {
        f"advice {number}" if isinstance(value, Dfa | list | tuple) else str(value): value
        for number, value in enumerate(as_list(advice), start=1)
    }


def as_list(value: Any) -> list[Any]:
    """A sequence as a list, None as an empty list, and any other value as one item."""
    if isinstance(value, list | tuple | range):
        return list(value)
    return [] if value is None else [value]


def _takes_advice(method: str) -> bool:
    return find_method(get_training_method(method)).inference is not None


def _get_default_methods(task: Task) -> list[str]:
    with open_env(task, task, allow_team=True) as env:
        if isinstance(env, TeamEnv) or task.auto_labels is not None:
            return [task.method]
    tabular = find_method(task.method).tabular
    return [name for name, method in METHODS.items() if method.tabular == tabular]
