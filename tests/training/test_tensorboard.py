"""The log that `train(tensorboard=...)` writes, read back from its event file."""

import struct
from collections import defaultdict

import pytest
from support.corridor import Corridor, labels

import larl

event_pb2 = pytest.importorskip("tensorboardX.proto.event_pb2")


def read_summaries(directory):
    """By tag, (step, value). A record is a length, a checksum, the event and another checksum."""
    (file,) = directory.iterdir()
    data, offset, summaries = file.read_bytes(), 0, defaultdict(list)
    while offset < len(data):
        (length,) = struct.unpack_from("<Q", data, offset)
        event = event_pb2.Event.FromString(data[offset + 12 : offset + 12 + length])
        offset += 16 + length
        for value in event.summary.value:
            summaries[value.tag].append((event.step, value))
    return summaries


def test_the_log_holds_the_events_the_episodes_and_the_values(tmp_path):
    run = larl.train("errand-4-3-2-0", steps=600, tensorboard=tmp_path)
    summaries = read_summaries(tmp_path)
    for event in run.events:
        texts = summaries[f"events/{event.kind}/text_summary"]
        assert any(step == event.step for step, _ in texts)
    assert [value.simple_value for _, value in summaries["episode/return"]] == run.returns
    assert sum(value.simple_value for _, value in summaries["episode/length"]) == 600
    assert summaries["policy/share"][-1][1].simple_value == pytest.approx(run.exact.share)
    assert summaries["hypothesis/states"][-1][1].simple_value == len(run.machine)
    assert summaries["hypothesis/machine"][-1][1].image.encoded_image_string.startswith(b"\x89PNG")


def test_a_failed_run_is_logged_to_its_end(tmp_path):
    with pytest.raises(RuntimeError):
        larl.train(Corridor(fail_at=50), labels, tensorboard=tmp_path)
    assert read_summaries(tmp_path)["events/stopped/text_summary"][0][0] == 50


def test_a_bad_directory_is_refused_before_any_step(tmp_path):
    (tmp_path / "file").touch()
    env = Corridor()
    with pytest.raises(larl.LarlError, match="Cannot write to"):
        larl.train(env, labels, tensorboard=tmp_path / "file")
    assert env.calls == 0
