"""Whatever the input, a parser returns or raises LarlError."""

import json
import re
from pathlib import Path
from random import Random

import pytest

from larl.automata import Dfa, parse_guard, read_file
from larl.errors import LarlError

EXAMPLES = Path(__file__).parents[1] / "examples"
TOKENS = [
    *"()[]{}\"'\\,;:&|!#-.e0 \t\n\r\x00\x1b\x85\ufeff²٣é",
    *["->", "true", "null", "NaN", "1e999", "9" * 5000, "[]", "{}", '"\\ud800"', "1,000", " U "],
]
TEXTS = {
    name: (EXAMPLES / name).read_text(encoding="utf-8")
    for name in ("dfa-v1.json", "reward-machine-v1.json", "traces-v1.jsonl", "traces-v1.csv")
} | {
    "log.csv": "episode;timestamp;a;reward;done\n1;2024-01-02 10:00;1;0,5;1\n1;01/01/2024;0;0;0\n",
    "lists.csv": """episode,step,labels,reward\n1,2,"['a', 'b']",0\n1,1,{a},1\n""",
    "steps.jsonl": '{"episode": 1, "step": 0, "labels": ["a"], "reward": 0, "done": true}\n',
    "words.txt": "2 2\n1 0\n0 2 1 0\n",
    "machine.txt": "0\n[1, 2]\n(0,1,'a&!b|True',ConstantRewardFunction(0.5)) # reward\n",
}
VALUES = [None, True, 0, -1.5, 10**400, "", "a &", [], [[]], [None], [{}], {}, {"a": 1}]


def generate_mutations(text, count):
    random = Random(text)
    for _ in range(count):
        tokens = re.findall(r"\w+|\W", text)
        for _ in range(random.randint(1, 3)):
            at = random.randrange(len(tokens) + 1)
            added = random.choices([*TOKENS, *tokens[:30]], k=random.randint(0, 1))
            tokens[at : at + random.randint(0, 2)] = added
        yield "".join(tokens)


def replace_each_value(data):
    yield from VALUES
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            for value in replace_each_value(data[key]):
                copy = data.copy()
                copy[key] = value
                yield copy


def assert_read_or_refused(read, texts):
    refused = []
    for text in texts:
        try:
            read(text)
            refused.append(False)
        except LarlError:
            refused.append(True)
    assert set(refused) == {False, True}


def make_file_reader(path):
    def read_text(text):
        path.unlink(missing_ok=True)  # Overwriting makes some file systems flush.
        path.write_text(text, encoding="utf-8")
        return read_file(path)

    return read_text


@pytest.mark.parametrize("parse", [parse_guard, Dfa.from_ltlf])
@pytest.mark.parametrize(
    "text", ['a & !(b | "c d") -> true', "F(a & X b) | G(c R WX a)", "GFa W X[!] b <-> last"]
)
def test_mutated_formulas(parse, text):
    assert_read_or_refused(parse, ["a", *generate_mutations(text, 600)])


@pytest.mark.parametrize("name", TEXTS)
def test_mutated_files(name, tmp_path):
    assert_read_or_refused(make_file_reader(tmp_path / name), generate_mutations(TEXTS[name], 300))


@pytest.mark.parametrize("name", [name for name in TEXTS if ".json" in name])
def test_json_with_a_wrong_type_anywhere(name, tmp_path):
    data, _ = json.JSONDecoder().raw_decode(TEXTS[name])
    texts = map(json.dumps, replace_each_value(data))
    assert_read_or_refused(make_file_reader(tmp_path / name), texts)
