import numpy as np
import pytest
from gymnasium.spaces import Discrete
from support.traps import GAMMA, TRAPS

import larl
from larl import Dfa, Edge, LarlError, RewardMachine
from larl.agents.qrm import QrmAgent, QrmConfig, QTable
from larl.data.dataset import TransitionDataset
from larl.worlds import find_task
from larl.worlds.adapter import EnvironmentAdapter
from larl.worlds.exact import ExactEvaluator

A_THEN_B = RewardMachine.from_dfa(Dfa.milestones("a", "b"))
EMPTY, A, B = range(3)
TASK = find_task("office-patrol")


def compute_updated_values(machine_state, symbol, reward, terminated):
    """The values of state 0's first action after one step to state 1, with all values at 2."""
    table = QTable(2, gamma=0.5, seed=0, config=QrmConfig(epsilon=0, initial_value=2))
    table.reset_values(machine_state_count=2)
    table.set_machine(A_THEN_B.table([frozenset(), frozenset("a"), frozenset("b")]))
    table.ensure_capacity(1)
    table.values[1, 1] = 6
    table.update_and_select(0, machine_state, 0, 1, symbol, reward, terminated)
    return table.values[0, :, 0].tolist()


@pytest.mark.parametrize(
    ("machine_state", "symbol", "reward", "terminated", "expected"),
    [
        pytest.param(0, A, 0.0, False, [3, 3], id="a advances the initial state"),
        pytest.param(0, B, 0.0, False, [1, 1], id="b is rewarded only after a"),
        pytest.param(1, B, 1.0, True, [1, 1], id="b terminates only after a"),
        pytest.param(0, EMPTY, -1.0, False, [0, 2], id="a Markovian reward is shared"),
        pytest.param(0, EMPTY, 0.0, True, [0, 0], id="a Markovian termination is shared"),
    ],
)
def test_one_step_updates_every_machine_state(machine_state, symbol, reward, terminated, expected):
    assert compute_updated_values(machine_state, symbol, reward, terminated) == expected


def train_agent(steps=30_000):
    env = TASK.make_env()
    dataset = TransitionDataset(env.observation_space, env.action_space, tabular=True)
    adapter, agent = EnvironmentAdapter(env, None, dataset, seed=0), QrmAgent(dataset, 0.99, 0)
    agent.set_hypothesis(TASK.truth, ())
    while dataset.steps < steps:
        action, is_last = agent.begin_episode(adapter.reset()), False
        while not is_last:
            state, symbol, reward, terminated, truncated = adapter.step(action)
            is_last = terminated or truncated
            action = agent.observe_step(state, symbol, reward, terminated, is_last)
        dataset.finish_episode()
    return agent, dataset


def test_only_a_different_hypothesis_resets_the_values():
    agent, _ = train_agent()
    compute_relative_value = ExactEvaluator(TASK, 0.99).share
    assert compute_relative_value(agent.get_policy()) > 0.95

    renumbered = RewardMachine(TASK.truth.initial, TASK.truth.edges[::-1])
    assert renumbered.states != TASK.truth.states
    agent.set_hypothesis(renumbered, ())
    assert compute_relative_value(agent.get_policy()) > 0.95

    changed = Edge("seen_copier", "mail", None, 1, ends=True)
    agent.set_hypothesis(RewardMachine(TASK.truth.initial, [*TASK.truth.edges, changed]), ())
    assert compute_relative_value(agent.get_policy()) == 0


def test_a_new_agent_recovers_the_policy_from_the_dataset():
    agent, dataset = train_agent()
    resumed = QrmAgent(dataset, 0.99, 1)
    resumed.set_hypothesis(TASK.truth, ())
    assert np.array_equal(resumed.get_policy().choices, agent.get_policy().choices)


def test_on_check_does_not_change_the_run():
    unchecked, checked = (
        larl.train("traffic-2", method="paper", steps=3_000, on_check=on_check)
        for on_check in (None, lambda step, policy: None)
    )
    assert unchecked.traces == checked.traces


@pytest.mark.parametrize(
    "name", ["three-bs", "phantom-penalty", "costly-steps", "hole", "a-pays-once", "gamble"]
)
def test_the_paper_method_finds_the_optimal_policy(name):
    trap = TRAPS[name]
    run = larl.train(trap.make_env(), method="paper", gamma=GAMMA, steps=6_000)
    assert trap.compute_value(run.policy) == pytest.approx(trap.optimum)


@pytest.mark.parametrize(("budget", "advice_count"), [(0, 1), (3, 2)])
def test_only_the_closed_loop_replaces_refuted_advice(budget, advice_count):
    run = larl.train("traffic-2", method="paper", llm_budget=budget, steps=15_000)
    assert [record.refuted_by is not None for record in run.advice] == [True, False][:advice_count]
    assert ExactEvaluator(find_task("traffic-2"), 0.99).share(run.policy) > 0.95


def test_without_steps_training_stops_at_convergence():
    run = larl.train("office-egc", method="paper", advice="right")
    assert run.stopped == "settled"
    assert ExactEvaluator(find_task("office-egc"), 0.99).share(run.policy) > 0.95


def test_a_run_without_a_reward_does_not_converge():
    run = larl.train("errand-30-8-20-0", method="paper", advice=(), max_steps=60_000)
    assert (run.stopped, max(run.returns)) == ("cap", 0)


@pytest.mark.parametrize("option", [{"epsilon": 2}, {"learning_rate": "fast"}])
def test_an_invalid_option_is_named(option):
    with pytest.raises(LarlError, match=next(iter(option))):
        QrmAgent(TransitionDataset(Discrete(2), Discrete(2), tabular=True), 0.9, 0, **option)
