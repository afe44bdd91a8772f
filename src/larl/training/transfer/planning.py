"""`larl.plan_policy`: a policy for a new task, from a world model and with no environment step."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from larl.agents.policy import Policy
from larl.arguments import make_argument_error, require_discount, require_integer, require_type
from larl.automata import Dfa, RewardMachine, read_file
from larl.data.labeling import Names
from larl.errors import LarlError
from larl.events import logger
from larl.formatting import suggest_name
from larl.training.transfer.goals import compile_dfa, explain_unsatisfiable
from larl.training.transfer.model import LearnedWorldModel, Plan
lazy from larl.advice import Prompting, ask
lazy from larl.llm import ChatFunction, parse_model_spec

type TaskLike = Dfa | RewardMachine | str | os.PathLike[str]

_UNCHECKED = (
    "A language model wrote this automaton, and nothing has checked it against the sentence or "
    "any reward. Read it before running the policy."
)


@dataclass(frozen=True, repr=False)
class PlannedPolicy:
    """A policy with what it was planned for. It has the other attributes of `policy` too."""

    policy: Policy
    automaton: Dfa | RewardMachine
    value: float | None
    """The discounted return or probability of acceptance that the model predicts, if it can."""
    avoided_propositions: tuple[str, ...]
    """Those outside the task that always terminated an episode while the model was learned."""
    is_unchecked: bool
    """Whether a language model wrote `automaton`."""

    @property
    def has_memory(self) -> bool:
        return self.policy.has_memory

    def reset(self) -> None:
        self.policy.reset()

    def act(self, observation: Any) -> Any:
        return self.policy.act(observation)

    def observe(self, labels: Names) -> None:
        self.policy.observe(labels)

    def save(self, path: str | os.PathLike[str]) -> None:
        self.policy.save(path)

    def __getattr__(self, name: str) -> Any:
        if name == "policy" or name.startswith("_"):  # Copying looks these up on an empty object.
            raise AttributeError(name)
        return getattr(self.policy, name)

    @property
    def verdict(self) -> str:
        """In words, what the plan assumes."""
        sentences = [_UNCHECKED] if self.is_unchecked else []
        if self.value is not None:
            sentences.append(f"The world model predicts a discounted value of {self.value:.4g}.")
        if names := ", ".join(self.avoided_propositions):
            sentences.append(f"The policy avoids what always terminated an episode: {names}.")
        return " ".join([*sentences, "The policy has not been run in the environment."])

    def __repr__(self) -> str:
        return f"{self.automaton}\n{self.verdict}"


def plan_policy(
    model: LearnedWorldModel,
    task: TaskLike,
    *,
    llm: ChatFunction | str | None = None,
    prompting: Prompting | None = None,
    gamma: float = 0.99,
    seed: int = 0,
) -> PlannedPolicy:
    """Plan for `task` on `model`.

    Args:
        model: From `learn_world_model`, `run.world_model` or `load`.
        task: An LTLf formula or a `Dfa`, for which the discounted probability of acceptance is
            maximized; a `RewardMachine`; the `Path` of either; or, with `llm`, a sentence.
        llm: A language model that translates the sentence. Nothing checks its automaton.
        prompting: How the language model is asked.
        seed: The seed of its replies.
    """
    if not isinstance(model, LearnedWorldModel):
        expected = "a world model, from larl.learn_world_model or run.world_model"
        raise make_argument_error("model", model, expected)
    gamma = require_discount(gamma)
    if llm is None:
        automaton = _read_task(task)
    else:
        automaton = _translate_sentence(task, model, llm, prompting, seed)
    _check_propositions(automaton.names, model)
    avoided: tuple[str, ...] = ()
    if isinstance(automaton, Dfa):
        # Unlike a machine, a DFA does not say which labels terminate an episode.
        avoided = tuple(x for x in model.info.terminal_propositions if x not in automaton.names)
        result = _plan_machine(model, compile_dfa(automaton, avoided), gamma)
        if avoided and isinstance(result, str):
            avoided, result = (), _plan_machine(model, compile_dfa(automaton), gamma)
    elif any(edge.reward > 0 for edge in automaton.edges):
        result = _plan_machine(model, automaton, gamma)
    else:
        result = model.plan_machine(automaton, gamma)
    if isinstance(result, str):
        raise LarlError(
            f"The world model cannot satisfy the task: {result}. Correct the task, or learn the "
            "model from more steps."
        )
    return PlannedPolicy(result.policy, automaton, result.value, avoided, llm is not None)


def _plan_machine(model: LearnedWorldModel, machine: RewardMachine, gamma: float) -> Plan | str:
    """The plan, or else the reason why no positive reward is reachable."""
    plan = model.plan_machine(machine, gamma)
    if plan.value is not None and plan.value > 0:
        return plan
    return explain_unsatisfiable(machine, model.to_nfa()) or plan


def _read_task(task: object) -> Dfa | RewardMachine:
    if isinstance(task, str):
        try:
            return Dfa.from_ltlf(task)
        except LarlError as error:
            raise LarlError(
                f"{error}\ntask is an LTLf formula, such as F(a & F b). A sentence needs llm "
                "(--llm), and a file a pathlib.Path."
            ) from error
    automaton = read_file(Path(task)) if isinstance(task, os.PathLike) else task
    if not isinstance(automaton, Dfa | RewardMachine):
        raise make_argument_error("task", task, "an LTLf formula, a Dfa or a RewardMachine")
    return automaton


def _translate_sentence(
    sentence: object,
    model: LearnedWorldModel,
    llm: ChatFunction | str,
    prompting: Prompting | None,
    seed: int,
) -> Dfa:
    if not isinstance(sentence, str):
        raise make_argument_error("task", sentence, "a sentence, or omit llm")
    require_type("prompting", prompting, Prompting, "a larl.Prompting")
    llm = parse_model_spec(llm) if isinstance(llm, str) else llm
    seed = require_integer("seed", seed, 0)
    dfa = ask(sentence, model.propositions, llm, prompting=prompting, seed=seed)
    logger.warning("%s\n%s", dfa, _UNCHECKED)
    return dfa


def _check_propositions(names: Iterable[str], model: LearnedWorldModel) -> None:
    observed = model.info.propositions
    if unknown := sorted(set(names) - observed.keys()):
        raise LarlError(
            f"The task mentions {', '.join(unknown):.200}, which the world model has never "
            f"observed.{suggest_name(unknown[0], observed)} Its propositions are: "
            f"{', '.join(observed) or 'none':.1000}."
        )
