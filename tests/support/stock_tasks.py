"""Gymnasium's stochastic toy environments, with an exact evaluator from their own tables."""

import gymnasium as gym
import numpy as np

import larl


def label_taxi(observation, action, next_observation, info):
    """The passenger's location is the second last digit of the state; 4 is in the taxi."""
    before, after = observation // 4 % 5, next_observation // 4 % 5
    return {"board": before != 4 == after, "deliver": before == 4 and after == observation % 4}


def make_goal_labels(goal):
    return lambda observation, action, next_observation, info: {"goal": next_observation == goal}


STOCK_TASKS = {
    "CliffWalking-v1": ({"is_slippery": True}, make_goal_labels(47)),
    "Taxi-v4": ({"is_rainy": True}, label_taxi),
    "FrozenLake-v1": (
        {"reward_schedule": (1, -1, -0.01), "success_rate": 0.7},
        make_goal_labels(15),
    ),
}


def train_stock_task(name, seed, **arguments):
    options, labels = STOCK_TASKS[name]
    return larl.train(gym.make(name, **options), labels, seed=seed, **arguments)


def compute_stock_share(name, policy, gamma=0.99):
    """The policy's discounted value as a share of the optimum."""
    options, get_labels = STOCK_TASKS[name]
    env = gym.make(name, **options).unwrapped
    shape = env.observation_space.n, env.action_space.n, 3
    probability, reward, continues = np.zeros((3, *shape))
    target, symbol, symbols = np.zeros(shape, int), np.zeros(shape, int), {frozenset(): 0}
    for state, action in np.ndindex(shape[:2]):
        for index, (*outcome, terminated) in enumerate(env.P[state][action]):
            cell = state, action, index
            probability[cell], target[cell], reward[cell] = outcome
            truths = get_labels(state, action, target[cell], {})
            label = frozenset(name for name in truths if truths[name])
            continues[cell], symbol[cell] = not terminated, symbols.setdefault(label, len(symbols))
    next_memory, actions = policy.tabulate(range(shape[0]), list(symbols))
    memories = np.arange(len(actions))[:, None, None]
    chosen = np.arange(shape[0]), actions
    optimum, values = np.zeros(shape[0]), np.zeros(actions.shape)
    for _ in range(1_500):
        optimum = (probability * (reward + gamma * continues * optimum[target])).sum(2).max(1)
        successors = values[next_memory[memories, symbol[chosen]], target[chosen]]
        values = (
            probability[chosen] * (reward[chosen] + gamma * continues[chosen] * successors)
        ).sum(2)
    best, value = (env.initial_state_distrib @ vector for vector in (optimum, values[0]))
    return 1 - (best - value) / abs(best)
