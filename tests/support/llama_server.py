"""A real llama.cpp server on loopback, from the files that .ci/model-server installs."""

import os
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

CACHE_DIRECTORY = Path(__file__).parents[2] / ".cache"
PROGRAM, WEIGHTS = (
    CACHE_DIRECTORY / "llama.cpp/bin/llama-server",
    CACHE_DIRECTORY / "smollm2-135m.gguf",
)
MODEL = "SmolLM2-135M-Instruct"


@contextmanager
def start_llama_server(*options):
    """Yields the base URL."""
    assert PROGRAM.exists() and WEIGHTS.exists(), "run .ci/model-server first"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [PROGRAM, "-m", WEIGHTS, "--host", "127.0.0.1", "--port", str(port), "-c", "4096"]
    command += ["--threads", "1", "--parallel", "1", "--offline", "--no-webui", *options]
    one_thread = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    silenced_streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=one_thread, **silenced_streams) as process:
        try:
            _wait_until_ready(process, f"http://127.0.0.1:{port}/health")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def _wait_until_ready(process, url):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), urllib.request.urlopen(url, timeout=5):
            return
        time.sleep(0.1)
    raise RuntimeError(f"llama-server did not start (exit code {process.poll()})")
