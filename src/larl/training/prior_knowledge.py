"""Resolves the advice, the model and the machine that a call of `train` specifies."""

from dataclasses import dataclass

from larl.advice import Prompting
from larl.arguments import require_type
from larl.automata import Dfa, RewardMachine
from larl.automata.advice import AdviceLike, read_advice
from larl.errors import LarlError
from larl.llm import ChatFunction, Recorded, parse_model_spec
from larl.training.methods import find_method
from larl.training.transfer.kinds import make_method_error
from larl.training.transfer.model import LearnedWorldModel
from larl.worlds.task import Task


@dataclass(frozen=True)
class PriorKnowledge:
    """What a run is given, besides the task's sentence."""

    llm: ChatFunction | None
    prompting: Prompting | None
    advice: tuple[Dfa, ...]
    machine: RewardMachine | None
    world_model: LearnedWorldModel | None

    @property
    def is_empty(self) -> bool:
        return self.llm is None and not self.advice and self.machine is None


def resolve_prior_knowledge(
    task: Task,
    method: str,
    llm: ChatFunction | str | None,
    prompting: Prompting | None,
    advice: AdviceLike | None,
    machine: RewardMachine | None,
    world_model: LearnedWorldModel | None = None,
) -> PriorKnowledge:
    """Where a machine is to be learned and no advice is given, the task's own is used."""
    require_type("prompting", prompting, Prompting, "a larl.Prompting")
    require_type("machine", machine, RewardMachine, "a larl.RewardMachine")
    is_baseline = find_method(method).inference is None
    expected = "a world model, from larl.learn_world_model or run.world_model"
    require_type("world_model", world_model, LearnedWorldModel, expected)
    if world_model is not None and method != world_model.method:
        if method not in ("plan", "deep"):
            raise make_method_error(method)
        raise LarlError(f'world_model is for method="{world_model.method}". Omit method.')
    if advice is None and machine is None and not is_baseline:
        if llm is None and task.replies:
            return PriorKnowledge(Recorded(task.replies), prompting, (), None, world_model)
        advice = task.advice.get("default")
    dfas = read_advice(advice, task.advice, task.propositions)
    if is_baseline and (llm is not None or dfas or machine is not None):
        raise LarlError(f"{method} is a baseline that uses no advice and no machine. Remove them.")
    llm = parse_model_spec(llm) if isinstance(llm, str) else llm
    return PriorKnowledge(llm, prompting, dfas, machine, world_model)
