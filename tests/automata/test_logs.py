"""Logs with one row per step give the same traces in every container and layout."""

import gzip
import json
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from larl.automata import (
    Trace,
    parse_column_options,
    read_sample,
    read_step_table,
    write_traces,
)
from larl.errors import LarlError

TRACES = [
    Trace([{"key", "mail"}, (), {"door"}], [0, -0.5, 1], True),
    Trace([{"door"}, {"key"}], [0, 0], False),
]
LABELS = [["key", "mail"], [], ["door"], ["door"], ["key"]]
LOG = {
    "episode": [1, 1, 1, 2, 2],
    "labels": ["&".join(names) for names in LABELS],
    "reward": [0.0, -0.5, 1.0, 0.0, 0.0],
    "terminated": [False, False, True, False, False],
}
TIMES = [datetime(2024, 3, 20, 9, 59, 58) + timedelta(seconds=step) for step in range(5)]
WRITERS = {
    "log.csv": lambda frame, path: frame.to_csv(path),
    "log.csv.gz": lambda frame, path: frame.to_csv(path, index=False, na_rep="NA"),
    "log.jsonl": lambda frame, path: frame.to_json(
        path, orient="records", date_format="iso", lines=True
    ),
    "log.jsonl.gz": lambda frame, path: frame.to_json(
        path, orient="records", date_format="iso", lines=True
    ),
    "log.json": lambda frame, path: frame.to_json(
        path, orient="records", date_format="iso", indent=2
    ),
    "log.parquet": lambda frame, path: frame.to_parquet(path),
}
FRAMES = {"pandas": lambda frame: frame, "polars": pl.from_pandas, "arrow": pa.Table.from_pandas}


def read_traces(source, columns=None):
    return list(read_sample(source, columns).iter_traces())


def make_frame(**changes):
    return pd.DataFrame({k: v for k, v in (LOG | changes).items() if v is not None})


@pytest.fixture(params=[*WRITERS, *FRAMES])
def read_frame(request, tmp_path):
    """Read a pandas DataFrame after converting it to each kind of source."""

    def read_frame(frame, columns=None):
        if request.param in FRAMES:
            return read_traces(FRAMES[request.param](frame), columns)
        WRITERS[request.param](frame, tmp_path / request.param)
        return read_traces(tmp_path / request.param, columns)

    return read_frame


@pytest.fixture
def read_csv(tmp_path):
    def read_csv(text, columns=None):
        (tmp_path / "log.csv").write_text(text, encoding="utf-8")
        return read_traces(tmp_path / "log.csv", columns)

    return read_csv


def test_labels_may_be_joined_names_lists_or_arrays(read_frame):
    with_nulls = [cell or None for cell in LOG["labels"]]
    arrays = [np.array(names, object) for names in LABELS]
    for labels in (LOG["labels"], with_nulls, pd.Categorical(with_nulls), LABELS, arrays):
        assert read_frame(make_frame(labels=labels)) == TRACES


@pytest.mark.parametrize("collection", [set, frozenset, tuple])
def test_a_cell_may_hold_any_collection(collection, read_csv):
    cells = list(map(collection, LABELS))
    assert read_traces(make_frame(labels=cells)) == TRACES
    assert read_csv(make_frame(labels=cells).to_csv()) == TRACES
    assert read_traces(pl.DataFrame(LOG | {"labels": pl.Series(cells, dtype=pl.Object)})) == TRACES


def test_a_pandas_column_may_mix_types_and_the_index_may_hold_fields():
    frame = make_frame(
        labels=[{"key": True, "mail": 1, "door": False}, pd.NA, "door", {"door"}, ["key"]]
    )
    assert read_traces(frame.set_index("episode")) == TRACES
    assert read_traces(pl.LazyFrame(LOG)) == TRACES


@pytest.mark.parametrize("flag_type", [bool, int])
def test_each_proposition_may_have_a_boolean_column(read_frame, flag_type):
    flags = {n: [flag_type(n in names) for names in LABELS] for n in ("key", "mail", "door")}
    frame = make_frame(labels=None, action=[0, 1, 0, 1, 1], x=[0, 1, 2, 3, 4], **flags)
    assert read_frame(frame) == TRACES
    assert read_frame(frame, {"labels": ["key"]})[1].labels == [set(), {"key"}]


def test_more_boolean_columns_than_an_integer_has_bits():
    flags = np.random.default_rng(0).random((5, 150)) < 0.5
    frame = make_frame(labels=None, **{f"p{i}": column for i, column in enumerate(flags.T)})
    expected = [{f"p{i}" for i in np.flatnonzero(row)} for row in flags]
    assert [*trace.labels for trace in read_traces(frame)] == expected


def test_columns_maps_fields_to_other_names(read_frame):
    frame = make_frame(episode=None, labels=None, reward=[9] * 5, run=[7] * 5, r=LOG["reward"])
    frame = frame.assign(env=LOG["episode"], seen=LABELS)
    options = ["episode=env,run", "labels=seen", "reward=r"]
    assert read_frame(frame, parse_column_options(options)) == TRACES


def test_episodes_may_be_interleaved(read_frame):
    assert read_frame(make_frame().iloc[[0, 3, 1, 4, 2]]) == TRACES


@pytest.mark.parametrize("order", [{"step": [0, 1, 2, 0, 1]}, {"timestamp": TIMES}])
def test_rows_are_sorted_by_step_or_timestamp(read_frame, order):
    frame = make_frame(**order)
    for rows in ([4, 3, 2, 1, 0], [2, 1, 0, 4, 3], [4, 0, 2, 3, 1], [3, 0, 1, 4, 2]):
        assert read_frame(frame.iloc[rows]) == TRACES


@pytest.mark.parametrize(
    "timestamps",
    [
        [10, 10, 11, 12, 12],
        [time.strftime("%d.%m.%Y %H:%M:%S") for time in TIMES],
        [time.strftime("%m/%d/%Y %I:%M:%S %p") for time in TIMES],
        [time.strftime("%H:%M:%S") for time in TIMES],
        ["2024-10-27T02:59+02:00", "2024-10-27T02:00+01:00", *["2024-10-27T01:01Z"] * 3],
    ],
)
def test_a_newest_first_log_is_reversed_with_its_ties(read_csv, timestamps):
    frame = make_frame(timestamp=timestamps)
    assert read_csv(frame[::-1].to_csv()) == read_csv(frame.to_csv()) == TRACES


def test_a_column_that_may_not_be_a_timestamp_needs_a_decision():
    frame = make_frame(time=[3, 2, 1, 2, 1], terminated=None)
    with pytest.raises(LarlError, match="'time' decreases"):
        read_traces(frame)
    assert read_traces(frame, {"timestamp": None})[0].rewards == [0, -0.5, 1]
    assert read_traces(frame, {"timestamp": "time"})[0].rewards == [1, -0.5, 0]


def test_done_is_termination_unless_the_episode_is_truncated(read_frame):
    done = {"terminated": None, "done": [False, False, True, False, True]}
    assert read_frame(make_frame(**done, truncated=[False] * 4 + [True])) == TRACES
    assert [trace.terminated for trace in read_frame(make_frame(**done))] == [True, True]


def test_done_at_a_possible_time_limit_is_unknown(read_csv):
    text = "episode,labels,reward,done\n1,a,0,0\n1,b,1,1\n2,,0,0\n2,a,0,1\n3,a,0,0\n3,,0,1\n4,c,0,1"
    assert [trace.terminated for trace in read_csv(text)] == [True, None, None, True]
    assert [trace.terminated for trace in read_csv(text, {"terminated": "done"})] == [True] * 4


@pytest.mark.parametrize("marker", ["NA", "nan", "NaN", "None", "null", "#N/A", "<NA>"])
def test_a_missing_value_is_no_proposition_unless_it_is_quoted(read_csv, tmp_path, marker):
    assert read_csv(make_frame().to_csv(index=False).replace(",,", f",{marker},")) == TRACES
    write_traces(tmp_path / "out.csv", [Trace([{marker}], [0])])
    assert read_traces(tmp_path / "out.csv") == [Trace([{marker}], [0])]


def test_propositions_that_look_alike_are_reported(read_csv, caplog):
    read_csv("episode,labels,reward\n1,a&A&door,0")
    assert not caplog.messages
    (trace,) = read_csv("episode,labels,reward\n1,door,0\n1,Door.,0")
    assert trace.labels == [{"door"}, {"Door."}]
    assert "'Door.' and 'door' are read as different" in caplog.text


def test_short_rows_and_trailing_delimiters_keep_their_position(read_csv):
    text = 'episode,labels,reward,terminated\n1,key&mail,0\n1,,-0.5,no\n\n1, "door",1,yes,,\n'
    assert read_csv(text + '2, "door",0,no\n2,key,0,no') == TRACES


def test_a_step_table_has_the_other_fields_in_step_order():
    frame = make_frame(labels=None, obs=[[i, i] for i in range(5)], step=[0, 1, 2, 0, 1])
    table = read_step_table(frame[::-1], required=["observation"])
    assert table.bounds.tolist() == [0, 3, 5] and not table.has_field("labels")
    assert table.parse_column("observation", tuple).to_array()[:, 0].tolist() == [0, 1, 2, 3, 4]
    assert table.get_terminations().tolist() == [0, 0, 1, 0, 0]
    assert str(table.make_error(1, "cause")) == "The DataFrame, row 3 (from 0): cause"


@pytest.mark.parametrize("convert", FRAMES.values())
@pytest.mark.parametrize("cells", [[[1, 2], [12], [], None], [["a"], [""], [], ["a", None]]])
def test_each_distinct_list_is_parsed_once(convert, cells):
    frame, calls = pd.DataFrame({"episode": 1, "reward": 0, "obs": cells * 3}), []
    read_step_table(convert(frame)).parse_column("observation", calls.append)
    assert calls == cells


def test_a_log_without_rows_has_no_episodes(read_csv):
    assert read_csv("episode,labels,reward,done,timestamp") == read_traces(make_frame()[:0]) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("labels\n1,0,a\n1,0,b\n2,0,a\n2,0,b\n1,0,a\n1,0,c", "line 6: .*began on line 2"),
        ("labels,step\n1,0,a,0\n1,0,b,1\n1,0,c,0", "line 4: .*this step twice"),
        ("labels,timestamp\n1,0,a,2\n1,0,b,1\n1,0,c,2", "equal values"),
        ("labels,timestamp\n1,0,a,2\n1,0,b,2\n2,0,c,1", "constant within each"),
        ("labels,timestamp\n1,0,a,01/02/2024\n1,0,b,02/01/2024", "day first or month first"),
        ("labels,timestamp\n1,0,a,1\n1,0,b,soon", "line 3: .*'soon'.*'timestamp': None"),
        ('labels\n1,0,"a\nb"\n\n1,x,c', "line 5: In the column 'reward'"),
        ('labels\n1,0,a\n1,0,"b\n1,0,c', "line 3: .*never closed"),
        ("labels\n1,0,{'a': 1}", "line 2: .*not a list of names"),
        ("key\n1,0,true\n1,0,treu", "line 3: In the column 'key'"),
        ("seen\n1,0,key", "line 1: Found no column named 'labels'"),
    ],
)
def test_an_ambiguous_log_is_rejected_with_its_cause(read_csv, text, message):
    with pytest.raises(LarlError, match=message):
        read_csv(f"episode,reward,{text}")


@pytest.mark.parametrize(
    ("source", "columns", "message"),
    [
        (make_frame(reward=[0, np.nan, 0, 0, 0]), None, r"DataFrame, row 1 \(from 0\): .*blank"),
        (make_frame(), {"run": "episode"}, "has the key 'run'"),
        (make_frame(), {"episode": "run"}, "no column named 'run'"),
        (make_frame(), ["episode"], "Give a dict"),
        (TRACES, {"episode": "run"}, "has no columns"),
    ],
)
def test_an_invalid_argument_is_rejected(source, columns, message):
    with pytest.raises(LarlError, match=message):
        read_sample(source, columns)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("log.csv.gz", gzip.compress(b"episode,labels,reward\n1,a,0\n")[:-6], "complete gzip"),
        ("log.parquet", b"PAR1", "not a valid Parquet"),
        ("log.jsonl", json.dumps({"episode": 1, "reward": 0}).encode() + b"\n\n[]", "line 3 is"),
    ],
)
def test_a_corrupt_file_is_named(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(LarlError, match=f"{name}.*{message}"):
        read_sample(tmp_path / name)


@pytest.mark.parametrize("note", ["x" * 99, '"' + "line\n" * 20 + '"'], ids=["plain", "multiline"])
def test_a_csv_file_is_read_across_chunks(read_csv, note):
    """The file has 3 MB, new values in every chunk, and ragged rows."""
    steps = range(25_000)
    rows = [f"{i // 100},e{i // 90},{i}" + (f",{note}" if i % 999 else "") for i in steps]
    text = "\n".join(["episode,labels,reward,note", *rows])
    traces = read_csv(text)
    assert [*trace.rewards for trace in traces] == list(steps)
    assert [*trace.labels for trace in traces] == [{f"e{i // 90}"} for i in steps]
    for row, cause in ("249,a,x,", "plain number"), ('249,a,0,"open', "never closed"):
        with pytest.raises(LarlError, match=f"line {text.count('\n') + 2}: .*{cause}"):
            read_csv(f"{text}\n{row}\n")
