"""Builds the parts of the training loop, and restores them from a saved run if there is one."""

from collections.abc import Callable
from dataclasses import replace

from larl.advice import Advisor
from larl.agents.agent import Agent
from larl.agents.transfer import TransferAgent
from larl.automata import RewardMachine
from larl.data.dataset import TransitionDataset
from larl.events import Event, EventLog, Notify, ignore_event
from larl.inference import Learner
from larl.inference.hypothesis import HypothesisManager, KnownMachine
from larl.training.loop import TrainingLoop
from larl.training.methods import find_method
from larl.training.prior_knowledge import PriorKnowledge
from larl.training.relabeling import add_relabeling
from larl.training.result import RunResult
from larl.training.settings import Settings
from larl.training.tasks import Env
from larl.training.vector.collector import VectorCollector
from larl.worlds.adapter import EnvironmentAdapter
from larl.worlds.task import Task


def build_loop(
    task: Task,
    env: Env,
    settings: Settings,
    knowledge: PriorKnowledge,
    saved: RunResult | None,
    on_event: Callable[[Event], None] | None,
) -> tuple[TrainingLoop, EventLog]:
    """Of the task, only the sentence, the propositions and the labels reach a learner."""
    method, seed = find_method(settings.method), settings.seed
    dataset = TransitionDataset(env.observation_space, env.action_space, method.tabular)
    log = EventLog(lambda: dataset.env_steps, on_event)
    if saved is not None:
        settings.check_resumable(saved.settings, saved.steps)
        dataset.restore_snapshot(saved.history)
        log.events += saved.events

    advisor = Advisor(
        task.sentence or None, task.propositions, knowledge.llm, knowledge.advice,
        settings.llm_budget, knowledge.prompting, log, seed,
    )  # fmt: skip

    def build_agent(dataset: TransitionDataset, seed: int, notify: Notify = ignore_event) -> Agent:
        if knowledge.world_model is None:
            return method.build_agent(dataset, settings.gamma, seed, settings.options)
        source = knowledge.world_model.begin_transfer(dataset, replace(settings, seed=seed))
        return TransferAgent(source, dataset, notify)

    def build_learners(
        start: RewardMachine | None = None,
    ) -> tuple[Agent, HypothesisManager | KnownMachine]:
        agent = build_agent(dataset, seed, log)
        if knowledge.machine is not None or method.inference is None:
            return agent, KnownMachine(dataset, knowledge.machine)
        learner, is_paper = Learner(method.inference, seed), method.inference == "paper"
        return agent, HypothesisManager(
            dataset, learner, log, try_advice=not is_paper, start=start, allow_noise=not is_paper
        )

    agent, hypotheses = build_learners(saved.machine if saved else None)
    if saved is not None:
        advisor.restore_state(saved.advisor_state)
        agent.restore_policy(saved.policy)
        log("resumed", f"Resumed from step {saved.steps:,}.")
    adapter = EnvironmentAdapter(env, task.labels, dataset, seed)
    loop = TrainingLoop(adapter, agent, advisor, hypotheses)
    loop = add_relabeling(loop, build_learners, log, settings, knowledge, saved)
    if isinstance(env, VectorCollector):
        env.attach_loop(loop, build_agent, seed, permutes_actions=knowledge.world_model is None)
    return loop, log
