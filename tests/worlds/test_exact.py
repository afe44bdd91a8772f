import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from larl import Dfa, Edge, LarlError, RewardMachine
from larl.agents.policy import TabularPolicy
from larl.data.observations import StateIndex
from larl.training.evaluation import evaluate
from larl.worlds import find_task, grid_task, parse_grid
from larl.worlds.exact import ExactEvaluator
from larl.worlds.solved import compute_share, find_solved_step, find_threshold_step

GAMMA = 0.9
TRUTH = RewardMachine(
    "start",
    [
        Edge("start", "a", "armed", 0.5),
        Edge("start", "b", None, -1, ends=True),
        Edge("armed", "b", "start", 3),
        Edge("armed", "true", "armed", -0.1),
    ],
)
TASK = grid_task("room", parse_grid("a.b\n.@.", {"a": "a", "b": "b"}), TRUTH, slip=0.2)
MEMORY = RewardMachine.from_dfa(Dfa.milestones("a", "b"), ends=False)


def make_policy(memory, choices):
    return TabularPolicy([memory], np.array(choices, np.int32), StateIndex(range(6)), range(4))


def solve_linear_system(choices):
    model = TASK.model()
    truth, memory = TRUTH.table(model.alphabet), MEMORY.table(model.alphabet).next
    shape = (len(TRUTH), len(MEMORY), model.states)
    transitions, rewards = np.zeros(shape + shape), np.zeros(shape)
    for source in np.ndindex(shape):
        machine_state, memory_state, state = source
        at = state, choices[memory_state][state]
        for target, probability, symbol in zip(
            model.targets[at], model.probabilities[at], model.symbols[at], strict=True
        ):
            rewards[source] += probability * truth.reward[machine_state, symbol]
            if not truth.ends[machine_state, symbol]:
                transitions[source][
                    truth.next[machine_state, symbol], memory[memory_state, symbol], target
                ] += probability
    system = np.eye(rewards.size) - GAMMA * transitions.reshape(rewards.size, -1)
    return np.linalg.solve(system, rewards.ravel())[model.starts[0]]


@settings(max_examples=40)
@given(st.lists(st.lists(st.integers(0, 3), min_size=7, max_size=7), min_size=3, max_size=3))
def test_any_policy_has_the_value_that_linear_algebra_gives(choices):
    evaluator = ExactEvaluator(TASK, GAMMA)
    value = evaluator.compute_value(make_policy(MEMORY, choices))
    assert value == pytest.approx(solve_linear_system(choices), abs=1e-4)
    assert value <= evaluator.optimum + 1e-4


def test_the_exact_value_matches_rollouts():
    policy = make_policy(TRUTH, [[3, 3, 3, 0, 3, 3, 0], [1, 1, 0, 1, 1, 1, 0]])
    evaluation = evaluate(policy, TASK, episodes=600, gamma=GAMMA, max_episode_steps=60)
    exact = ExactEvaluator(TASK, GAMMA).compute_value(policy)
    assert exact > 1
    assert evaluation.mean_discounted == pytest.approx(exact, abs=0.2)


def test_a_task_without_a_model_has_no_exact_value():
    with pytest.raises(LarlError, match="no exact model"):
        ExactEvaluator(find_task("FrozenLake-v1"), GAMMA)


@pytest.mark.parametrize(
    ("value", "optimum", "share"), [(0.5, 2, 0.25), (-11, -10, 0.9), (0, 0, 1), (-1, 0, 0)]
)
def test_a_worse_value_has_a_smaller_share_whatever_the_sign(value, optimum, share):
    assert compute_share(value, optimum) == pytest.approx(share)


def test_solved_means_staying_good_for_as_many_steps_again():
    curve = [(10, 0.96), (20, 0.5), (30, 0.95), (59, 1.0)]
    assert (find_threshold_step(curve), find_solved_step(curve)) == (30, None)
    assert find_solved_step([*curve, (60, 0.97)]) == 30
    assert find_solved_step([*curve, (60, 0.94)]) is find_solved_step([]) is None
