"""The network's training targets, weight transfer and policy selection."""

import numpy as np
import pytest
from gymnasium import spaces

from larl import Dfa, Edge, RewardMachine
from larl.automata import MachineTable
from larl.data.dataset import TransitionDataset

pytestmark = pytest.mark.deep

GAMMA = 0.9
EMPTY, A, B = ALPHABET = [frozenset(), frozenset("a"), frozenset("b")]
A_THEN_B = RewardMachine.from_dfa(Dfa.milestones("a", "b"))
B_THEN_A = RewardMachine.from_dfa(Dfa.milestones("b", "a"))


def run_value_iteration(next_states, next_machine_states, reward, discount):
    """Q-values by machine state, state and action. Column c is action c % 3 in state c // 3."""
    q = np.zeros(reward.shape)
    for _ in range(400):
        values = q.reshape(len(q), -1, 3).max(axis=2)
        q = reward + discount * values[next_machine_states, next_states]
    return q.reshape(len(q), -1, 3)


@pytest.mark.parametrize("seed", range(20))
def test_shaping_keeps_every_advantage_in_a_random_mdp(deep, seed):
    rng = np.random.default_rng(seed)
    shape = (4, len(ALPHABET))
    table = MachineTable(
        rng.integers(4, size=shape, dtype=np.int32),
        rng.choice([0.0, 0.0, 3.0, -1.0], size=shape),
        np.zeros(shape, bool),
    )
    table.ends[-1, 1], table.next[-1, 1] = True, 3
    config = deep.DeepConfig().goals
    goals = deep.GoalSet(RewardMachine.from_table(table, ALPHABET), ALPHABET, 0.97, config)
    next_states, symbol = rng.integers(5, size=15), rng.integers(3, size=15)
    cost, terminal = -rng.random(15), rng.random(15) < 0.2
    machine_states = np.arange(goals.state_count)[:, None].repeat(15, axis=1)
    batch = deep.TransitionBatch(symbol, None, None, cost, terminal)
    targets = goals.compute_task_targets(machine_states, batch, config.goal_value, warmup_weight=0)
    successors, reward, ends = (array[:, symbol] for array in goals.table)
    unshaped = run_value_iteration(
        next_states, successors, reward + cost, 0.97 * ~(ends | terminal)
    )
    expected = unshaped - goals.potential[:, None, None]
    assert run_value_iteration(next_states, *targets) == pytest.approx(expected, abs=0.01)


def build_trainer(deep, episodes, continuous=False, **options):
    """Step t starts at observation t. Episodes are lists of (symbol, reward, terminated)."""
    action_space = spaces.Box(0, 1, (1,)) if continuous else spaces.Discrete(2)
    dataset = TransitionDataset(spaces.Box(0, 9, (1,)), action_space, tabular=False)
    if continuous:
        dataset.action_vectors.add_observation([0.5])
    dataset.alphabet += [A, B]
    for episode in episodes:
        for step in episode:
            state, next_state = (
                dataset.observations.add_observation([dataset.steps + offset]) for offset in (0, 1)
            )
            dataset.add_transition(state, 0, next_state, *step)
        dataset.finish_episode()
    trainer = deep.Trainer(dataset, GAMMA, 0, options, deep.DeepConfig())
    trainer.replay.update_scales()
    return trainer


def sample_targets(trainer):
    """By step and machine state: the next machine state, the unshaped reward, the discount."""
    replay, goals = trainer.replay, trainer.goals
    replay.warmup_weight, replay.q_target = 0, None
    batch = replay.sample(600)
    steps = np.unique(batch.observations[:, 0], return_inverse=True)[1]
    states, next_states = (
        x[:, 1:].argmax(1) for x in (batch.observations, batch.next_observations)
    )
    targets = {}
    for row in np.flatnonzero(states < goals.state_count):
        state, next_state = int(states[row]), int(next_states[row])
        discount = float(batch.discounts[row])
        shaping = discount * goals.potential[next_state] - goals.potential[state]
        reward = float(batch.rewards[row]) * replay.reward_scale / goals.config.goal_value - shaping
        targets[int(steps[row]), state] = (next_state, round(reward, 4), round(discount, 4))
    return targets


def test_each_step_is_replayed_for_each_state_and_relabeled_by_a_new_hypothesis(deep):
    trainer = build_trainer(deep, [[(1, 0, False), (2, 0, False)]])
    trainer.set_machine(B_THEN_A)
    assert sample_targets(trainer) == {
        (0, 0): (0, 0, GAMMA),
        (0, 1): (1, 1, 0),
        (1, 0): (1, 0, GAMMA),  # truncated, so the target bootstraps
        (1, 1): (1, 0, GAMMA),
    }
    trainer.set_machine(RewardMachine.from_dfa(Dfa.milestones("b", "b"), reward=2))
    assert sample_targets(trainer)[0, 1] == (1, 0, GAMMA)
    assert sample_targets(trainer)[1, 1] == (1, 2, 0)


def test_only_markovian_rewards_and_terminations_apply_in_every_machine_state(deep):
    trainer = build_trainer(deep, [[(1, -0.1, False), (2, 0.9, True)], [(0, -5, True)]])
    trainer.set_machine(A_THEN_B)
    targets = sample_targets(trainer)
    assert targets[1, 1] == (1, 0.9, 0)
    assert targets[1, 0] == (0, -0.1, GAMMA)
    assert (targets[2, 0], targets[2, 1]) == ((0, -5, 0), (1, -5, 0))


def test_a_new_hypothesis_is_initialized_from_the_weights_of_similar_goals(deep):
    trainer = build_trainer(deep, [[(1, 0, False), (2, 0, False)]])

    def compute_q_values():
        count, scaler = trainer.goals.goal_count, trainer.replay.scaler
        inputs = scaler.encode_inputs(np.ones((count, 1), "f"), np.arange(count), count)
        return trainer.online_network(inputs).numpy()

    _, *skills = compute_q_values()
    trainer.set_machine(A_THEN_B)
    assert compute_q_values() == pytest.approx(np.array([skills[1], skills[2], *skills]), abs=1e-6)
    trainer.online_network.weights["q_net.q_net.0.weight"][:, 1:3] += 1  # both machine states
    expected = compute_q_values()
    rescaled = RewardMachine("x", [Edge("x", "a", "y"), Edge("y", "b", None, 7, ends=True)])
    trainer.set_machine(rescaled)
    assert compute_q_values() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("interval", "gradient_steps", "expected"),
    [(1, 1, [1, 2, 3, 4, 5, 6]), (3, 1, [3, 6]), (5, 2, [3, 5])],
)
def test_sac_updates_its_target_every_interval_of_gradient_steps(
    deep, interval, gradient_steps, expected
):
    options = {"target_update_interval": interval, "gradient_steps": gradient_steps}
    episodes = [[(1, 0, False), (2, 0, False)]]
    trainer = build_trainer(deep, episodes, True, learning_starts=0, train_freq=1, **options)
    target = next(trainer.model.critic_target.parameters())
    updated = []
    for call in range(1, 7):
        previous = target.clone()
        trainer.update_networks(has_best_policy=False)
        if not target.equal(previous):
            updated.append(call)
    assert updated == expected


def test_replay_samples_only_the_latest_buffer_size_steps(deep):
    trainer = build_trainer(deep, [[(step % 3, 0, False) for step in range(9)]], buffer_size=2)
    assert len(trainer.replay.sample(600).observations[:, 0].unique()) == 2


@pytest.mark.parametrize("is_resumed", [False, True])
def test_replay_never_samples_a_reset_step(deep, is_resumed):
    trainer = build_trainer(deep, [[(1, 0, False)]])
    dataset, replay = trainer.dataset, trainer.replay
    dataset.add_reset_step(0, 1, 0, 2, {})
    assert not replay.record_step(0)
    dataset.add_transition(0, 0, 1, 1, 0.0, False)
    assert replay.record_step(0)
    dataset.finish_episode()
    if is_resumed:
        replay = deep.Trainer(dataset, GAMMA, 0, {}, deep.DeepConfig()).replay
    assert replay.size() == 2
    assert replay.sample(600).actions.unique().tolist() == [0]


def test_a_worse_or_failing_candidate_never_replaces_the_best_policy(deep):
    config = deep.DeepConfig().selection
    selector = deep.PolicySelector(GAMMA, config)

    def evaluate_candidate(name, length, step, fails_last=False):
        selector.candidate = name
        count = config.replacement_episode_count if selector.best_policy else config.episode_count
        for episode in range(count):
            succeeded = not fails_last or episode < count - 1
            selector.record_episode([0] * length + [succeeded], succeeded, step)
        return selector.best_policy

    assert evaluate_candidate("unreliable", 5, 100, fails_last=True) is None
    assert evaluate_candidate("first", 5, 200) == "first"
    assert evaluate_candidate("slow", 9, 300) == "first"
    assert evaluate_candidate("fast", 3, 400) == "fast"
    assert evaluate_candidate("equally fast", 3, 500) == "equally fast"
    assert evaluate_candidate("unreliable", 1, 99_000, fails_last=True) == "equally fast"
    assert [selector.has_plateaued(step) for step in (799, 800)] == [False, True]
