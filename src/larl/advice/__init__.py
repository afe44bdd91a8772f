"""Advice from language models: a model proposes a DFA, and observed rewards can refute it."""

from larl.advice.advisor import Advisor
from larl.advice.clauses import split_clauses
from larl.advice.corpus import load_corpus
from larl.advice.evidence import format_episode
from larl.advice.examples import find_example_words
from larl.advice.prompts import STRATEGIES, Prompting
from larl.advice.query import ask, run_standalone_query
from larl.advice.records import AdviceRecord
from larl.advice.vocabulary import Propositions, describe_propositions

__all__ = [
    "STRATEGIES", "AdviceRecord", "Advisor", "Prompting", "Propositions", "ask",
    "describe_propositions", "find_example_words", "format_episode", "load_corpus",
    "run_standalone_query", "split_clauses",
]  # fmt: skip
