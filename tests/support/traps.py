"""Small worlds in which a learner goes wrong silently, and their exact values."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import gymnasium as gym

from larl.automata import Dfa, Edge

GAMMA = 0.9
HORIZON = 400  # Long enough for the rest of any return to vanish in rounding.


class Outcome(NamedTuple):
    state: Hashable
    label: str = ""
    reward: float = 0.0
    terminates: bool = False
    probability: float = 1.0

    @property
    def labels(self):
        return frozenset(self.label.split())


@dataclass(frozen=True)
class Trap:
    """`rule(state, action)` gives an outcome or a list of them; the learner sees `view(state)`."""

    rule: Callable
    actions: str
    starts: tuple = (0,)
    view: Callable = lambda state: 0
    time_limit: int = 30
    advice: tuple = ()
    steps: int = 800

    def list_outcomes(self, state, action):
        outcomes = self.rule(state, self.actions[action])
        return [outcomes] if isinstance(outcomes, Outcome) else outcomes

    @cached_property
    def states(self):
        states = list(self.starts)
        for state in states:
            for action in range(len(self.actions)):
                for outcome in self.list_outcomes(state, action):
                    if outcome.state not in states:
                        states.append(outcome.state)
        return states

    @cached_property
    def optimum(self):
        options = {
            state: [self.list_outcomes(state, action) for action in range(len(self.actions))]
            for state in self.states
        }
        values = dict.fromkeys(self.states, 0.0)
        for _ in range(HORIZON):
            values = {
                state: max(
                    sum(
                        m.probability * (m.reward + GAMMA * (not m.terminates) * values[m.state])
                        for m in ms
                    )
                    for ms in options[state]
                )
                for state in self.states
            }
        return sum(values[start] for start in self.starts) / len(self.starts)

    def compute_value(self, policy):
        """The policy's exact discounted return: every stochastic branch is evaluated."""
        return sum(self._compute_suffix_value(policy, start, []) for start in self.starts) / len(
            self.starts
        )

    def _compute_suffix_value(self, policy, start, history):
        policy.reset()
        state = start
        for outcome in history:
            policy.act(self.view(state))
            policy.observe(outcome.labels)
            state = outcome.state
        total = 0.0
        while len(history) < HORIZON:
            outcomes, discount = (
                self.list_outcomes(state, policy.act(self.view(state))),
                GAMMA ** len(history),
            )
            total += discount * sum(outcome.probability * outcome.reward for outcome in outcomes)
            continuing = [outcome for outcome in outcomes if not outcome.terminates]
            if len(outcomes) > 1 or not continuing:
                return total + sum(
                    outcome.probability
                    * self._compute_suffix_value(policy, start, [*history, outcome])
                    for outcome in continuing
                )
            policy.observe(outcomes[0].labels)
            history.append(outcomes[0])
            state = outcomes[0].state
        return total

    def make_env(self):
        return TrapEnv(self)


class TrapEnv(gym.Env):
    def __init__(self, trap):
        self.trap = trap
        self.observation_space = gym.spaces.Discrete(max(map(trap.view, trap.states)) + 1)
        self.action_space = gym.spaces.Discrete(len(trap.actions))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.trap.starts[self.np_random.integers(len(self.trap.starts))]
        self.time = 0
        return self.trap.view(self.state), {}

    def step(self, action):
        outcomes = self.trap.list_outcomes(self.state, action)
        outcome = outcomes[0]
        if len(outcomes) > 1:
            outcome = outcomes[
                self.np_random.choice(len(outcomes), p=[m.probability for m in outcomes])
            ]
        self.state, self.time = outcome.state, self.time + 1
        truncated = self.time >= self.trap.time_limit
        info = {"labels": outcome.labels}
        return self.trap.view(self.state), outcome.reward, outcome.terminates, truncated, info


def observe_state(state):
    return state


def observe_cell(state):
    return state[0]


def step_three_bs(count, action):
    if action == "b":
        return Outcome(min(count + 1, 3), "b")
    return Outcome(count, "c", 10 if count == 3 else 1, terminates=True)


def step_a_then_b(state, action):
    """On a line of five cells, with a at one end and b at the other."""
    cell, has_a = state
    cell = min(max(cell + (1 if action == ">" else -1), 0), 4)
    if cell == 4:
        return Outcome((cell, has_a), "b", float(has_a), terminates=has_a)
    return Outcome((cell, has_a or cell == 0), "a" if cell == 0 else "")


def step_conditional_penalty(has_a, action):
    if action == "a":
        return Outcome(1, "a")
    return Outcome(has_a, action, 1 if action == "c" else 10 if has_a else -1, terminates=True)


def step_distant_reward(cell, action):
    if action == "s":
        return Outcome(0, "stay", 1) if cell == 0 else Outcome(0)
    return Outcome(cell + 1) if cell < 2 else Outcome(cell, "jackpot", 100, terminates=True)


def step_costly_steps(cell, action):
    if action == "q" and cell == 0:
        return Outcome(0, "quit", -1, terminates=True)
    if action == "w":
        return Outcome(cell + 1, "", -1) if cell < 2 else Outcome(cell, "goal", -1, terminates=True)
    return Outcome(cell, "", -1)


def step_out_of_reach(cell, action):
    """The last cell is entered only as time runs out, so its actions can never be tried."""
    if action == "w":
        return Outcome(min(cell + 1, 3), "far" if cell >= 2 else "")
    return Outcome(cell, "exit", 1, terminates=True) if cell == 1 else Outcome(cell)


def step_tick(state, action):
    return Outcome(0, "tick", 1)


def step_hole(cell, action):
    """Jumping is the quick way, but from cell 1 it lands in a hole."""
    if action == "j" and cell == 1:
        return Outcome(6, terminates=True)
    cell += 2 if action == "j" else 1
    return Outcome(5, "goal", 1, terminates=True) if cell >= 5 else Outcome(cell)


def step_door_terminates_after_key(state, action):
    """The key has reward 2. The door has reward 1, and with the key it also terminates."""
    has_key = state or action == "k"
    if action == "d":
        return Outcome(has_key, "door", 1, terminates=has_key)
    return Outcome(has_key, "key" if action == "k" else "", 2 * (action == "k" and not state))


def step_one_time_reward(is_collected, action):
    return (
        Outcome(1, "a", 1 - is_collected)
        if action == "a"
        else Outcome(is_collected, "exit", 5, terminates=True)
    )


def step_repeatable_reward(state, action):
    return Outcome(0, "a", 1) if action == "a" else Outcome(0, "exit", 5, terminates=True)


def step_corridor(cell, action):
    cell = max(cell + (1 if action == ">" else -1), 0)
    return Outcome(150, "goal", 1, terminates=True) if cell >= 150 else Outcome(cell)


def step_vanishing_coin(taken, action):
    if action == "e":
        return Outcome(taken, "exit", 2, terminates=True)
    return Outcome(1) if taken else Outcome(1, "coin", 1)


def step_hidden_key(state, action):
    """The key lies to the left. The door, two cells to the right, lets only its holder through."""
    cell, has_key = state
    if action == "<":
        return Outcome((max(cell - 1, 0), has_key or cell <= 1), "key" if cell <= 1 else "")
    if cell == 3 and not has_key:
        return Outcome(state)
    return (
        Outcome((5, True), "goal", 1, terminates=True)
        if cell >= 4
        else Outcome((cell + 1, has_key))
    )


def step_bernoulli_reward(state, action):
    if action == "b":
        return Outcome(0, "b", 0.5, terminates=True)
    return [Outcome(0, "a", 1, True, probability=0.9), Outcome(0, "a", 0, True, probability=0.1)]


def make_successor_rule(goal):
    def step_rule(after_a, action):
        if action == goal and after_a:
            return Outcome(0, action, 1, terminates=True)
        return Outcome(int(action == "a"), action.strip("-"))

    return step_rule


def step_either_side(cell, action):
    cell += 1 if action == ">" else -1
    return Outcome(3, "goal", 1, terminates=True) if cell == 3 else Outcome(min(max(cell, 0), 6))


def step_two_rewards(has_a, action):
    if action == "a":
        return Outcome(1, "a")
    return Outcome(0, action, has_a * (2 if action == "b" else 3))


def step_on_the_last_step(cell, action):
    if action == "q":
        return Outcome(cell, "quit", 0.5, terminates=True)
    return Outcome(cell + 1) if cell < 2 else Outcome(0, "goal", 1, terminates=True)


def forbid_name(name):
    return Dfa("clear", ["clear"], [Edge("clear", name, "broken")])


def make_line_trap(*advice):
    return Trap(step_a_then_b, "<>", ((2, False),), observe_cell, advice=advice)


TRAPS = {
    "three-bs": Trap(step_three_bs, "bc"),
    "three-bs-advised-never": Trap(step_three_bs, "bc", advice=(forbid_name("b"),)),
    "no-advice": make_line_trap(),
    "advice-never-accepts": make_line_trap(Dfa("start", [], [Edge("start", "a", "after")])),
    "advice-needs-a-coincidence": make_line_trap(Dfa.milestones("a & b")),
    "advice-conflicts": make_line_trap(Dfa.milestones("a"), forbid_name("a")),
    "advice-stops-short": make_line_trap(Dfa.milestones("a")),
    "advice-accepts-all": make_line_trap(Dfa("start", ["start"], [])),
    "phantom-penalty": Trap(step_conditional_penalty, "abc"),
    "distant-jackpot": Trap(step_distant_reward, "sg", view=observe_state),
    "costly-steps": Trap(step_costly_steps, "wsq", view=observe_state),
    "out-of-reach": Trap(step_out_of_reach, "we", view=observe_state, time_limit=3),
    "tick": Trap(step_tick, "t", time_limit=3),
    "hole": Trap(step_hole, "wj", view=observe_state),
    "door-ends-after-key": Trap(step_door_terminates_after_key, "kd-", (False,)),
    "a-pays-once": Trap(step_one_time_reward, "ae"),
    "a-always-pays": Trap(step_repeatable_reward, "ae"),
    "corridor": Trap(step_corridor, "<>", view=observe_state, time_limit=1_000, steps=3_000),
    "vanishing-coin": Trap(step_vanishing_coin, "ce"),
    "hidden-key": Trap(step_hidden_key, "<>", ((2, False),), observe_cell),
    "gamble": Trap(step_bernoulli_reward, "ab"),
    "b-right-after-a": Trap(make_successor_rule("b"), "-ab"),
    "a-twice-in-a-row": Trap(make_successor_rule("a"), "-ba"),
    "several-starts": Trap(step_either_side, "<>", (0, 1, 5, 6), observe_state),
    "two-prices": Trap(step_two_rewards, "abc"),
    "ends-as-time-runs-out": Trap(step_on_the_last_step, "wq", view=observe_state, time_limit=3),
}
