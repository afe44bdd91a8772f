"""`HypothesisManager` without an agent, on explicit or random episodes."""

import json

import numpy as np
import pytest
from gymnasium import spaces
from support.noisy_machines import VARIANTS, NoisyMachine

from larl.automata import Dfa, Edge, RewardMachine, difference
from larl.data.dataset import TransitionDataset
from larl.events import EventLog
from larl.inference import Learner
from larl.inference.hypothesis import HypothesisManager, KnownMachine, collect_findings

A_THEN_B = Dfa.milestones("a", "b")


class Harness:
    """A dataset and its manager. A step is (state, label, reward[, terminated])."""

    def __init__(self, advice=(), tabular=True, start=None):
        self.dataset = TransitionDataset(spaces.Discrete(1_000), spaces.Discrete(1), tabular)
        for state in range(1_000):
            self.dataset.observations.add_observation(state)
        self.advice, self.log = advice, EventLog(lambda: self.dataset.steps)
        self.manager = HypothesisManager(self.dataset, Learner(), self.log, True, start)

    def add_episode(self, *steps):
        alphabet = self.dataset.alphabet
        for state, names, reward, *terminated in steps:
            label = frozenset(names.split())
            if label not in alphabet:
                alphabet.append(label)
            symbol = alphabet.index(label)
            self.dataset.add_transition(state, 0, state, symbol, reward, any(terminated))
        self.dataset.finish_episode()

    def learn_episode(self, *steps):
        self.add_episode(*steps)
        self.targets, self.unchanged_count = self.manager.decompose_rewards()
        return self.manager.revise_hypothesis(self.advice, ())

    def predict_rewards(self, word):
        return self.machine.rewards([{name} - {"-"} for name in word.split()])

    @property
    def machine(self):
        return self.manager.machine

    @property
    def finding_kinds(self):
        return [finding["kind"] for finding in self.manager.findings]


def learn_random_episodes(harness, get_reward, count, seed, length=8, names=("", "a", "b", "c")):
    """In `get_reward(has_a, name, rng)`, `has_a` says whether a occurred since the last b."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        steps, has_a = [], 0
        for name in rng.choice(names, length).tolist():
            steps.append((0, name, float(get_reward(has_a, name, rng))))
            has_a = {"a": 1, "b": 0}.get(name, has_a)
        harness.learn_episode(*steps)


def test_machine_has_no_edges_before_any_reward():
    harness = Harness([A_THEN_B])
    assert not harness.learn_episode((0, "a", 0), (1, "b", 0))
    assert not harness.machine.edges


def test_advice_with_fitted_outputs_is_the_first_hypothesis():
    harness = Harness([Dfa.milestones("a & !x", "b")])
    assert harness.learn_episode((0, "a", 0), (1, "b", 7, True))
    assert difference(harness.machine, RewardMachine.from_dfa(harness.advice[0], 7)) is None
    harness.learn_episode((1, "b", 0))
    harness.learn_episode((0, "a", 0), (2, "", 0), (1, "b", 7, True))
    assert [event.kind for event in harness.log.events] == ["hypothesis"]


def test_advice_machine_includes_step_costs_and_a_terminal_penalty():
    harness = Harness([Dfa.milestones("a", "b", "c")])
    harness.learn_episode((0, "", -1), (1, "p", -5, True))
    harness.learn_episode((2, "a", -1), (3, "b", -1), (4, "c", 10, True))
    assert len(harness.machine) == 3
    assert harness.predict_rewards("a - b p c") == [-1, -1, -1, -5, 0]


def test_hypothesis_event_names_the_counterexample():
    harness = Harness()
    harness.learn_episode((1, "b", 0))
    harness.learn_episode((0, "a", 0), (1, "b", 1))
    assert harness.log.events[-1].data["refuted_by"] == {"episode": 1, "step": 1}
    assert harness.manager.minimal


def test_equivalent_machine_with_permuted_states_is_kept():
    start = RewardMachine("z", [Edge("z", "a", "y"), Edge("y", "b", None, 1.0, True)])
    harness = Harness([A_THEN_B], start=start)
    harness.add_episode((1, "b", 0))
    assert not harness.learn_episode((0, "a", 0), (1, "b", 1, True))
    assert harness.machine is start


def test_constant_step_cost_stays_in_the_machine_until_a_reward_is_markovian():
    harness = Harness()
    harness.learn_episode((0, "", -1), (1, "a", -1), (2, "b", 9, True))
    harness.learn_episode((2, "b", -1))
    assert harness.predict_rewards("- a b") == [-1, -1, 9]
    assert (harness.unchanged_count, harness.finding_kinds) == (1, [])
    harness.learn_episode((5, "", -100))
    assert harness.predict_rewards("- a b") == [0, 0, 10]
    assert (harness.unchanged_count, harness.finding_kinds) == (0, ["world"])


def test_transition_with_two_rewards_refutes_the_markovian_model():
    harness = Harness()
    harness.learn_episode((0, "", 0), (1, "a", 0), (2, "", 1))
    assert (harness.predict_rewards("a -"), harness.finding_kinds) == ([0, 0], ["world"])
    harness.learn_episode((0, "", 0), (2, "", 0))
    assert (harness.predict_rewards("- a -"), harness.finding_kinds) == ([0, 0, 1], [])


def test_transition_with_an_unknown_offset_has_no_target():
    harness = Harness()
    harness.learn_episode((0, "", -1), (1, "", -2), (2, "b", -3), (4, "a", -1), (2, "b", -2))
    harness.learn_episode((3, "b", -7))
    assert np.isnan(harness.targets.rewards[-1])
    assert harness.predict_rewards("- - b a b")[-1] - harness.predict_rewards("b")[-1] == 1


def test_dense_shaping_on_continuous_states_is_markovian():
    harness, rng = Harness([A_THEN_B], tabular=False), np.random.default_rng(0)
    for _ in range(20):
        names = ["", "", "b", "", "a", *[""] * rng.integers(1, 9)]
        steps = [(0, name, -rng.exponential(0.003) - 0.004 * bool(name)) for name in names]
        harness.learn_episode(*steps, (0, "b", 1 + rng.normal(0, 0.01), True))
        assert np.count_nonzero(harness.targets.rewards > 0) == len(harness.targets)
    assert harness.predict_rewards("- b a - b") == pytest.approx([0, 0, 0, 0, 1], rel=0.02)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "get_reward",
    [
        lambda has_a, name, rng: name == "b" and rng.random() < 0.5,
        lambda has_a, name, rng: rng.standard_t(3),
        lambda has_a, name, rng: rng.choice([-1, 1]),
    ],
    ids=["bernoulli", "heavy-tails", "rademacher"],
)
def test_pure_noise_adds_no_state(get_reward, seed):
    harness = Harness()
    learn_random_episodes(harness, get_reward, 100, seed, length=3)
    assert (len(harness.machine), harness.finding_kinds) == (1, ["noise"])


@pytest.mark.parametrize(
    ("get_reward", "means"),
    [
        (lambda has_a, rng: rng.random() < (0.8 if has_a else 0.3), [0.3, 0, 0.8]),
        (lambda has_a, rng: rng.normal(1 + has_a, 0.7), [1, 0, 2]),
    ],
    ids=["bernoulli", "gaussian"],
)
def test_difference_in_means_adds_a_state(get_reward, means):
    harness = Harness()
    learn_random_episodes(
        harness, lambda has_a, name, rng: name == "b" and get_reward(has_a, rng), 400, 0
    )
    assert len(harness.machine) == 2
    assert harness.predict_rewards("b a b") == pytest.approx(means, abs=0.12)


def test_converged_mean_rarely_changes_the_machine():
    harness = Harness()
    learn_random_episodes(harness, lambda has_a, name, rng: rng.normal(1, 0.1), 2_000, 0, 1, ["a"])
    assert len([event for event in harness.log.events if event.step > 200]) <= 2


def test_noisy_first_step_has_no_positive_target():
    harness = Harness([A_THEN_B])
    harness.learn_episode((0, "b", 0.0312345678))
    assert not (harness.targets.rewards > 0).any()


@pytest.mark.parametrize("scale", [1, 1 / 3, np.pi * 1e-3, np.float32(0.1)])
def test_counter_with_many_distinct_rewards_is_learned_exactly(scale):
    harness, rng = Harness(), np.random.default_rng(0)
    for count in rng.integers(6, size=80).tolist():
        harness.learn_episode(*[(0, "a", 0)] * count, (1, "b", count**2 % 7 * scale, True))
    predicted = [harness.predict_rewards("a " * count + "b")[-1] for count in range(6)]
    assert predicted == [reward * scale for reward in (0, 1, 4, 2, 2, 4)]
    assert not harness.finding_kinds


@pytest.mark.parametrize("max_steps", [100, 640, 2_560, 777])
@pytest.mark.parametrize("seed", range(3))
def test_time_scaled_reward_on_new_layouts_gives_the_smallest_machine(max_steps, seed):
    harness, rng, state_count = Harness(), np.random.default_rng(seed), 0
    for episode in range(10):
        word = ["key", "door", "goal"] if episode % 2 else rng.choice(["key", "door"], 3).tolist()
        names = [*[*[""] * rng.integers(2, 25), name] for name in word]
        rewards = [0.0] * len(names)
        if episode % 2:
            rewards[-1] = 1 - 0.9 * len(names) / max_steps
        states = range(state_count, state_count := state_count + len(names))
        harness.learn_episode(*zip(states, names, rewards, map(bool, rewards), strict=True))
    assert (len(harness.machine), harness.finding_kinds) == (1, ["timed"])
    mean = harness.dataset.reward.array.sum() / 5
    assert harness.predict_rewards("key door goal") == pytest.approx([0, 0, mean], rel=0.05)


@pytest.mark.parametrize("is_cyclic", [False, True])
@pytest.mark.parametrize("variant", VARIANTS)
def test_noise_on_every_step_gives_the_true_machine_and_means(variant, is_cyclic):
    truth, harness = NoisyMachine(3, variant, is_cyclic, 0.2, seed=7), Harness()
    while harness.dataset.steps < 6_000:
        trace = truth.sample_trace()
        steps = [
            (0, " ".join(label), reward)
            for label, reward in zip(trace.labels, trace.rewards, strict=True)
        ]
        harness.learn_episode(*steps[:-1], (*steps[-1], trace.terminated))
    assert len(harness.machine) == truth.state_count
    assert truth.compute_max_error(harness.machine, has_step_cost=False) < 0.08


def test_large_machine_that_is_still_growing_is_reported():
    harness = Harness()
    for count in range(12):
        harness.learn_episode(*[(0, "a", 0)] * count, (1, "b", count == 11))
    assert (len(harness.machine), harness.finding_kinds) == (12, ["unsettled"])
    for _ in range(30):
        harness.learn_episode((1, "b", 0))
    assert not harness.finding_kinds


def test_failed_search_keeps_the_previous_machine_and_is_reported():
    harness = Harness()
    harness.learn_episode((1, "b", 0), (0, "a", 0), (1, "b", 1))
    machine = harness.machine
    assert not harness.learn_episode((1, "b", 0), *[(0, "a", 0)] * 60, (0, "a", 5))
    assert (harness.machine, harness.finding_kinds) == (machine, ["unsettled"])


def test_repeated_search_failures_are_not_reported_as_noise():
    harness = Harness()
    harness.learn_episode(*[(0, "a", 0)] * 90, (0, "a", 5))
    for _ in range(60):
        harness.learn_episode(*[(0, "a", 0)] * 20)
        assert harness.finding_kinds == ["unsettled"]
    assert "noise" not in [event.kind for event in harness.log.events]


@pytest.mark.parametrize("seed", range(2))
def test_deterministic_machine_with_many_outputs_is_never_reported_as_noise(seed):
    harness, rng = Harness(), np.random.default_rng(seed)
    next_states, rewards = rng.integers(8, size=(8, 3)), rng.integers(20, size=(8, 3)) / 7
    for _ in range(40):
        state, steps = 0, []
        for symbol in rng.integers(3, size=12):
            steps.append((0, "abc"[symbol], rewards[state, symbol]))
            state = next_states[state, symbol]
        harness.learn_episode(*steps)
        assert "noise" not in harness.finding_kinds
    assert harness.predict_rewards(" ".join(step[1] for step in steps)) == [
        step[2] for step in steps
    ]
    assert len(harness.machine) <= 8


def test_terminal_transition_does_not_hide_a_non_markovian_termination():
    harness = Harness()
    harness.learn_episode((1, "b", 0), (2, "a", 0), (1, "b", 0, True))
    harness.learn_episode((3, "b", 0, True))
    machine = harness.machine
    assert [edge.source != machine.initial for edge in machine.edges if edge.ends] == [True]
    assert harness.finding_kinds == ["world"]


def test_collect_findings_shows_two_episodes_without_a_learner():
    harness = Harness()
    harness.add_episode((0, "a", 0), (1, "b", 1))
    assert collect_findings(harness.dataset) == []
    harness.add_episode((0, "a", 0), (1, "b", 0), (0, "a", 0))
    (finding,) = json.loads(json.dumps(collect_findings(harness.dataset)))
    assert (finding["kind"], finding["labels"]) == ("noise", [["b"]])
    assert [episode["rewards"] for episode in finding["episodes"]] == [[0, 1], [0, 0]]


def test_known_machine_gives_its_own_outputs_and_reports_a_mismatch():
    harness = Harness()
    known = KnownMachine(harness.dataset, RewardMachine.from_dfa(A_THEN_B))
    harness.add_episode((0, "a", -1), (1, "b", 0, True))
    harness.add_episode((1, "b", -1))
    targets, unchanged_count = known.decompose_rewards()
    assert (targets.rewards.tolist(), targets.ends.tolist()) == ([0, 1, 0], [0, 1, 0])
    assert (unchanged_count, known.findings) == (0, [])
    harness.add_episode((1, "b", 5))
    assert known.decompose_rewards()[1] == 2
    assert [finding["output"] for finding in known.findings] == ["reward"]
