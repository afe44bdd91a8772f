import random

import pytest
from gymnasium.spaces import Discrete

from larl.automata import EMPTY, ZERO_MACHINE, Edge, RewardMachine
from larl.data.dataset import TransitionDataset
from larl.world_models import Outcome, run_value_iteration, tabulate_model
from larl.world_models.tabular import TabularModelConfig, TabularWorldModel, select_context_flags

A_THEN_B = RewardMachine("u", [Edge("u", "a", "v"), Edge("v", "b", None, 10, True)])


def fit_model(episodes, machine=ZERO_MACHINE):
    """An episode is its start, then (action, observation, names, reward, terminated) per step."""
    dataset = TransitionDataset(Discrete(100), Discrete(2), tabular=True)
    for start, *steps in episodes:
        state = dataset.observations.add_observation(start)
        for action, observation, names, reward, terminated in steps:
            if (label := frozenset(names)) not in dataset.alphabet:
                dataset.alphabet.append(label)
            previous, state = state, dataset.observations.add_observation(observation)
            symbol = dataset.alphabet.index(label)
            dataset.add_transition(previous, action, state, symbol, reward, terminated)
        dataset.finish_episode()
    model = TabularWorldModel(dataset, TabularModelConfig())
    model.fit_dataset(dataset, machine)
    return model


def make_walk(start, *steps):
    return [start, *((action, cell, "", 0.0, False) for action, cell in steps)]


def predict_states(model, observation, action, history=()):
    outcomes = model.predict_outcomes(model.encode_state(observation, history), action)
    return {outcome.next_state: outcome.probability for outcome in outcomes}


def test_values_match_an_analytic_case_for_the_fitted_machine_and_for_another():
    episode = [7, (1, 7, "b", 0.0, False), (0, 7, "a", 0.0, False), (1, 7, "b", 10.0, True)]
    table = fit_model([episode], A_THEN_B).to_table()
    solution = run_value_iteration(table, A_THEN_B, gamma=0.9)
    assert solution.values[:, 0] == pytest.approx([9, 10])
    assert solution.actions[:, 0].tolist() == [0, 1]

    b_then_a = RewardMachine("u", [Edge("u", "b", "v"), Edge("v", "a", None, 1, True)])
    solution = run_value_iteration(table, b_then_a, gamma=0.9)
    assert solution.values[:, 0] == pytest.approx([0.9, 1])
    assert solution.actions[:, 0].tolist() == [1, 0]


def test_the_planner_takes_any_world_model():
    class Corridor:
        def predict_outcomes(self, state, action):
            cell = min(max(state + action, -1), 2)
            label = {-1: frozenset("a"), 2: frozenset("b")}.get(cell, EMPTY)
            return [Outcome(1.0, cell, label, 0.0, 0.0)]

    table, states = tabulate_model(Corridor(), [0], [-1, 1])
    assert sorted(states) == [-1, 0, 1, 2]
    assert run_value_iteration(table, A_THEN_B, 0.9).values[0, 0] == pytest.approx(10 * 0.9**3)


def test_a_termination_that_the_machine_explains_is_not_markovian():
    episode = [7, (0, 7, "a", 0.0, False), (1, 7, "b", 0.0, True)]
    machine = RewardMachine("u", [Edge("u", "b", None, 0, True)])
    assert fit_model([episode], machine).predict_outcomes(0, 1)[0].termination_probability == 0
    assert fit_model([episode]).predict_outcomes(0, 1)[0].termination_probability == 1


def test_a_displacement_predicts_an_untried_pair_until_a_wall_contradicts_it():
    walk = make_walk(10, (0, 11), (0, 12), (0, 13), (0, 14), (1, 13), (1, 12))
    model = fit_model([walk])
    assert predict_states(model, 12, 1) == {model.encode_state(11, ()): 1}
    model = fit_model([[*walk, (1, 12, "", 0.0, False)]])
    assert predict_states(model, 12, 1) == {model.encode_state(12, ()): 1}


def test_inverse_actions_are_found_when_observations_are_numbered_at_random():
    cells = [40, 7, 93, 22, 61]
    steps = [*((0, cell) for cell in cells[1:]), *((1, cell) for cell in cells[-2::-1])]
    estimates = fit_model([make_walk(cells[0], *steps)]).effects.estimates
    assert (estimates.displacements, estimates.inverses) == ({}, {0: 1, 1: 0})


@pytest.mark.parametrize("key_matters", [True, False])
def test_a_pair_is_split_by_a_past_event_only_if_its_outcome_depends_on_it(key_matters):
    rng, episodes = random.Random(0), []
    for index in range(60):
        has_key = index % 2
        opens = has_key if key_matters else rng.random() < 0.5
        episodes.append([0, *[(0, 0, ["key"], 0.0, False)] * has_key, (1, opens, "", 0.0, False)])
    model = fit_model(episodes)
    select_context_flags(model)
    assert [set(flag.names) for flag in model.product.flags] == ([{"key"}] if key_matters else [])
    assert len(predict_states(model, 0, 1, [frozenset(["key"])])) == (1 if key_matters else 2)


def test_one_high_reward_sample_is_not_taken_for_a_rewarding_loop():
    rng = random.Random(0)
    cells = rng.choices(range(9), k=900)
    model = fit_model([[0, *((cell % 2, cell, "", rng.gauss(0, 0.1), False) for cell in cells)]])
    assert run_value_iteration(model.to_table(), ZERO_MACHINE, gamma=0.99).values.max() < 1
