from random import Random

import numpy as np
import pytest
from hypothesis import given
from support.automata import LABELS, randoms

from larl.automata import EMPTY, Edge, MachineTable, RewardMachine, difference

SINGLETON_LABELS = [EMPTY, *(frozenset({name}) for name in ("a", "b", "coffee"))]


def generate_alphabet(seed, size):
    random = Random(seed)
    names = [*"Jgcpb", *(f"noise{number}" for number in range(25))]
    labels = (frozenset(name for name in names if random.random() < 0.4) for _ in range(size))
    return list(dict.fromkeys([EMPTY, *labels]))


def relearn_guard(guard, alphabet, known=None):
    table = RewardMachine("u0", [Edge("u0", guard, "u0", 1)]).table(alphabet)
    return RewardMachine.from_table(table, alphabet, known)


@given(randoms)
def test_known_cells_and_the_order_of_rows_are_kept(random):
    alphabet = random.choice([LABELS, SINGLETON_LABELS, generate_alphabet(random.random(), 25)])
    numbers, shape = np.random.default_rng(random.getrandbits(32)), (3, len(alphabet))
    ends = numbers.random(shape) < 0.2
    targets = np.where(ends, np.arange(3)[:, None], numbers.integers(3, size=shape))
    table = MachineTable(targets, numbers.choice([0, 0, 1.5], shape), ends)
    known = numbers.random(shape) < 0.7
    machine = RewardMachine.from_json(RewardMachine.from_table(table, alphabet, known).to_json())
    for expected, actual in zip(table, machine.table(alphabet), strict=True):
        assert (expected[known] == actual[known]).all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "guard", ["J & g & !c & !p", "(J | b) & !p", "b | J & g & !c", "!c", "J & !g | g & !J"]
)
def test_the_true_guard_is_found_among_thirty_propositions(guard, seed):
    machine = relearn_guard(guard, generate_alphabet(seed, 300))
    assert difference(machine, RewardMachine("u0", [Edge("u0", guard, "u0", 1)])) is None
    assert len(str(machine.edges[0].when)) == len(guard)


@pytest.mark.parametrize("guard", ["coffee", "a | b | coffee", "!a"])
def test_one_name_per_step_gives_plain_guards(guard):
    assert str(relearn_guard(guard, SINGLETON_LABELS).edges[0].when) == guard


@pytest.mark.parametrize("others", [[], [frozenset({"a", "b"})]])
def test_one_example_gives_its_proposition_and_other_labels_self_loop(others):
    alphabet = SINGLETON_LABELS + others
    known = np.array([[label == {"coffee"} for label in alphabet]])
    assert [str(edge.when) for edge in relearn_guard("true", alphabet, known).edges] == ["coffee"]


def test_a_later_guard_need_not_exclude_an_earlier_one():
    truth = RewardMachine("u0", [Edge("u0", "p", ends=True), Edge("u0", "J & g", "u0", 1)])
    alphabet = generate_alphabet(0, 200)
    assert RewardMachine.from_table(truth.table(alphabet), alphabet) == truth
