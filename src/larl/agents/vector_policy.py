"""Runs one policy on a batch of environments."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from gymnasium.vector import VectorEnv
lazy from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from larl.agents.policy import Policy, TabularPolicy
from larl.arguments import require_integer
from larl.data.labeling import Names
from larl.errors import LarlError


class VectorPolicy:
    """Keeps a separate memory for each environment. `policy` itself is not modified.

    `envs` is a Gymnasium vector environment, whose spaces give the form of a batch; or a count,
    and then a batch is a sequence with one entry for each environment.
    """

    def __init__(self, policy: Policy, envs: int | VectorEnv[Any, Any, Any]) -> None:
        if not all(hasattr(policy, name) for name in ("reset", "act", "observe")):
            raise LarlError(f"A {type(policy).__name__} is not a policy. Pass run.policy.")
        self._envs: Any = envs if hasattr(envs, "num_envs") else None
        count = require_integer("envs", getattr(envs, "num_envs", envs), 1)
        # A tabular policy never modifies its tables, so the copies share them.
        copy_policy = copy.copy if isinstance(policy, TabularPolicy) else copy.deepcopy
        self.policies = [copy_policy(policy) for _ in range(count)]
        self.reset()

    def reset(self, mask: ArrayLike | None = None) -> None:
        """Start an episode in each environment, or in those where `mask` is true."""
        flags = [True] * len(self.policies) if mask is None else self._read_batch("mask", mask)
        for policy, is_reset in zip(self.policies, flags, strict=True):
            if is_reset:
                policy.reset()

    def act(self, observations: Any) -> Any:
        """The batch of actions to pass to `envs.step`."""
        envs = self._envs
        if envs is not None and not isinstance(observations, np.ndarray):
            observations = list(iterate(envs.observation_space, observations))
        pairs = zip(self.policies, self._read_batch("observations", observations), strict=True)
        actions = [policy.act(observation) for policy, observation in pairs]
        if envs is None:
            return np.array(actions)
        space = envs.single_action_space
        batch: Any = create_empty_array(space, len(actions))
        return concatenate(space, actions, batch)

    def observe(self, labels: Iterable[Names] | None) -> None:
        """Update each memory. None, as for an autoreset step, leaves it as it is."""
        if labels is not None:
            for policy, names in zip(
                self.policies, self._read_batch("labels", labels), strict=True
            ):
                if names is not None:
                    policy.observe(names)

    def _read_batch(self, name: str, batch: Any) -> Sequence[Any]:
        is_array = isinstance(batch, np.ndarray) and batch.ndim > 0
        if not (is_array or isinstance(batch, list | tuple)) or len(batch) != len(self.policies):
            raise LarlError(
                f"{name} is {batch!r:.80}. Give a list or an array with one entry for each of "
                f"the {len(self.policies):,} environments."
            )
        entries: Sequence[Any] = batch.tolist() if is_array and batch.ndim == 1 else batch
        return entries
