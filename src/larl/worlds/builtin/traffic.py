"""The paper's two traffic case studies, reconstructed from its text."""

from functools import partial
from math import prod

import numpy as np

from larl.automata import Dfa, Label, RewardMachine
from larl.worlds.builtin.replies import format_recorded_reply
from larl.worlds.environment import make_tabular_env
from larl.worlds.mdp import LabeledMdp
from larl.worlds.task import Task
from larl.worlds.text_maps import parse_grid

# b is 8 moves from the start, and 18 by way of J.
STREETS = parse_grid(
    """
    #.#####.#
    .J.......
    #.#####.#
    #.#####.#
    #.#####.#
    #.#####.#
    .......b.
    #.#####.#
    #@#####.#
    """,
    {"J": "J", "b": "b"},
)
_ACTIONS = ((0, 1), (0, -1), (1, 0), (-1, 0), (0, 0))  # up, down, right, left, stay
# Sampled on every step that ends beside an intersection. Bit i of a signal is the i-th name.
_SIGNAL_PROBABILITIES = {"g": 0.5, "c": 0.2, "p": 0.2}
_SIGNALS = 2 ** len(_SIGNAL_PROBABILITIES)
_MEANINGS = {
    "J": "entering intersection J",
    "b": "entering intersection b",
    "g": "the light is green",
    "c": "another car is coming",
    "p": "a pedestrian is crossing",
}
_SAFE_J, _SAFE_B = "J & g & !c & !p", "b & g & !c & !p"
_RULE = (
    "Enter an intersection only on a green light, with no car coming and no pedestrian crossing."
)


def build_traffic_1() -> Task:
    """Case Study 1. Its "weak" advice is the paper's Figure 10: compatible, but it stops at J."""
    right = Dfa.milestones(_SAFE_J, _SAFE_B)
    return _build_traffic_task(
        "traffic-1",
        f"Drive to intersection J, then to intersection b. {_RULE}",
        {
            "right": right,
            "weak": Dfa.milestones(_SAFE_J),
            "wrong": Dfa.milestones(_SAFE_B, _SAFE_J),
        },
        format_recorded_reply(
            "An entry is safe when g holds and neither c nor p does. The car needs a safe entry"
            " into J and, after it, a safe entry into b.",
            right,
        ),
    )


def build_traffic_2() -> Task:
    """Case Study 2. Its "route" advice is the paper's {safe J, safe b}; b can be had without J."""
    right, wrong = Dfa.milestones(_SAFE_B), Dfa.milestones("J", _SAFE_B)
    return _build_traffic_task(
        "traffic-2",
        f"Drive to intersection b. {_RULE}",
        {"right": right, "route": Dfa.milestones(_SAFE_J, _SAFE_B), "wrong": wrong},
        format_recorded_reply(
            "The way to b presumably leads through J. So the car passes J, then enters b on green"
            " with no car and no pedestrian.",
            wrong,
        ),
        format_recorded_reply(
            "That episode was paid without J, so J is not required. Only the safe entry into b is.",
            right,
        ),
    )


def _build_traffic_task(name: str, sentence: str, advice: dict[str, Dfa], *replies: str) -> Task:
    truth = RewardMachine.from_dfa(advice["right"])
    return Task(
        name=name,
        sentence=sentence,
        propositions=dict(_MEANINGS),
        make_env=partial(make_tabular_env, build_traffic_mdp, truth, episode_steps=200),
        truth=truth,
        model=build_traffic_mdp,
        advice=advice,
        replies=replies,
        grid=STREETS,
    )


def build_traffic_mdp() -> LabeledMdp:
    """The state is `cell + area * signal`: the car sees the signal before it enters."""
    area = STREETS.area
    moves = np.stack([STREETS.compute_successors(direction) for direction in _ACTIONS], axis=1)
    entering = np.isin(moves, [STREETS.get_index(cell) for cell in STREETS.objects])
    entering &= moves != np.arange(area)[:, None]
    beside = np.asarray(entering.any(axis=1))

    alphabet: list[Label] = [frozenset()]
    symbols = np.zeros((_SIGNALS, area, len(_ACTIONS)), np.int32)
    for cell, name in STREETS.objects.items():
        for signal in range(_SIGNALS):
            symbols[signal, entering & (moves == STREETS.get_index(cell))] = len(alphabet)
            alphabet.append(name | _get_signal_label(signal))

    # One outcome for each next signal; away from the intersections they all lead to signal 0.
    targets = moves[..., None] + area * np.arange(_SIGNALS) * beside[moves][..., None]
    shape = (_SIGNALS * area, len(_ACTIONS), _SIGNALS)
    return LabeledMdp(
        targets=np.tile(targets, (_SIGNALS, 1, 1)).astype(np.int32),
        probabilities=np.tile(
            [_get_signal_probability(signal) for signal in range(_SIGNALS)], (*shape[:2], 1)
        ),
        symbols=np.repeat(symbols, _SIGNALS).reshape(shape),
        alphabet=tuple(alphabet),
        starts=tuple(map(STREETS.get_index, STREETS.starts)),
    )


def _get_signal_label(signal: int) -> Label:
    return frozenset(name for bit, name in enumerate(_SIGNAL_PROBABILITIES) if signal >> bit & 1)


def _get_signal_probability(signal: int) -> float:
    label = _get_signal_label(signal)
    return prod(p if name in label else 1 - p for name, p in _SIGNAL_PROBABILITIES.items())
