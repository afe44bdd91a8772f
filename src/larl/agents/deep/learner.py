"""What the model-based and the model-free learner have in common."""

from abc import ABC
from collections.abc import Sequence
from typing import Any

from larl.agents.agent import Agent
from larl.agents.deep.encoding import ActionCodec, NetworkAction
from larl.agents.deep.selection import EvaluationHistory
from larl.automata import Dfa, Label
from larl.exploration import Explorer


class Learner(Agent, ABC):
    codec: ActionCodec
    history: EvaluationHistory
    _explorer: Explorer[NetworkAction]

    def describe_convergence(self) -> str:
        return self._explorer.describe_tests()

    def pop_unrewarded_advice(self) -> Sequence[tuple[Dfa, Sequence[Label]]]:
        return self._explorer.pop_unrewarded_advice()

    def _decode_action(self, action: NetworkAction | None) -> Any:
        """The training loop takes a discrete action as its index."""
        if action is None or isinstance(action, int):
            return action
        return self.codec.decode_action(action)
