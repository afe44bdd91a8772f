"""Runs an environment briefly, and tests the assumptions that training makes."""

from larl.training.checking.checker import check
from larl.training.checking.result import Check

__all__ = ["Check", "check"]
