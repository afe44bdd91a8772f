"""Assembles and monitors the training loop for a team."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from larl.advice import Advisor
from larl.agents.policy import Policy
from larl.agents.team import LocalPolicy, TeamAgent, TeamConfig, TeamPolicy
from larl.arguments import require_choice, require_type
from larl.data.team_dataset import TeamDataset
from larl.errors import LarlError
from larl.events import Event, EventLog
from larl.inference import Learner
from larl.inference.hypothesis import HypothesisManager, KnownMachine
from larl.inference.hypothesis.factored import FactoredHypotheses
from larl.training.loop import TrainingLoop
from larl.training.monitor import TrainingMonitor
from larl.training.prior_knowledge import PriorKnowledge
from larl.training.result import RunResult, Stopped
from larl.training.settings import Settings
from larl.worlds.task import Task
from larl.worlds.teams.adapter import TeamAdapter
from larl.worlds.teams.parallel import TeamEnv


def build_team_loop(
    task: Task,
    env: TeamEnv,
    settings: Settings,
    knowledge: PriorKnowledge,
    saved: RunResult | None,
    on_event: Callable[[Event], None] | None,
) -> tuple[TrainingLoop, EventLog]:
    """The counterpart of `build_loop`."""
    config, seed = _read_config(settings), settings.seed
    team_dataset = TeamDataset(env.agent_spaces)
    dataset = team_dataset.team
    log = EventLog(lambda: dataset.env_steps, on_event)
    advisor = Advisor(
        task.sentence or None, task.propositions, knowledge.llm, knowledge.advice,
        settings.llm_budget, knowledge.prompting, log, seed,
    )  # fmt: skip
    if saved is not None:
        settings.check_resumable(saved.settings, saved.steps)
        dataset.restore_snapshot(saved.history)
        for member, policy in zip(team_dataset.members, saved.policies.values(), strict=True):
            if not isinstance(policy, LocalPolicy):
                raise LarlError(f"The policy in {saved.folder} is not a team's.")
            member.observations = policy.index
        team_dataset.restore_steps()
        advisor.restore_state(saved.advisor_state)
        log.events += saved.events
        log("resumed", f"Resumed from step {saved.steps:,}.")

    hypotheses: Any = KnownMachine(dataset, knowledge.machine)
    agent = TeamAgent(team_dataset, seed, config)
    if knowledge.machine is None:
        start = saved.machine if saved else None
        manager = HypothesisManager(dataset, Learner("auto", seed), log, True, start)
        hypotheses = FactoredHypotheses(dataset, manager, log, config.max_product_states)
        agent.get_factors = lambda: hypotheses.factors
    adapter = TeamAdapter(env, task.labels, team_dataset, seed, log)
    return TrainingLoop(adapter, agent, advisor, hypotheses), log


def _read_config(settings: Settings) -> TeamConfig:
    if settings.method != "plan":
        raise LarlError(f'method="{settings.method}" does not support teams. Use method="plan".')
    if settings.world_model is not None:
        raise LarlError("A team cannot start from a world_model. Remove that argument.")
    if settings.auto_labels or settings.label_expressions is not None:
        raise LarlError(
            'A team does not support label expressions or labels="auto". Pass a labeling function, '
            'or report infos[agent]["labels"].'
        )
    for name in settings.options:
        require_choice("option", name, ["config"])
    config = settings.options.get("config")
    require_type("config", config, TeamConfig, "a TeamConfig")
    return config or TeamConfig()


@dataclass
class TeamMonitor(TrainingMonitor):
    def _check_drift(self) -> None:
        """Drift is tested on transitions between states, and a team's dataset has one state."""

    def _log_stop(self, stopped: Stopped) -> None:
        policy: Policy | None = self._policy
        if isinstance(policy, TeamPolicy) and policy.has_memory:
            kind = "decomposition" if policy.soundness.counterexample is None else "warning"
            self.log(kind, str(policy))
        super()._log_stop(stopped)
