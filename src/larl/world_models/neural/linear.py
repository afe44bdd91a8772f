"""The linear part of the dynamics, and its switches at the limits of the state space."""

import numpy as np

from larl.world_models.neural.config import DynamicsConfig
from larl.world_models.neural.dynamics import Contacts
from larl.world_models.neural.transitions import Floats, compute_scale


def fit_median_regression(inputs: Floats, targets: Floats, config: DynamicsConfig) -> Floats:
    """Least absolute deviations, by iteratively reweighted least squares. The bias is last."""
    mean, scale = inputs.mean(axis=0), compute_scale(inputs)
    design = np.column_stack([(inputs - mean) / scale, np.ones(len(inputs))])
    ridge = config.ridge * np.eye(design.shape[1])
    weights = np.zeros((design.shape[1], targets.shape[1]))
    for column, target in enumerate(targets.T):
        if not np.ptp(target):
            weights[-1, column] = target[0]
            continue
        roots = np.ones(len(design))
        for _ in range(config.regression_iterations):
            weighted = design * roots[:, None]
            weights[:, column] = np.linalg.solve(
                weighted.T @ weighted + ridge, (target * roots) @ weighted
            )
            errors = np.abs(target - design @ weights[:, column]) / target.std()
            roots = 1 / np.sqrt(np.maximum(errors, config.ridge))
    weights[:-1] /= scale[:, None]
    weights[-1] -= mean @ weights[:-1]
    return weights


def find_bounds(outputs: Floats, extrapolation: float) -> Floats:
    """An extreme that recurs is a limit of the environment. Any other may be exceeded."""
    bounds = np.array([outputs.min(axis=0), outputs.max(axis=0)])
    is_open = (outputs == bounds[:, None]).sum(axis=1) == 1
    margin = extrapolation * np.ptp(outputs, axis=0)
    return np.asarray(bounds + is_open * [-margin, margin])


def fit_contacts(
    inputs: Floats, next_states: Floats, bounds: Floats, config: DynamicsConfig
) -> Contacts:
    """The limits at which states most often stop when a linear prediction passes them."""
    size = next_states.shape[1]
    linear = fit_median_regression(inputs, next_states - inputs[:, :size], config)
    linear[:size] += np.eye(size)
    predicted = inputs @ linear[:-1] + linear[-1]
    scale = compute_scale(next_states)
    # The margin keeps a state that rests at a limit from counting as passing it.
    limits = bounds + config.contact_margin * np.array([-scale, scale])
    overshoots = np.hstack([-linear, linear])
    overshoots[-1] += np.concatenate([limits[0], -limits[1]])
    is_passed = inputs @ overshoots[:-1] + overshoots[-1] > 0
    counts = (is_passed & (np.tile(next_states, 2) == bounds.ravel())).sum(axis=0)
    counts[2 * counts < is_passed.sum(axis=0)] = 0
    contacts = [
        x for x in np.argsort(-counts, kind="stable")[: config.max_contacts]
        if counts[x] >= config.min_contact_steps
    ]  # fmt: skip
    clipped, residuals = np.clip(predicted, *bounds), (next_states - predicted) / scale
    partners = [_select_partner(clipped[rows], residuals[rows]) for rows in is_passed.T[contacts]]
    probes = np.hstack([overshoots[:, contacts], linear[:, partners]])
    arrays = probes[:-1], probes[-1], bounds[:, partners]
    return Contacts(*(np.array(array, np.float32, order="C") for array in arrays))


def _select_partner(features: Floats, residuals: Floats) -> int:
    """The feature whose regression explains most of the variance of `residuals`."""
    standardized = (features - features.mean(axis=0)) / compute_scale(features)
    return int(np.square(standardized.T @ residuals).sum(axis=1).argmax())
