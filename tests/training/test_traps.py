"""Each trap, trained with the defaults, must end in a policy whose exact value is the optimum."""

from functools import cache

import numpy as np
import pytest
from support.traps import GAMMA, TRAPS

import larl
from larl.worlds.catalog import find_task

SEEDS = (0, 1, 2)


@cache
def train_trap(name, seed=0):
    trap = TRAPS[name]
    return larl.train(trap.make_env(), advice=trap.advice, steps=trap.steps, gamma=GAMMA, seed=seed)


def parse_word(text):
    return [set() if name == "-" else {name} for name in text.split()]


@pytest.mark.parametrize("name", TRAPS)
def test_the_policy_is_optimal(name):
    trap = TRAPS[name]
    values = [trap.compute_value(train_trap(name, seed).policy) for seed in SEEDS]
    assert values == pytest.approx([trap.optimum] * len(SEEDS), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("name", "optimum"),
    [
        ("three-bs", 7.29),
        ("phantom-penalty", 9),
        ("distant-jackpot", 81),
        ("costly-steps", -1),
        ("a-pays-once", 5.5),
        ("a-always-pays", 10),
        ("corridor", 0.9**149),
        ("vanishing-coin", 2.8),
        ("gamble", 0.9),
    ],
)
def test_the_optima_are_the_analytic_ones(name, optimum):
    assert TRAPS[name].optimum == pytest.approx(optimum, rel=1e-9, abs=0)


class ConstantPolicy:
    def __init__(self, action):
        self.action = action

    def reset(self):
        pass

    def act(self, observation):
        return self.action

    def observe(self, labels):
        pass


@pytest.mark.parametrize(
    ("name", "action", "value"), [("three-bs", 1, 1), ("gamble", 1, 0.5), ("a-pays-once", 0, 1)]
)
def test_a_trapped_policy_gets_its_lower_value(name, action, value):
    assert TRAPS[name].compute_value(ConstantPolicy(action)) == pytest.approx(value)


def test_advice_that_forbids_the_best_route_is_refuted():
    (record,) = train_trap("three-bs-advised-never").advice
    assert {"b"} in record.refuted_by.labels


def test_a_time_limit_is_not_learned_as_a_counter():
    assert len(train_trap("tick").machine) == 1


def test_an_unlabelled_hole_is_markovian():
    run = train_trap("hole")
    assert len(run.machine) == 1
    assert [(f["kind"], f["output"]) for f in run.findings] == [("world", "ending")]


def test_a_termination_that_needs_the_key_belongs_to_the_machine():
    machine = train_trap("door-ends-after-key").machine
    with_key, *_ = machine.step(machine.initial, {"key"})
    assert not machine.step(machine.initial, {"door"})[2]
    assert machine.step(with_key, {"door"})[2]


def test_a_bernoulli_reward_gives_one_state_with_its_mean():
    machine = train_trap("gamble").machine
    assert len(machine) == 1
    assert machine.rewards(parse_word("a")) == pytest.approx([0.9], abs=0.05)


@pytest.mark.parametrize(
    ("name", "rewarded", "unrewarded"),
    [("b-right-after-a", "a b", "a - b"), ("a-twice-in-a-row", "a a", "a - a")],
)
def test_empty_and_repeated_labels_can_matter(name, rewarded, unrewarded):
    run = train_trap(name)
    assert run.machine.rewards(parse_word(rewarded))[-1] == 1
    assert not any(run.machine.rewards(parse_word(unrewarded)))
    assert not run.findings


def test_terminated_wins_over_truncated():
    machine = train_trap("ends-as-time-runs-out").machine
    assert machine.step(machine.initial, {"goal"})[1:] == (1, True)


def test_the_policy_acts_on_an_unseen_state_and_label():
    policy = train_trap("several-starts").policy
    policy.reset()
    policy.observe({"never_seen"})
    assert policy.act(99) == policy.act(98) == np.bincount(policy.choices[0, :-1]).argmax()
    policy.observe(set())
    assert policy.act(4) == 0


def test_mail_coffee_and_then_a_plant_is_unrewarded():
    task = find_task("office-coffee-mail")
    machine = larl.train(task, advice="right", steps=3_000).machine
    assert machine.rewards(parse_word("mail coffee office")) == [0, 0, 1]
    assert machine.rewards(parse_word("mail coffee plant office")) == [0, 0, 0, 0]
