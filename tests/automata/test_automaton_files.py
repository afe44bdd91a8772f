import ast
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from support.automata import LABELS, any_names, iter_words, list_outputs, machines

from larl.automata import Dfa, Edge, RewardMachine, difference, quote_name, read_file
from larl.errors import LarlError

EXAMPLES = Path(__file__).parents[1] / "examples"
# Two pairs of guards join the same states with different rewards.
PARALLEL_EDGES = RewardMachine(
    "start",
    [
        Edge("start", "coffee", "carrying", 0.25),
        Edge("start", "mail", "carrying", 0.5),
        Edge("carrying", "plant", ends=True),
        Edge("carrying", "office", None, 1, ends=True),
    ],
)
EDGES = """
(0,1,'a&!b|c',ConstantRewardFunction(0))  # Comments and blank lines are allowed.

(1, 1, "!b", ConstantRewardFunction(-.5))
(1,2,'b',ConstantRewardFunction(1))
(2,2,'True',ConstantRewardFunction(0))
"""


def read_machine(text):
    with TemporaryDirectory() as directory:
        Path(directory, "machine.txt").write_text(text, encoding="utf-8")
        return read_file(Path(directory, "machine.txt"))


def list_svg_texts(automaton):
    root = ElementTree.fromstring(automaton.to_svg())
    return [text.text for text in root.iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize(
    ("name", "automaton"),
    [
        ("reward-machine-v1.json", PARALLEL_EDGES),
        ("dfa-v1.json", Dfa.milestones("coffee & !plant", "office")),
    ],
)
def test_saved_examples_are_still_read_and_written(name, automaton, tmp_path):
    assert read_file(EXAMPLES / name) == automaton
    automaton.save(tmp_path / name)
    assert (tmp_path / name).read_bytes() == (EXAMPLES / name).read_bytes()


@pytest.mark.parametrize("name", ["machine.json", "machine.txt"])
def test_parallel_edges_and_unrewarded_terminations_round_trip(name, tmp_path):
    PARALLEL_EDGES.save(tmp_path / name)
    machine = read_file(tmp_path / name)
    assert machine.rewards([{"coffee"}, (), {"office"}]) == [0.25, 0, 1]
    assert machine.rewards([{"mail"}, {"plant"}, {"office"}]) == [0.5, 0, 0]
    assert len(machine.minimized()) == 2


def test_parallel_edges_are_both_drawn():
    assert {"coffee", "reward 0.25", "mail", "reward 0.5", "plant"} <= set(
        list_svg_texts(PARALLEL_EDGES)
    )


def test_without_terminal_states_the_default_is_a_self_loop_and_reward_one_terminates():
    machine = read_machine("0 # initial state" + EDGES)
    assert machine.states == ("0", "1")
    assert machine.step("0", {"b"}) == ("0", 0, False)
    assert machine.step("1", {"b"}) == ("1", 1, True)


def test_with_terminal_states_the_default_terminates_and_reward_one_need_not():
    machine = read_machine("0\n[2] # terminal state" + EDGES)
    assert machine.states == ("0", "1")
    assert machine.step("0", {"b"}) == ("0", 0, True)
    assert machine.step("1", ()) == ("1", -0.5, False)
    assert machine.step("1", {"b"}) == ("1", 1, True)
    assert read_machine("0\n[]" + EDGES).step("1", {"b"}) == ("2", 1, False)


def test_the_older_dialect_is_written_only_when_it_is_equivalent():
    machine = read_machine("0" + EDGES)
    assert "[" not in machine.to_text("advisorl")
    assert difference(read_machine(machine.to_text("advisorl")), machine) is None
    with pytest.raises(LarlError, match="exactly the edges with reward 1"):
        PARALLEL_EDGES.to_text("advisorl")


def test_code_in_a_text_file_is_refused_and_not_run(tmp_path):
    marker = tmp_path / "ran"
    code = f"open({str(marker)!r},'w')"
    (tmp_path / "m.txt").write_text(f"0\n\n(0,1,'a',ConstantRewardFunction({code}))\n")
    with pytest.raises(LarlError, match=r"m\.txt, line 3: Expected an edge"):
        read_file(tmp_path / "m.txt")
    assert not marker.exists()


@settings(max_examples=60)
@given(any_names, any_names)
def test_any_names_round_trip_in_every_format(tmp_path_factory, state, name):
    machine = RewardMachine(state, [Edge(state, quote_name(name), state, 2)])
    directory = tmp_path_factory.getbasetemp()
    for path in (directory / "any.json", directory / "any.txt"):
        machine.save(path)
        assert difference(read_file(path), machine) is None
    assert "reward 2" in list_svg_texts(machine)


@pytest.mark.parametrize("state", ['"];x[label="', "\\N\\", "<b>x</b>", "&amp;&#60;", "node"])
def test_a_name_is_drawn_as_it_is_written(state, capfd):
    assert list_svg_texts(RewardMachine(state, ())) == [state]
    assert capfd.readouterr().err == ""


def test_edges_are_numbered_where_their_order_decides():
    edges = [Edge("s", "a & b", "t"), Edge("s", "a", "u"), Edge("t", "a", "u"), Edge("t", "b", "s")]
    assert {"(1) a & b", "(2) a", "a", "b"} <= set(list_svg_texts(Dfa("s", ["u"], edges)))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.json", '{"initial": "s",\n "edges": [,]}', r"m\.json, line 2: Not valid JSON"),
        ("m.json", '{"initial": "s"}', r'm\.json: "edges" is missing'),
        ("m.json", '{"kind": "policy"}', '"kind" is "dfa" or "reward_machine"'),
        ("m.json", " \n", "empty"),
        ("m.dot", "digraph {}", "cannot be read"),
        ("m.txt", "Dear reader", "format is unknown"),
    ],
)
def test_an_invalid_file_is_rejected(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(LarlError, match=message):
        read_file(tmp_path / name)


def simulate_icarte_reader(text, word):
    """Icarte's reader keeps one edge per pair of states, and merges the terminal states to -1."""
    initial, terminals, *lines = text.splitlines()
    state, terminals, edges = int(initial.partition("#")[0]), ast.literal_eval(terminals), {}
    for line in lines:
        source, target, guard, reward = ast.literal_eval(line.replace("ConstantRewardFunction", ""))
        edges.setdefault(source, {})[-1 if target in terminals else target] = guard, reward
    outputs = []
    for label in word:
        matches = [
            (target, reward)
            for target, (guard, reward) in edges[state].items()
            if any(
                all((x.lstrip("!") in {*label, "True"}) != (x[0] == "!") for x in cube.split("&"))
                for cube in guard.split("|")
            )
        ]
        state, reward = [*matches, (-1, 0)][0]
        outputs.append((reward, state == -1))
        if state == -1:
            break
    return outputs


@example(
    RewardMachine("s", [Edge("s", "a", "t", 1), Edge("s", "b", "t", 2), Edge("t", "c", "t", 3)])
)
@given(machines)
def test_exported_text_is_equivalent_in_larl_and_in_the_original_reader(machine):
    terminal_rewards = {
        (state, reward)
        for state in machine.states
        for _, reward, terminated in (machine.step(state, label) for label in LABELS)
        if terminated and reward
    }
    if len(terminal_rewards) > len(dict(terminal_rewards)):
        with pytest.raises(LarlError, match="merge terminal states"):
            machine.to_text()
        return
    text = machine.to_text()
    assert difference(read_machine(text), machine) is None
    for word in iter_words(2):
        assert simulate_icarte_reader(text, word) == list_outputs(machine, word)


def test_two_terminal_rewards_from_one_state_are_not_exported():
    edges = [Edge("s", "a", reward=1, ends=True), Edge("s", "b", reward=-1, ends=True)]
    with pytest.raises(LarlError, match="merge terminal states"):
        RewardMachine("s", edges).to_text()
