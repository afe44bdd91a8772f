import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.automata import any_names

from larl.automata import Dfa, Trace, read_file, read_sample, write_traces
from larl.errors import LarlError

EXAMPLES = Path(__file__).parents[1] / "examples"
TRACES = [
    Trace([{"café", "mail"}, (), {"office"}], [0, -0.5, 1], True),
    Trace([{"office"}], [0], False),
]
CSV = """episode,labels,reward,terminated
1,café&mail,0,false
1,,-0.5,false
1,office,1,true
2,office,0,false
"""
SEMICOLONS = CSV.replace(",", ";").replace(".", ",")


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, name="traces.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return read_file(tmp_path / name)

    return read_text


@pytest.mark.parametrize("name", ["traces-v1.jsonl", "traces-v1.csv"])
def test_saved_examples_are_still_read_and_written(name, tmp_path):
    assert read_file(EXAMPLES / name) == TRACES
    write_traces(tmp_path / name, TRACES)
    assert (tmp_path / name).read_bytes() == (EXAMPLES / name).read_bytes()


steps = st.tuples(st.sets(any_names, max_size=2), st.floats(allow_nan=False, allow_infinity=False))


@given(
    st.lists(
        st.tuples(st.lists(steps, min_size=1, max_size=3), st.none() | st.booleans()), max_size=3
    )
)
def test_any_names_and_rewards_round_trip(tmp_path_factory, episodes):
    traces = [Trace(*zip(*rows, strict=True), terminated) for rows, terminated in episodes]
    for suffix in ("jsonl", "csv"):
        path = tmp_path_factory.getbasetemp() / f"any.{suffix}"
        write_traces(path, traces)
        assert read_file(path) == traces


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace(",", "\t"),
        CSV.replace(",", ", ").replace("&", " & "),
        CSV.replace("-0.5", '"-0,5"'),
        CSV.replace("-0.5", "\N{MINUS SIGN}5E-1"),
        CSV.replace("\n", ",,\n"),
        "".join(f"x,{line}\n" for line in CSV.splitlines()),
        CSV.replace("\n1,,", "\n\n,,,\n 1 ,,") + "\n , \n",
        "sep=;\n" + SEMICOLONS.replace("true", "WAHR").replace("false", "FALSCH"),
        '\ufeffRun 3, "final";;;\r\n;;;\r\n'
        + SEMICOLONS.replace("episode;labels;reward", "Episode; LABELS ;Reward").replace(
            "\n", "\r\n"
        ),
    ],
)
@pytest.mark.parametrize("name", ["traces.CSV", "export.txt"])
def test_a_spreadsheets_file_equals_the_clean_one(read_text, text, name):
    assert read_text(text, name) == TRACES


@pytest.mark.parametrize(
    ("delimiter", "cells", "rewards"),
    [
        (",", ["1.250"], [1.25]),
        (";", ["1,250"], [1.25]),
        (";", ["1.250", "0.5"], [1.25, 0.5]),
        (";", ["1.234,5", "1 000"], [1234.5, 1000]),
        (",", ['"1,234.5"', '"1,000,000"'], [1234.5, 1e6]),
    ],
)
def test_a_number_is_read_as_the_rest_of_its_file_suggests(read_text, delimiter, cells, rewards):
    rows = [("episode", "labels", "reward"), *(("1", "", cell) for cell in cells)]
    assert read_text("\n".join(map(delimiter.join, rows)))[0].rewards == rewards


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (CSV.replace("reward", "score"), 1, "no column named 'reward'"),
        (CSV.replace("terminated", "Reward"), 1, "Two columns"),
        (CSV.replace("-0.5", "-0,5"), 3, "5 cells"),
        (CSV.replace("-0.5", ""), 3, "not a blank"),
        (CSV.replace("-0.5", "nan"), 3, "plain number"),
        (CSV.replace("-0.5", "1e999"), 3, "finite"),
        (CSV.replace("-0.5", '"1,000"'), 3, "decimal or thousands"),
        ("Title\n" + SEMICOLONS.replace(";1;", ";1.000;"), 5, "decimal or thousands"),
        (CSV.replace("1,,", ",,"), 3, "episode is blank"),
        (CSV + "1,mail,0,false\n", 6, "continues after"),
        (CSV.replace("2,office", "1,office"), 5, "continues after"),
        (CSV.replace("2,office,0", "1,,-0.5"), 5, "continues after"),
        (CSV + "2,office,0,false\n" * 3 + "1,,-0.5,false\n", 9, "continues after"),
        (CSV + "Total,,0.5,\n", 6, "if it is a total"),
        (CSV + '3,"mail, office",0,\n', 6, "one name or several"),
        (CSV.replace("true", "maybe"), 4, "true, false or blank"),
        (CSV.replace("2,office", '2,"office'), 5, "Not valid CSV"),
    ],
)
def test_an_ambiguous_csv_names_the_file_the_line_and_the_cause(read_text, text, line, cause):
    with pytest.raises(LarlError, match=rf"traces\.csv, line {line}: .*{cause}"):
        read_text(text)


def test_a_line_inside_a_quoted_cell_is_not_a_row(read_text):
    (trace,) = read_text('episode,labels,reward\n1,a,0\n1,"x\n1,a,0\ny",1\n1,a,0\n')
    assert trace == Trace([{"a"}, {"x\n1,a,0\ny"}, {"a"}], [0, 1, 0])


def test_another_encoding_gets_a_message(read_text):
    with pytest.raises(LarlError, match="UTF-8"):
        read_text(CSV.encode("cp1252"))


def test_a_name_is_never_written_as_a_spreadsheet_formula(tmp_path):
    write_traces(tmp_path / "t.csv", [Trace([{"=1+1"}], [0])])
    assert '1,"""=1+1""",0,' in (tmp_path / "t.csv").read_text()


EPISODES = [
    {"labels": [sorted(x) for x in t.labels], "rewards": t.rewards, "terminated": t.terminated}
    for t in TRACES
]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + "\r\n\r\n".join(map(json.dumps, EPISODES)),
        "\n".join(
            json.dumps({"id": 1} | e, separators=(",", ":"), sort_keys=True) for e in EPISODES
        ),
        "\n".join(json.dumps(e, separators=(" , ", " : ")) for e in EPISODES),
        "\n".join(json.dumps({"info": {"labels": [["x"]]}} | e) for e in EPISODES),
        json.dumps(EPISODES),
        json.dumps(EPISODES, indent=2),
    ],
)
@pytest.mark.parametrize("name", ["traces.jsonl", "traces.json"])
def test_json_in_any_layout_gives_the_same_traces(read_text, text, name):
    assert read_text(text, name) == TRACES


@pytest.mark.parametrize("name", ["], [", "]]", '"], ["', '"labels": [['])
def test_names_that_look_like_json_stay_names(read_text, name):
    line = json.dumps({"labels": [[name], ["a"]], "rewards": [0, 1]})
    assert read_text(line, "t.jsonl") == [Trace([{name}, {"a"}], [0, 1])]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"labels": [["a"]], "rewards": [0', "Not valid JSON"),
        ('{"labels": ["a"], "rewards": [0]}', "A label is"),
        ('{"labels": [[1]], "rewards": [0]}', "A label is"),
        ('{"labels": [["a"]], "rewards": [NaN]}', "finite number"),
        ('{"labels": [["a"]], "rewards": [0, 1]}', "1 labels but 2 rewards"),
        ('{"labels": [["a"]], "rewards": [0], "terminated": "no"}', "'terminated'"),
        ('{"labels": [["a"]], "rewards": [0], "version": 2}', "reads version 1"),
        ('{"labels": [["a"]], "reward": [0]}', "An episode looks like"),
    ],
)
def test_an_invalid_json_line_is_named(read_text, line, cause):
    with pytest.raises(LarlError, match=rf"t\.jsonl, line 3: .*{cause}"):
        read_text(f"{json.dumps(EPISODES[0])}\n\n{line}\n", "t.jsonl")


def test_lines_are_whole_across_the_blocks_of_a_large_file(tmp_path):
    traces = [Trace([{"a"}, ()] * size, [size] * 2 * size) for size in (1, 20_000, *range(1, 200))]
    for name in ("large.jsonl", "large.csv"):
        write_traces(tmp_path / name, traces)
        assert read_file(tmp_path / name) == traces


@pytest.mark.parametrize("header", ["3 2", "3 2:0"])
def test_a_word_is_its_symbols_then_an_end_whose_reward_is_the_flag(read_text, header):
    assert read_text(f"{header}\n1 0\n0 2 1 0\n-1 1 1\n", "words.txt") == [
        Trace([{"end"}], [1]),
        Trace([{"1"}, {"0"}, {"end"}], [0, 0, 0]),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2 2\n1 0\n", "line 1: .*declares 2 words but the file holds 1"),
        ("1 2\n1 3 0 1\n", "line 2: The word has 2 symbols"),
        ("1 2:1\n1 1 a:3\n", "line 1: .*attributes"),
        ("1 2\n7 0\n", "line 2: A word starts with"),
        ("1 2\n1 1 end\n", "line 2: .*reserved for the end"),
    ],
)
def test_invalid_words_are_named(read_text, text, cause):
    with pytest.raises(LarlError, match=cause):
        read_text(text, "words.txt")


def test_an_automaton_is_not_a_sample():
    with pytest.raises(LarlError, match="holds an automaton"):
        read_sample(EXAMPLES / "dfa-v1.json")


@pytest.mark.parametrize("name", ["traces.csv", "traces.jsonl"])
def test_an_accent_saved_as_two_characters_is_the_same_name(read_text, tmp_path, name):
    write_traces(tmp_path / name, TRACES)
    apart = (tmp_path / name).read_text("utf-8").replace("\\u00e9", "é").replace("é", "e\u0301")
    traces = read_text(apart, name)
    assert traces == TRACES
    assert Dfa.milestones("cafe\u0301", "office").accepts(traces[0].labels)


def test_csv_is_written_only_as_it_can_be_read_back(tmp_path):
    like_a_list = [Trace([{"a"}, {"b"}, {"a,b"}], [0, 0, 1])]
    write_traces(tmp_path / "traces.csv", like_a_list)
    assert read_file(tmp_path / "traces.csv") == like_a_list
    with pytest.raises(LarlError, match="too long for CSV"):
        write_traces(tmp_path / "traces.csv", [Trace([{"a" * 200_000}], [0])])
