"""A real Dask scheduler and two worker processes, all on loopback."""

import json
import shutil
import socket
import subprocess
import sys
import time

import pytest
from support.task_files import write_walk_task

import larl

pytestmark = pytest.mark.cluster

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
SWEEP = {"methods": "paper", "advice": "none", "seeds": 6, "steps": 20_000, "episodes": 2}


@pytest.fixture
def short_connect_timeout():
    pytest.importorskip("distributed")
    with pytest.importorskip("dask").config.set({"distributed.comm.timeouts.connect": "2s"}):
        yield


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, its process, and the workers' processes."""
    distributed = pytest.importorskip("distributed")
    processes = []

    def start_process(program, *arguments):
        working_directory = tmp_path / f"machine-{len(processes)}"
        working_directory.mkdir()
        command = [sys.executable, "-m", f"distributed.cli.{program}", *arguments, *LOOPBACK]
        processes.append(subprocess.Popen(command, cwd=working_directory))

    try:
        scheduler_file = tmp_path / "scheduler.json"
        start_process("dask_scheduler", "--port", "0", "--scheduler-file", scheduler_file)
        while not (scheduler_file.exists() and scheduler_file.read_text().endswith("}")):
            assert processes[0].poll() is None
            time.sleep(0.1)
        address = json.loads(scheduler_file.read_text())["address"]
        for _ in range(2):
            start_process("dask_worker", address, "--no-nanny", "--nthreads", "1")
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes[0], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_local_results(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    address, _, workers = cluster
    walk = write_walk_task(tmp_path / "only-here")
    local = larl.compare(["traffic-2", walk], workers=1, **SWEEP)

    def inject_failure(done, total):
        if done == 0:
            shutil.rmtree(walk.parent)  # The workers have no copy of their own to read.
        if done == 3:
            workers[0].kill()

    remote = larl.compare(
        ["traffic-2", walk], scheduler=address, on_progress=inject_failure, **SWEEP
    )
    sys.modules.pop("walk_rules")
    assert workers[0].wait() != 0
    assert not remote.failures
    assert remote.groups == local.groups


def test_every_kind_of_run_gives_the_local_results(cluster):
    """Transfer, offline, discovered labels, a team and the grid model."""
    task = "errand-4-3-2-0"
    log = larl.train(task, steps=1_500)
    inputs = {"methods": ["transfer", "offline"], "world_model": log.world_model, "log": log}
    sweeps = [
        {"tasks": task, **inputs},
        {"tasks": task, "labels": "auto"},
        {"tasks": ["rendezvous-2", "MiniGrid-Empty-Random-6x6-v0"], "methods": "plan"},
    ]
    for sweep in sweeps:
        settings = {**sweep, "advice": "none", "seeds": 1, "steps": 600, "episodes": 2}
        remote = larl.compare(scheduler=cluster[0], **settings)
        assert not remote.failures
        assert remote.groups == larl.compare(workers=1, **settings).groups


@pytest.mark.usefixtures("short_connect_timeout")
def test_losing_the_scheduler_keeps_the_finished_runs(cluster, tmp_path):
    address, scheduler, _ = cluster
    settings = {**SWEEP, "out": tmp_path / "out", "seeds": 12, "stop_when_solved": False}

    def inject_failure(done, total):
        if done == 1:
            scheduler.kill()

    with pytest.raises(larl.LarlError, match="disconnected"):
        larl.compare("traffic-2", scheduler=address, on_progress=inject_failure, **settings)
    assert larl.compare("traffic-2", workers=1, **settings).reused >= 1


@pytest.mark.usefixtures("short_connect_timeout")
def test_an_address_with_no_scheduler_is_explained():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(larl.LarlError, match="No Dask scheduler answers"):
            larl.compare("traffic-2", scheduler=f"127.0.0.1:{unused.getsockname()[1]}", **SWEEP)
