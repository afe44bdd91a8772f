"""Tracks the current episode's labels and product state."""

from collections.abc import Iterator

from larl.automata import ZERO_MACHINE, Label
from larl.data.dataset import TransitionDataset
from larl.exploration.protocols import EpisodeView
from larl.world_models.product import ProductAutomaton
from larl.world_models.tabular.reward_estimates import estimate_step_cost


class EpisodeTracker:
    """The `EpisodeView` that an agent writes to."""

    def __init__(self, dataset: TransitionDataset) -> None:
        self.dataset, self.automaton = dataset, ProductAutomaton(ZERO_MACHINE)
        self.begin_episode(0)
        self.set_automaton(self.automaton)

    def begin_episode(self, state: int) -> None:
        self.automaton.extend_alphabet(self.dataset.alphabet)  # Other actors add labels too.
        self.state = self.initial_state = state
        self.product_state = self.event = 0
        self.symbols: list[int] = []
        self.labels: list[Label] = []
        self.rewards: list[float] = []

    def add_step(self, state: int, symbol: int, reward: float) -> None:
        automaton = self.automaton
        if symbol >= len(automaton.event_of_symbol):
            automaton.extend_alphabet(self.dataset.alphabet)
        self.state = state
        self.event = event = automaton.event_of_symbol[symbol]
        self.product_state = automaton.edges_by_event[event][self.product_state][1]
        self.symbols.append(symbol)
        self.labels.append(automaton.labels[event])
        self.rewards.append(reward)

    def set_automaton(self, automaton: ProductAutomaton) -> None:
        """Replay the episode so far on `automaton`."""
        self.automaton = automaton
        automaton.extend_alphabet(self.dataset.alphabet)
        self._has_step_cost = estimate_step_cost(self.dataset.reward.array) < 0
        edges = {*edges for edges in automaton.edges_by_event[1:]}
        self.has_goal = any(self.is_goal(reward, terminates) for reward, *_, terminates in edges)
        state, steps = self.state, zip(self.symbols, self.rewards, strict=True)
        self.begin_episode(self.initial_state)
        for symbol, reward in steps:
            self.add_step(state, symbol, reward)

    @property
    def alphabet(self) -> list[Label]:
        return self.automaton.labels[1:]

    @property
    def total_steps(self) -> int:
        return self.dataset.steps

    def is_goal(self, reward: float, terminates: bool) -> bool:
        return reward > 0 or (terminates and self._has_step_cost)

    def predicts_termination(self, label: Label) -> bool:
        automaton = self.automaton
        return automaton.edges_by_event[automaton.event_of_label[label]][self.product_state][3]


def restart_episode(episode: EpisodeView) -> Iterator[None]:
    """Reset the environment, unless the episode has no step yet."""
    if episode.labels:
        yield None
