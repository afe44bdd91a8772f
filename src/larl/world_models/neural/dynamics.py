"""The dynamics ensemble's forward pass: a shared linear term plus each member's network."""

from typing import NamedTuple

import numpy as np
from numba import njit

from larl.world_models.neural.transitions import Floats


class Contacts(NamedTuple):
    """Walls, joint limits and saturations, whose discontinuities a network learns slowly.

    A contact is active if a linear prediction passes a limit. It then adds three inputs: 1, the
    overshoot, and the prediction of one partner feature, such as the velocity that a wall reverses.
    The outputs of `weight` and `bias` are all overshoots, followed by all partners.
    """

    weight: Floats
    bias: Floats
    partner_bounds: Floats


class Dynamics(NamedTuple):
    """Maps a state and an action to the next state and, in the last column, the reward.

    The first axis of each weight and bias is the member. The input layer's outputs are the hidden
    units, followed by the linear term.
    """

    input_weight: Floats
    input_bias: Floats
    hidden_weight: Floats
    hidden_bias: Floats
    output_weight: Floats
    bounds: Floats
    contacts: Contacts

    def predict_paths(self, states: Floats, actions: Floats, member: int = 0) -> Floats:
        """`outputs[step, path]` for `actions[step, path]`, clipped to `bounds`."""
        starts = np.empty((actions.shape[1], states.shape[-1]), np.float32)
        starts[:] = states
        return _run_network(self, member, starts, np.ascontiguousarray(actions))


@njit(cache=True, fastmath=True)
def append_contacts(contacts: Contacts, inputs: Floats) -> Floats:
    """Each row of `inputs`, followed by the three inputs of each contact."""
    (row_count, size), count = inputs.shape, contacts.partner_bounds.shape[1]
    if not count:
        return inputs
    probes, bias, bounds = np.dot(inputs, contacts.weight), contacts.bias, contacts.partner_bounds
    extended = np.zeros((row_count, size + 3 * count), np.float32)
    for row in range(row_count):
        for index in range(size):
            extended[row, index] = inputs[row, index]
        for index in range(count):
            overshoot = probes[row, index] + bias[index]
            if overshoot > 0:
                partner, column = probes[row, count + index] + bias[count + index], size + 3 * index
                extended[row, column], extended[row, column + 1] = 1, overshoot
                extended[row, column + 2] = min(max(partner, bounds[0, index]), bounds[1, index])
    return extended


@njit(cache=True, fastmath=True)
def _run_network(dynamics: Dynamics, member: int, states: Floats, actions: Floats) -> Floats:
    step_count, path_count, action_size = actions.shape
    input_bias, hidden_bias = dynamics.input_bias[member, 0], dynamics.hidden_bias[member, 0]
    size, hidden_size, zero = states.shape[1], len(hidden_bias), np.float32(0)
    low, high, linear_bias = dynamics.bounds[0], dynamics.bounds[1], input_bias[hidden_size:]
    outputs = np.empty((step_count, path_count, size + 1), np.float32)
    inputs = np.empty((path_count, size + action_size), np.float32)
    first = np.empty((path_count, hidden_size), np.float32)
    for step in range(step_count):
        for path in range(path_count):
            for index in range(size):
                inputs[path, index] = states[path, index]
            for index in range(action_size):
                inputs[path, size + index] = actions[step, path, index]
        layer = np.dot(append_contacts(dynamics.contacts, inputs), dynamics.input_weight[member])
        for path in range(path_count):
            for unit in range(hidden_size):
                first[path, unit] = max(layer[path, unit] + input_bias[unit], zero)
        second = np.dot(first, dynamics.hidden_weight[member])
        for path in range(path_count):
            for unit in range(hidden_size):
                second[path, unit] = max(second[path, unit] + hidden_bias[unit], zero)
        states = np.dot(second, dynamics.output_weight[member], outputs[step])
        for path in range(path_count):
            linear = layer[path, hidden_size:]
            for index in range(size + 1):
                value = states[path, index] + linear[index] + linear_bias[index]
                states[path, index] = min(max(value, low[index]), high[index])
    return outputs
