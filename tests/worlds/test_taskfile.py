import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import larl
from larl.worlds.taskfiles.reading import read_task

EXAMPLES = Path(__file__).parents[2] / "examples"
MAP = """\
task = "Get the clé, then the door."
[grid]
map = '''
k.@.D
..L..
'''
legend = { k = "clé", D = "door", L = "lava" }
reward = "F(clé & F door) & G !lava"
"""
WORLD = """\
import gymnasium
def make(size=2):
    return gymnasium.make("FrozenLake-v1", desc=["S" + "F" * (size - 2) + "G"])
def labels(observation, action, next_observation, info):
    return {%r}
"""


@pytest.fixture(autouse=True)
def private_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def write_and_read_task(directory, text, encoding="utf-8"):
    directory.mkdir(exist_ok=True)
    (directory / "task.toml").write_bytes(text.encode(encoding))
    return read_task(directory / "task.toml")


def run_actions(task, actions):
    env = task.make_env()
    env.reset(seed=0)
    return [env.step(action)[1:3] for action in actions][-1]


def test_a_map_terminates_when_its_formula_is_satisfied_or_violated(tmp_path):
    task = write_and_read_task(tmp_path, MAP)
    assert run_actions(task, [3, 3, 1, 1, 1, 1]) == (1, True)
    assert run_actions(task, [1, 1]) == (0, False)
    assert run_actions(task, [2]) == (0, True)
    assert sorted(task.propositions) == ["clé", "door", "lava"]


@pytest.mark.parametrize(
    ("reward", "expected"),
    [
        ('["door", "door"]', (1, True)),
        ('{initial = "s", edges = [{from = "s", when = "door", to = "s", reward = -2}]}', (-2, 0)),
    ],
)
def test_a_reward_may_be_milestones_or_a_machine(tmp_path, reward, expected):
    task = write_and_read_task(tmp_path, MAP.replace('"F(clé & F door) & G !lava"', reward))
    assert run_actions(task, [1, 1, 1]) == expected


def test_a_file_saved_on_windows_with_an_indented_map_is_the_same_task(tmp_path):
    windows_text = (
        MAP.replace("k.@.D", "    k.@.D  ").replace("..L..", "    ..L..\n").replace("\n", "\r\n")
    )
    task, clean = (
        write_and_read_task(tmp_path, windows_text, "utf-8-sig"),
        write_and_read_task(tmp_path, MAP),
    )
    assert (task.truth, task.grid.objects) == (clean.truth, clean.grid.objects)


def test_code_comes_from_beside_the_file_even_if_two_modules_share_a_name(tmp_path):
    text = 'env = "world:make"\nlabels = "world.py:labels"\nenv_options = { size = 5 }'
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "world.py").write_text(WORLD % name)
        task = write_and_read_task(tmp_path / name, text)
        assert task.labels(0, 0, 0, {}) == {name}
        assert task.make_env().observation_space.n == 5
        assert "size" not in str(task.source)


def test_wrappers_are_applied(tmp_path):
    text = 'env = "Taxi-v4"\nwrappers = ["gymnasium.wrappers:FlattenObservation"]'
    assert write_and_read_task(tmp_path, text).make_env().observation_space.shape == (500,)


def test_the_examples_train():
    dungeon = larl.train(EXAMPLES / "dungeon.toml", steps=1_500)
    assert [record.source for record in dungeon.advice] == ["user"]
    assert larl.evaluate(dungeon.policy, EXAMPLES / "dungeon.toml", episodes=1).mean_return == 1
    seen = larl.check(EXAMPLES / "taxi.toml")
    assert seen.labels[frozenset({"dropoff"})] == seen.rewards[20]


def test_a_run_does_not_resume_on_another_map(tmp_path):
    larl.train(write_and_read_task(tmp_path, MAP), steps=20, out=tmp_path / "run")
    moved = write_and_read_task(tmp_path, MAP.replace("..L..", ".L..."))
    with pytest.raises(larl.LarlError, match="map was"):
        larl.train(moved, steps=40, out=tmp_path / "run", resume=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no environment"),
        ("env = Taxi-v4", "line 1"),
        ("env = \u201cTaxi-v4\u201d", "curly"),
        ('env =\xa0"Taxi-v4"', r"env =\\xa0"),
        ("env = " + "[" * 5_000, "not valid TOML"),
        ("env = 3", "'env' is 3"),
        ('env = "Taxi-v4"\nlables = "a:b"', "Did you mean labels"),
        ('env = "Taxi-v4"\nversion = 2', "must be 1"),
        ('env = "Taxi-v4"\n[propositions]\na = "x"\nlabels = "a:b"', "move 'labels' to the top"),
        ('env = "Taxi-v4"\nlabels = "labels"', "module:function"),
        ('env = "Taxi-v4"\nlabels = "absent:labels"', "absent.py beside the task file"),
        ('env = "Taxi-v4"\nlabels = "math:labels"', "math has no labels"),
        ('env = "Taxi-v4"\nlabels = "math:pi"', "is a float"),
        ('env = "Taxi-v4"\nadvice = "F ("', "In 'advice'"),
        (MAP + 'advice = "F door"', "move 'advice' to the top"),
        ('env = "Taxi-v4"\n' + MAP, r"both \[grid\] and 'env'"),
        (MAP.replace("reward", "#"), "'reward' is missing"),
        (MAP.replace("F door", "F dor"), "dor, which the map does not have"),
        (MAP.replace("!lava", "!door"), "never be earned"),
        (MAP.replace("@", "."), "no start"),
        ('propositions = ["Door"]\n' + MAP, "have Door, but the legend has door"),
        (MAP + "slip = nan", "slip"),
    ],
)
def test_an_error_names_its_file(tmp_path, text, message):
    with pytest.raises(larl.LarlError, match=rf"(?s)task\.toml.*{message}"):
        write_and_read_task(tmp_path, text)


def test_an_error_in_the_users_module_names_its_line(tmp_path):
    (tmp_path / "broken.py").write_text("\n1 / 0")
    with pytest.raises(larl.LarlError, match=r"ZeroDivisionError.*broken\.py, line 2"):
        write_and_read_task(tmp_path, 'env = "Taxi-v4"\nlabels = "broken:labels"')


@settings(max_examples=150)
@given(st.integers(0, len(MAP)), st.integers(0, 12), st.text("\"'[]{}=,.#@&!(\n 1kF", max_size=4))
def test_a_mutated_file_gives_a_task_or_a_larl_error(tmp_path_factory, at, cut, insert):
    try:
        task = write_and_read_task(
            tmp_path_factory.getbasetemp(), MAP[:at] + insert + MAP[at + cut :]
        )
    except larl.LarlError as error:
        assert "task.toml" in str(error)
    else:
        assert task.make_env().reset(seed=0)[0] >= 0


def test_advice_can_be_a_file_beside_the_task(tmp_path):
    advice = larl.Dfa.milestones("clé", "door")
    advice.save(tmp_path / "asked.json")
    assert (
        write_and_read_task(tmp_path, 'advice = "asked.json"\n' + MAP).advice["default"] == advice
    )


def test_a_map_whose_goal_is_unreachable_is_refused_and_not_called_solved(tmp_path):
    task = write_and_read_task(tmp_path, MAP.replace("k.@.D\n..L..", "k.@#D\n..L#."))
    with pytest.raises(larl.LarlError, match="no reward can be reached"):
        larl.train(task, out=tmp_path / "run")
    with pytest.raises(larl.LarlError, match="no reward can be reached"):
        larl.compare(task, methods="plan", advice=["none"], seeds=1, workers=1)
