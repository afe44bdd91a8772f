"""Reward machine inference from traces."""

from larl.inference.bounds import MachineSearch, SearchBounds
from larl.inference.config import TRAINING_CONFIG, InferenceConfig, ScheduleConfig
from larl.inference.contradictions import find_contradiction
from larl.inference.learner import Learner
from larl.inference.offline import infer
from larl.inference.precompilation import compile_kernels
from larl.inference.problem import Problem
from larl.inference.result import Contradiction, Inference, TooManyStates

__all__ = [
    "TRAINING_CONFIG",
    "Contradiction",
    "Inference",
    "InferenceConfig",
    "Learner",
    "MachineSearch",
    "Problem",
    "ScheduleConfig",
    "SearchBounds",
    "TooManyStates",
    "compile_kernels",
    "find_contradiction",
    "infer",
]
