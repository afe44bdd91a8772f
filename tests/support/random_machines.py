"""Random machines for inference. Each generator returns a training and a test sample."""

import numpy as np

from larl.automata import UNKNOWN, Sample


def make_alphabet(symbol_count, *extra):
    names = [*(f"s{symbol}" for symbol in range(symbol_count)), *extra]
    return [frozenset(), *(frozenset([name]) for name in names)]


def encode_words(labeled_words, symbol_count):
    """Each word as an episode, followed by a label `end` whose reward is the word's class."""
    symbols = np.array([s for word, _ in labeled_words for s in (*word, symbol_count)], np.int32)
    bounds = np.cumsum([0, *(len(word) + 1 for word, _ in labeled_words)])
    rewards, ends = np.zeros(len(symbols)), np.zeros(len(symbols), np.int8)
    rewards[bounds[1:] - 1], ends[bounds[1:] - 1] = [label for _, label in labeled_words], UNKNOWN
    return Sample(make_alphabet(symbol_count, "end"), symbols + 1, rewards, ends, bounds)


def draw_transitions(rng, state_count, symbol_count):
    """Uniform targets, except for a random spanning tree that makes every state reachable."""
    next_state = rng.integers(state_count, size=(state_count, symbol_count))
    free_cells = []
    for state in range(1, state_count):
        free_cells += [(state - 1, symbol) for symbol in range(symbol_count)]
        next_state[free_cells.pop(rng.integers(len(free_cells)))] = state
    return next_state


def generate_dfa_samples(rng, state_count, symbol_count, word_count, max_length=15, period=2):
    """A random DFA in which one of `period` states accepts, and words of 1 to `max_length`."""
    next_state = draw_transitions(rng, state_count, symbol_count).tolist()
    accepting = rng.permutation(state_count) % period == 1

    def draw_word():
        state, word = 0, rng.integers(symbol_count, size=rng.integers(1, max_length + 1)).tolist()
        for symbol in word:
            state = next_state[state][symbol]
        return word, accepting[state]

    counts = word_count, 2000
    return [encode_words([draw_word() for _ in range(n)], symbol_count) for n in counts]


def generate_mealy_samples(rng, state_count, symbol_count, walk_count, error_probability=0.0):
    """A random Mealy machine with 3 outputs, and uniform walks of 20 steps.

    As in a network protocol, each transition enters an error state with `error_probability`.
    """
    next_state = draw_transitions(rng, state_count, symbol_count)
    outputs = rng.integers(3, size=next_state.shape)
    if error_probability:
        is_error = rng.random(next_state.shape) < error_probability
        is_error.flat[np.unique(next_state, return_index=True)[1]], is_error[-1] = False, True
        next_state[is_error], outputs[is_error] = state_count - 1, 3

    def draw_walks(count):
        symbols = rng.integers(symbol_count, size=(count, 20), dtype=np.int32)
        states = np.zeros_like(symbols)
        for step in range(1, 20):
            states[:, step] = next_state[states[:, step - 1], symbols[:, step - 1]]
        rewards, ends = (
            outputs[states, symbols].ravel().astype(float),
            np.zeros(20 * count, np.int8),
        )
        bounds = np.arange(count + 1) * 20
        return Sample(make_alphabet(symbol_count), symbols.ravel() + 1, rewards, ends, bounds)

    return draw_walks(walk_count), draw_walks(2000)


def draw_forest_fire_dfa(rng, state_count, symbol_count):
    """A partial DFA with hubs, grown by the forest-fire model: a dict of targets for each state."""
    edges = [{} for _ in range(state_count)]

    def add_edge(source, target):
        free = [symbol for symbol in range(symbol_count) if symbol not in edges[source]]
        for symbol in rng.permutation(free)[: 1 + (rng.random() < 0.2)].tolist():
            edges[source][symbol] = target

    for state in range(1, state_count):
        open_states = [other for other in range(state) if len(edges[other]) < symbol_count]
        if not open_states:
            return draw_forest_fire_dfa(rng, state_count, symbol_count)
        burning = [int(rng.choice(open_states))]
        add_edge(burning[0], state)
        for node in burning:
            successors = set(edges[node].values())
            predecessors = {other for other in range(state) if node in edges[other].values()}
            for neighbors, probability in (successors, 0.31), (predecessors, 0.385):
                unburnt = rng.permutation(sorted(neighbors - {state, *burning})).tolist()
                for neighbor in unburnt[: rng.geometric(1 - probability) - 1]:
                    burning.append(neighbor)
                    add_edge(state, neighbor)
        if rng.random() < 0.2:
            add_edge(state, state)
    return edges


def generate_stamina_samples(rng, symbol_count, density, state_count=50):
    """As in the STAMINA competition: accepted random walks, and rejected edits of such walks.

    Of 20,000 words, 1,500 distinct ones form the test set, and `density` of the others remain.
    """
    edges = draw_forest_fire_dfa(rng, state_count, symbol_count)
    accepting = [not targets or rng.random() < 0.5 for targets in edges]

    def draw_accepted():
        state, word = 0, []
        while not (accepting[state] and rng.random() < 1 / (1 + 2 * len(edges[state]))):
            word.append([*edges[state]][int(rng.random() * len(edges[state]))])
            state = edges[state][word[-1]]
            if len(word) > 50:
                state, word = 0, []
        return word

    def draw_rejected():
        state, word = 0, draw_accepted()
        for _ in range(rng.poisson(3)):
            index, kind = int(rng.random() * (len(word) + 1)), int(rng.random() * 3)
            word[index : index + (kind > 0)] = [int(rng.random() * symbol_count)] * (kind < 2)
        for symbol in word:
            if (state := edges[state].get(symbol)) is None:
                return word
        return draw_rejected() if accepting[state] else word

    words = [(tuple(draw_accepted() if i % 2 else draw_rejected()), i % 2) for i in range(20_000)]
    distinct = list(dict.fromkeys(words))
    if sum(label for _, label in distinct) < 1500:
        return generate_stamina_samples(rng, symbol_count, density, state_count)
    test = {distinct[index] for index in rng.choice(len(distinct), 1500, replace=False)}
    training = [word for word in words if word not in test]
    training = training[: int(density * len(training))]
    return encode_words(training, symbol_count), encode_words(sorted(test), symbol_count)
