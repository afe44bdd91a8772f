"""Random guards and automata over three names, few enough to check against every label."""

from itertools import combinations, product

from hypothesis import strategies as st

from larl.automata import Dfa, Edge, RewardMachine

NAMES = ("a", "b", "c")
LABELS = [frozenset(names) for size in range(4) for names in combinations(NAMES, size)]


def iter_words(max_length, labels=LABELS):
    """Every sequence of labels up to a length, shortest first."""
    return (list(word) for size in range(max_length + 1) for word in product(labels, repeat=size))


def generate_formula(random, depth, prefixes=("!",), infixes=("&", "|", "->")):
    """A tree of tuples, so that tests can evaluate it without the parser."""
    if depth == 0 or random.random() < 0.2:
        return (random.choice([*NAMES, *NAMES, *NAMES, "true", "false"]),)
    operator = random.choice([*prefixes, *infixes])
    count = 1 if operator in prefixes else 2
    return operator, *(generate_formula(random, depth - 1, prefixes, infixes) for _ in range(count))


def format_tree(tree):
    operator, *operands = tree
    parts = [f"({format_tree(operand)})" for operand in operands]
    return f" {operator} ".join(parts) if len(parts) == 2 else " ".join([operator, *parts])


def _generate_edges(random, sample_outputs):
    states = [f"s{number}" for number in range(random.randint(1, 4))]
    edges = [
        Edge(
            state,
            format_tree(generate_formula(random, 2)),
            random.choice(states),
            *sample_outputs(),
        )
        for state in states
        for _ in range(random.randint(0, 3))
    ]
    return states, edges


def generate_dfa(random):
    states, edges = _generate_edges(random, tuple)
    return Dfa("s0", [state for state in states if random.random() < 0.5], edges)


def generate_machine(random):
    def sample_outputs():
        return random.choice([0, 0, 0, 1, -0.5]), random.random() < 0.15

    return RewardMachine("s0", _generate_edges(random, sample_outputs)[1])


def list_outputs(machine, word):
    """Each step's reward and termination flag, up to termination."""
    state, outputs = machine.initial, []
    for label in word:
        state, reward, ends = machine.step(state, label)
        outputs.append((reward, ends))
        if ends:
            break
    return outputs


randoms = st.randoms(use_true_random=True)
dfas = randoms.map(generate_dfa)
machines = randoms.map(generate_machine)
any_names = st.text(st.characters() | st.sampled_from("\"'\\&,;#<>!| \n\ud800"), max_size=8) | (
    st.sampled_from(["true", "False", "F", "U", "\\N", "&amp;", "=1+1", "[]", "set()"])
)
