import subprocess
import sys
from pathlib import Path

PROGRAM = """
import os, subprocess, sys, time
import larl
from support.inference import make_chain, sample_episodes

traces = sample_episodes(make_chain(*"abcadbea"), 40, seed=0, steps=100)
larl.infer(traces, timeout=0.2, method="paper")
# The solver holds the GIL, so the signal has to come from another process.
SENDER = f"import os, signal, time; time.sleep(1.5); os.kill({os.getpid()}, signal.SIGINT)"
for _ in range(2):
    sender = subprocess.Popen([sys.executable, "-c", SENDER])
    try:
        larl.infer(traces, timeout=600, method="paper")
    except KeyboardInterrupt:
        sender.wait()
    try:
        subprocess.run([sys.executable, "-c", SENDER.replace("1.5", "0")])
        time.sleep(5)
    except KeyboardInterrupt:
        print("interrupted")
"""


def test_a_second_interrupt_after_an_interrupted_sat_search_is_a_keyboard_interrupt():
    process = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        capture_output=True,
        text=True,
        timeout=300,
        cwd=Path(__file__).parents[1],
    )
    assert (process.returncode, process.stdout.split()) == (0, ["interrupted"] * 2)
