"""Small team environments, written against the real PettingZoo package."""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


class CorridorTeam(ParallelEnv):
    """Two agents in corridors. `scout` must reach its end before `carrier` reaches its own.

    The spaces differ: the carrier observes an array, and its actions start at 5. With
    `scout_leaves`, the scout terminates at its end.
    """

    metadata = {"name": "corridor_team", "is_parallelizable": True}  # noqa: RUF012
    render_mode = None
    possible_agents = ["scout", "carrier"]  # noqa: RUF012

    def __init__(self, scout_leaves=False, reports_labels=True, carrier_sign=1):
        self.scout_leaves, self.reports_labels = scout_leaves, reports_labels
        self.carrier_sign = carrier_sign

    def observation_space(self, agent):
        return spaces.Discrete(6) if agent == "scout" else spaces.Box(0, 3, (1,), np.int64)

    def action_space(self, agent):
        return spaces.Discrete(3) if agent == "scout" else spaces.Discrete(4, start=5)

    def reset(self, seed=None, options=None):
        self.agents, self.step_count, self.has_signal = list(self.possible_agents), 0, False
        self.positions = {"scout": 0, "carrier": 0}
        return self.get_observations(), {agent: {} for agent in self.agents}

    def step(self, actions):
        assert set(actions) == set(self.agents)
        ends, names = {"scout": 5, "carrier": 3}, {"scout": "signal", "carrier": "delivery"}
        for agent, action in actions.items():
            assert self.action_space(agent).contains(action)
            change = {0: -1, 1: 1, 5: 1, 6: -1}.get(int(action), 0)
            self.positions[agent] = min(max(self.positions[agent] + change, 0), ends[agent])
        at_end = {agent: self.positions[agent] == ends[agent] for agent in self.agents}
        is_complete = self.has_signal and at_end["carrier"]
        self.has_signal |= at_end.get("scout", False)
        self.step_count += 1
        observations = self.get_observations()
        rewards = {x: is_complete * (1 if x == "scout" else self.carrier_sign) for x in at_end}
        terminations = {
            x: is_complete or (x == "scout" and self.scout_leaves and at_end[x]) for x in at_end
        }
        truncations = {x: self.step_count >= 60 and not terminations[x] for x in at_end}
        infos = {
            x: {"labels": [names[x]] * at_end[x]} if self.reports_labels else {} for x in at_end
        }
        self.agents = [x for x in self.agents if not (terminations[x] or truncations[x])]
        return observations, rewards, terminations, truncations, infos

    def get_observations(self):
        values = {
            "scout": self.positions["scout"],
            "carrier": np.array([self.positions["carrier"]]),
        }
        return {agent: values[agent] for agent in self.agents}


class SwitchTeam(ParallelEnv):
    """Agents in corridors that end in a switch. `rule` maps the labels so far to success."""

    metadata = {"name": "switch_team"}  # noqa: RUF012

    def __init__(self, lengths, names, rule):
        self.possible_agents = list(range(len(lengths)))
        self.lengths, self.names, self.rule = lengths, names, rule

    def observation_space(self, agent):
        return spaces.Discrete(self.lengths[agent] + 1)

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        self.agents, self.labels = list(self.possible_agents), []
        self.positions = dict.fromkeys(self.agents, 0)
        return dict(self.positions), {agent: {} for agent in self.agents}

    def step(self, actions):
        infos = {}
        for agent, action in actions.items():
            position = min(max(self.positions[agent] + action - 1, 0), self.lengths[agent])
            self.positions[agent] = position
            infos[agent] = {"labels": {self.names[agent]: position == self.lengths[agent]}}
        self.labels.append({x for info in infos.values() for x, y in info["labels"].items() if y})
        is_complete = self.rule(self.labels)
        outputs = float(is_complete), is_complete, not is_complete and len(self.labels) >= 40
        self.agents = [] if any(outputs) else self.agents
        return dict(self.positions), *(dict.fromkeys(actions, x) for x in outputs), infos
