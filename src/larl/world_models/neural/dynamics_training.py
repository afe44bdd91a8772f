"""Fits the dynamics: robust linear regression, then networks on what it leaves unexplained."""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from larl.world_models.neural.config import DynamicsConfig
from larl.world_models.neural.dynamics import Dynamics, append_contacts
from larl.world_models.neural.linear import find_bounds, fit_contacts, fit_median_regression
from larl.world_models.neural.transitions import Floats, Transitions, compute_scale


class DynamicsTrainer:
    """Each fit continues from the networks of the previous one."""

    def __init__(
        self, state_size: int, action_size: int, rng: np.random.Generator, config: DynamicsConfig
    ) -> None:
        self._rng, self._config = rng, config
        sizes = state_size + action_size, config.hidden_size, config.hidden_size, state_size + 1
        self._parameters = []
        for fan_in, fan_out in itertools.pairwise(sizes):
            for row_count in fan_in, 1:
                values = rng.uniform(-1, 1, (config.member_count, row_count, fan_out))
                tensor = torch.tensor(values / math.sqrt(fan_in), dtype=torch.float32)
                self._parameters.append(tensor.requires_grad_())
        self._optimizer = torch.optim.Adam(self._parameters, fused=True)

    def fit_dynamics(self, data: Transitions, rewards: Floats, update_count: int) -> Dynamics:
        config, size = self._config, data.states.shape[1]
        rows = self._rng.permutation(len(data))[: config.regression_rows]
        bounds = find_bounds(np.column_stack([data.next_states, rewards]), config.extrapolation)
        inputs = np.hstack([data.states, data.actions], dtype=np.float64)
        contacts = fit_contacts(inputs[rows], data.next_states[rows], bounds[:, :size], config)
        extended = append_contacts(contacts, inputs.astype(np.float32)).astype(np.float64)
        targets = np.column_stack([data.next_states - inputs[:, :size], rewards])
        linear = fit_median_regression(extended[rows], targets[rows], config)
        residuals = targets - extended @ linear[:-1] - linear[-1]
        mean, scale, output_scale = (
            inputs.mean(axis=0),
            compute_scale(inputs),
            residuals.std(axis=0),
        )
        residuals /= np.where(output_scale > 0, output_scale, 1)
        with limit_threads(1):
            self._train_networks((inputs - mean) / scale, residuals, update_count)

        # Normalization and the identity are folded into the weights, so states keep their units.
        first, first_bias, hidden, hidden_bias, output, output_bias = (
            parameter.detach().numpy() for parameter in self._parameters
        )
        first, linear[:size, :size] = first / scale[:, None], linear[:size, :size] + np.eye(size)
        weight = np.zeros((len(first), extended.shape[1], config.hidden_size + size + 1))
        weight[:, : len(mean), : config.hidden_size] = first
        weight[..., config.hidden_size :] = linear[:-1]
        biases = first_bias - (mean @ first)[:, None], linear[-1] + output_bias * output_scale
        bias = np.concatenate(biases, axis=2)
        arrays = weight, bias, hidden, hidden_bias, output * output_scale, bounds
        return Dynamics._make([*(np.array(x, np.float32, order="C") for x in arrays), contacts])

    def _train_networks(self, inputs: Floats, targets: Floats, update_count: int) -> None:
        config = self._config
        all_inputs, all_targets = (torch.tensor(x, dtype=torch.float32) for x in (inputs, targets))
        first, first_bias, hidden, hidden_bias, output, output_bias = self._parameters
        shape = config.member_count, config.batch_size
        for update in range(update_count):
            rows = torch.from_numpy(self._rng.integers(len(inputs), size=shape))
            values = torch.baddbmm(first_bias, all_inputs[rows], first).relu()
            values = torch.baddbmm(hidden_bias, values, hidden).relu()
            values = torch.baddbmm(output_bias, values, output)
            loss = torch.nn.functional.smooth_l1_loss(
                values, all_targets[rows], beta=config.huber_delta
            )
            self._optimizer.zero_grad()
            torch.autograd.backward(loss)
            rate = config.learning_rate * (1 - update / update_count)
            self._optimizer.param_groups[0]["lr"] = rate
            self._optimizer.step()


@contextmanager
def limit_threads(thread_count: int) -> Iterator[None]:
    previous_count = torch.get_num_threads()
    torch.set_num_threads(thread_count)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)
