"""Environments as users bring them, each with the labels that a user would write first."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import gymnasium as gym
import numpy as np
from support.errand_variants import (
    ActionCosts,
    BernoulliReward,
    BernoulliRewardCyclic,
    BernoulliRewardNoTermination,
    BernoulliRewardWithHoles,
    CostsAboveReward,
    CostsNoTermination,
    Errand,
    Holes,
    LargeNoiseCyclic,
    LocalizedNoise,
    NoiseOnEveryStep,
    NoisyReward,
    NoisyRewardNoTermination,
    NoisyRewardWithCosts,
    NoisyStageCosts,
    NoisyStageRewards,
    NoTimeLimit,
    NumpyScalars,
    PoissonReward,
    RandomStarts,
    RandomTermination,
    ReusedArray,
    RisingCosts,
    Shaped,
    SpacesAboveZero,
    StageCosts,
    TerminatesOnlyIfRewarded,
    TimeLimitAsTermination,
    TimeScaledReward,
    TransitionCosts,
    TupleObservations,
    UnlabeledGoal,
)

from larl.training.evaluation import evaluate


def label_taxi(observation, action, next_observation, info):
    in_taxi, now_in_taxi = (state // 4 % 5 == 4 for state in (observation, next_observation))
    return set() if in_taxi == now_in_taxi else {"pickup" if now_in_taxi else "dropoff"}


def make_goal_labels(cell):
    return lambda observation, action, next_observation, info: (
        {"goal"} if next_observation == cell else set()
    )


def make_door_key():
    from minigrid.wrappers import FullyObsWrapper

    return FullyObsWrapper(gym.make("MiniGrid-DoorKey-5x5-v0"))


def label_door_key(observation, action, next_observation, info):
    """Read from the picture, so `key` and `open` stay true once they are."""
    from minigrid.core.constants import OBJECT_TO_IDX

    kinds, states = next_observation["image"][..., 0], next_observation["image"][..., 2]
    return {
        "key": not (kinds == OBJECT_TO_IDX["key"]).any(),
        "open": not states[kinds == OBJECT_TO_IDX["door"]].any(),
        "goal": not (kinds == OBJECT_TO_IDX["goal"]).any(),
    }


@dataclass(frozen=True)
class Case:
    """Trained for `steps`, a policy must score `target` with a machine of at most `states`."""

    make_env: Callable
    steps: int
    target: float
    states: int
    labels: Callable | None = None
    findings: tuple = ()

    def score_policy(self, policy, episodes=100):
        """The mean return, or for an errand its discounted return relative to the optimum."""
        env = self.make_env()
        if not isinstance(env, Errand):
            return evaluate(
                policy, env, labels=self.labels, episodes=episodes, seed=1_000
            ).mean_return
        return float(np.mean([compute_efficiency(policy, env, seed) for seed in range(10)]))


def compute_efficiency(policy, env, seed):
    """0.99 to the power of the steps wasted on the errand; 0 if it is not done."""
    observation, _ = env.reset(seed=seed)
    policy.reset()
    cells = {name: cell for cell, name in env.objects.items()}
    route = np.array([env.cell, *map(cells.get, env.word)])
    shortest = max(np.abs(route[1] - route[0]).sum(), 1) + np.abs(np.diff(route[1:], axis=0)).sum()
    for step in range(1, 100):
        observation, _, terminated, _, info = env.step(policy.act(observation))
        policy.observe(info["labels"])
        if info["done"]:
            return 0.99 ** (step - shortest)
        if terminated and not isinstance(env, RandomTermination):
            break
    return 0.0


def make_errand_case(kind, *findings, steps=10_000, states=3):
    return Case(kind, steps, 0.95, states, findings=findings)


CASES = {
    "taxi": Case(partial(gym.make, "Taxi-v4"), 30_000, 7, 2, label_taxi, ("world",)),
    "frozen-lake": Case(
        partial(gym.make, "FrozenLake-v1"), 30_000, 0.65, 1, make_goal_labels(15), ("world",)
    ),
    "cliff-walking": Case(
        partial(gym.make, "CliffWalking-v1"), 10_000, -13, 1, make_goal_labels(47), ("world",)
    ),
    "door-key": Case(make_door_key, 50_000, 0.9, 1, label_door_key, ("timed",)),
    "noisy-reward": make_errand_case(NoisyReward, "noise"),
    "bernoulli-reward": make_errand_case(BernoulliReward, "noise"),
    "noisy-reward-no-termination": make_errand_case(NoisyRewardNoTermination, "noise", states=4),
    "bernoulli-reward-no-termination": make_errand_case(
        BernoulliRewardNoTermination, "noise", states=4, steps=20_000
    ),
    "bernoulli-reward-cyclic": make_errand_case(BernoulliRewardCyclic, "noise", steps=20_000),
    "terminates-only-if-rewarded": make_errand_case(
        TerminatesOnlyIfRewarded, "noise", steps=20_000
    ),
    "noise-on-every-step": make_errand_case(NoiseOnEveryStep, "noise"),
    "large-noise-cyclic": make_errand_case(LargeNoiseCyclic, "noise", steps=30_000),
    "action-costs": make_errand_case(ActionCosts, "world"),
    "transition-costs": make_errand_case(TransitionCosts, "world"),
    "holes": make_errand_case(Holes, "world"),
    "random-termination": make_errand_case(RandomTermination, "noise", steps=20_000),
    "time-limit-as-termination": make_errand_case(TimeLimitAsTermination, "time_limit"),
    "stage-costs": make_errand_case(StageCosts),
    "noisy-stage-costs": make_errand_case(NoisyStageCosts, "noise"),
    "poisson-reward": make_errand_case(PoissonReward, "noise"),
    "noisy-stage-rewards": make_errand_case(NoisyStageRewards, "noise"),
    "noisy-reward-with-costs": make_errand_case(NoisyRewardWithCosts, "world", "noise"),
    "bernoulli-reward-with-holes": make_errand_case(BernoulliRewardWithHoles, "world", "noise"),
    "costs-no-termination": make_errand_case(CostsNoTermination, "world", states=4),
    "costs-above-reward": make_errand_case(CostsAboveReward, "world"),
    "rising-costs": make_errand_case(RisingCosts, "timed"),
    "localized-noise": make_errand_case(LocalizedNoise, "noise"),
    "unlabeled-goal": make_errand_case(UnlabeledGoal, "noise"),
    "shaped": make_errand_case(Shaped, "entangled"),
    "time-scaled-reward": make_errand_case(TimeScaledReward, "timed"),
    "no-time-limit": make_errand_case(NoTimeLimit),
    "random-starts": make_errand_case(RandomStarts),
    "tuple-observations": make_errand_case(TupleObservations),
    "spaces-above-zero": make_errand_case(SpacesAboveZero),
    "reused-array": make_errand_case(ReusedArray),
    "numpy-scalars": make_errand_case(NumpyScalars),
}
