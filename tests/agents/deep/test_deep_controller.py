"""The controller's contract, in a scripted episode that does not depend on its actions."""

import numpy as np
import pytest
from gymnasium import spaces

from larl import Dfa
from larl.data.dataset import TransitionDataset
from larl.exploration import EpisodeTracker

pytestmark = pytest.mark.deep

EMPTY, A, B = ALPHABET = [frozenset(), frozenset("a"), frozenset("b")]
TIMEOUT = 20


@pytest.fixture
def episode():
    dataset = TransitionDataset(spaces.Box(0, 1, (1,)), spaces.Discrete(2), tabular=False)
    dataset.alphabet += [A, B]
    return EpisodeTracker(dataset)


@pytest.fixture
def controller(deep, episode):
    config = deep.DeepConfig()
    trainer = deep.Trainer(episode.dataset, 0.9, 0, {}, config)
    controller = deep.SkillController(trainer, episode, np.random.default_rng(0), config.controller)
    controller.begin_episode(np.zeros(1, np.float32))
    assert controller.subgoal_timeout == TIMEOUT
    return controller


def run_script(actions, episode, labels):
    """Respond with `labels`, then with empty ones. Returns the result and the step count."""
    for label in [*labels, *[EMPTY] * 100]:
        try:
            next(actions)
        except StopIteration as stop:
            return stop.value, len(episode.labels)
        episode.add_step(0, ALPHABET.index(label), 0.0)
    pytest.fail("the generator did not return")


@pytest.mark.parametrize(
    ("targets", "labels", "expected"),
    [
        ([A], [B, EMPTY, A], (True, 3)),
        ([A, B], [EMPTY, B], (True, 2)),
        ([A], [B], (False, TIMEOUT)),
        ([frozenset("c")], [], (False, 0)),
    ],
)
def test_reach_labels_returns_at_a_target_or_the_timeout(
    controller, episode, targets, labels, expected
):
    assert run_script(controller.reach_labels(targets), episode, labels) == expected


@pytest.mark.parametrize(
    ("state", "labels", "expected"),
    [
        (0, [B, A, EMPTY, B], (True, 4)),
        (1, [B], (True, 1)),
        (0, [EMPTY, A], (False, 2 + 2 * TIMEOUT)),
    ],
)
def test_follow_dfa_returns_at_acceptance_or_the_timeout_of_one_state(
    controller, episode, state, labels, expected
):
    actions = controller.follow_dfa(Dfa.milestones("a", "b"), state)
    assert run_script(actions, episode, labels) == expected


def test_a_dfa_that_needs_an_unobserved_label_cannot_be_followed(controller):
    assert controller.can_follow_dfa(Dfa.milestones("b", "a", "b"))
    assert not controller.can_follow_dfa(Dfa.milestones("a", "c"))
