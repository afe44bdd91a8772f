"""The parts of the neural world model, on synthetic transitions."""

import numpy as np
import pytest

pytestmark = pytest.mark.deep


def simulate_bouncing_ball(step_count, extra_features=0):
    """Position and velocity between two walls, followed by features of independent noise."""
    rng, state, rows = np.random.default_rng(0), np.zeros(2), []
    for force in rng.uniform(-1, 1, step_count):
        velocity = 0.9 * state[1] + 0.1 * force
        position = state[0] + velocity
        state = np.array([np.clip(position, -1, 1), -velocity if abs(position) > 1 else velocity])
        rows.append([force, *state, *rng.uniform(-1, 1, extra_features)])
    rows = np.array(rows, np.float32)
    return rows[:-1, 1:], rows[1:, :1], rows[1:, 1:]


def fit_model(states, actions, next_states, label_columns):
    from larl.world_models.neural.config import NeuralModelConfig
    from larl.world_models.neural.learner import ModelLearner
    from larl.world_models.neural.transitions import Transitions

    masks = sum((2 << index) * column for index, column in enumerate(label_columns.values()))
    count = len(states)
    flags = np.arange(count) == 0, np.zeros(count, bool)
    data = Transitions(states, actions, next_states, masks, np.zeros(count), *flags)
    learner = ModelLearner(False, np.random.default_rng(0), NeuralModelConfig())
    return learner.fit_model(data, list(label_columns)), data


def test_a_bounce_is_predicted_from_the_limits_of_the_state():
    states, actions, next_states = simulate_bouncing_ball(800)
    model, _ = fit_model(states, actions, next_states, {"right": next_states[:, 0] > 0.5})
    starts = np.array([[0.95, 0.2], [-0.95, -0.2], [0.5, 0.2]], np.float32)
    predicted = model.dynamics.predict_paths(starts, np.zeros((1, 3, 1), np.float32))[0, :, :2]
    np.testing.assert_allclose(predicted, [[1, -0.18], [-1, 0.18], [0.68, 0.18]], atol=0.01)


def test_sparse_regions_and_their_timing_are_recovered():
    from larl.world_models.neural.validation import measure_errors

    states, actions, next_states = simulate_bouncing_ball(1_500, extra_features=10)
    is_inside = np.hypot(states[:, 0] - 0.2, 3 * states[:, 1]) < 0.5
    was_inside = np.append(is_inside[0], is_inside[:-1])
    model, data = fit_model(states, actions, next_states, {"entered": is_inside & ~was_inside})
    regions = model.regions
    assert sorted(regions.features.ravel()) == [0, 1]
    assert (regions.delays.tolist(), regions.on_entry.tolist()) == ([1], [1])
    errors = measure_errors(model, data, 0)
    assert errors.label_errors < 0.05 * errors.label_count


def test_features_of_pure_noise_do_not_count_in_distances():
    states, actions, next_states = simulate_bouncing_ball(800, extra_features=10)
    model, _ = fit_model(states, actions, next_states, {"right": next_states[:, 0] > 0.5})
    relative_scale = model.statistics.scale / states.std(axis=0)
    assert relative_scale[:2].max() < 1.2 and relative_scale[2:].min() > 3
    assert len(model.statistics.nodes)


def test_median_regression_ignores_outliers():
    from larl.world_models.neural.config import DynamicsConfig
    from larl.world_models.neural.linear import fit_median_regression

    inputs = np.random.default_rng(0).normal(1_000, 10, (500, 2))
    targets = inputs @ [[2.0], [-1.0]] + 3
    targets[::10] += 100
    weights = fit_median_regression(inputs, targets, DynamicsConfig())
    np.testing.assert_allclose(weights[:2, 0], [2, -1], atol=1e-3)


def test_closing_a_hyperbola_removes_its_second_sheet():
    from larl.world_models.neural import region_fitting as fitting

    # The logit 4 - 4 x^2 - 22 y + y^2 is positive at the origin, and again beyond y = 22.
    weights = np.array([4.0, 0, -22, -4, 0, 1])
    region = fitting.Region(fitting.TIMINGS[0], (0, 1), np.zeros(2), np.ones(2), weights)
    matrix = fitting.build_matrices(fitting.close_region(region, 0.2).weights, 3)
    assert [u @ matrix @ u > 0 for u in np.array([[1, 0, 0], [1, 0, 30]])] == [True, False]
