"""Q-learning: the paper's agent, and the baselines without a reward machine."""

from larl.agents.qrm.agent import QrmAgent
from larl.agents.qrm.baselines import EventsAgent, ObservationAgent
from larl.agents.qrm.config import QrmConfig
from larl.agents.qrm.table import QTable

__all__ = ["EventsAgent", "ObservationAgent", "QTable", "QrmAgent", "QrmConfig"]
