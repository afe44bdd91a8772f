"""Reinforcement learning for rewards that depend on history, advised by a language model."""

from larl.errors import LarlError
from larl.events import Event
from larl.kernel_cache import ensure_kernel_cache

# These load on first use, so that `larl --help` does not wait for NumPy and Numba.
lazy from larl.advice import Prompting, ask
lazy from larl.agents.vector_policy import VectorPolicy
lazy from larl.automata import Dfa, Edge, RewardMachine, Trace
lazy from larl.data.expressions import AutoLabels, LabelExpressions
lazy from larl.experiments import compare, reproduce
lazy from larl.inference import infer
lazy from larl.llm import LocalModel, OpenAIChat, Recorded, Replay
lazy from larl.report.animation import save_animation
lazy from larl.training.checking import check
lazy from larl.training.evaluation import evaluate
lazy from larl.training.learn_world_model import learn_world_model
lazy from larl.training.loading import load
lazy from larl.training.offline.train import train_offline
lazy from larl.training.run import Run
lazy from larl.training.train import train
lazy from larl.training.transfer.planning import plan_policy
lazy from larl.worlds.catalog import find_task
lazy from larl.worlds.task import Task
lazy from larl.worlds.wrappers import MachineObservation, RecordTraces

__all__ = [
    "AutoLabels",
    "Dfa",
    "Edge",
    "Event",
    "LabelExpressions",
    "LarlError",
    "LocalModel",
    "MachineObservation",
    "OpenAIChat",
    "Prompting",
    "RecordTraces",
    "Recorded",
    "Replay",
    "RewardMachine",
    "Run",
    "Task",
    "Trace",
    "VectorPolicy",
    "ask",
    "check",
    "compare",
    "evaluate",
    "find_task",
    "infer",
    "learn_world_model",
    "load",
    "plan_policy",
    "reproduce",
    "save_animation",
    "train",
    "train_offline",
]  # fmt: skip

ensure_kernel_cache()
