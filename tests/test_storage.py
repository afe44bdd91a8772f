import os
import stat
import threading

import pytest

from larl.automata import Dfa, read_file
from larl.errors import LarlError
from larl.storage import write_atomically

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("target_exists", [True, False])
def test_a_symbolic_link_is_followed(tmp_path, target_exists):
    target, link = tmp_path / "target", tmp_path / "link"
    if target_exists:
        target.write_text("old")
    link.symlink_to(target)
    write_atomically(link, "new")
    assert link.is_symlink() and target.read_text() == "new"


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o750])
def test_the_mode_is_kept_during_and_after_the_write(tmp_path, mode):
    path = tmp_path / "file"
    path.touch()
    path.chmod(mode)

    def generate_chunks():
        yield "new"
        assert [get_mode(file) for file in tmp_path.iterdir()] == [mode, mode]

    write_atomically(path, generate_chunks())
    assert (get_mode(path), path.read_text()) == (mode, "new")


def test_a_new_file_has_the_default_mode_and_may_have_the_longest_name(tmp_path):
    (tmp_path / "reference").touch()
    write_atomically(tmp_path / ("x" * 255), "")
    assert get_mode(tmp_path / ("x" * 255)) == get_mode(tmp_path / "reference")


def test_a_tilde_is_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    dfa = Dfa.milestones("a")
    for path in ("~/advice.json", "~draft.json"):
        dfa.save(path)
        assert read_file(path) == dfa
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "~draft.json"]


def test_the_data_is_synced_before_the_rename_and_the_directory_after(tmp_path, monkeypatch):
    path, calls = tmp_path / "file", []

    def record_sync(descriptor):
        status = os.fstat(descriptor)
        calls.append(
            ("directory" if stat.S_ISDIR(status.st_mode) else status.st_size, path.exists())
        )

    monkeypatch.setattr(os, "fsync", record_sync)
    write_atomically(path, "new")
    assert calls == [(3, False), ("directory", True)]


def test_a_failed_write_keeps_the_old_file_and_leaves_no_temporary_file(tmp_path):
    def generate_chunks():
        yield "new"
        raise OSError(28, "No space left on device")

    (tmp_path / "file").write_text("old")
    with pytest.raises(LarlError, match="No space left"):
        write_atomically(tmp_path / "file", generate_chunks())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_named_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    write_atomically(pipe, "new")
    reader.join(timeout=10)
    assert pipe.is_fifo() and received == ["new"]
