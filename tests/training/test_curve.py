import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from support.corridor import Corridor, labels

import larl


def read_curve(run, directory):
    run.save(directory)
    return ElementTree.parse(directory / "curve.svg").getroot()


def test_events_are_marked_at_their_steps(tmp_path):
    run = larl.train(Corridor(), labels=labels, steps=400)
    run = replace(run, events=[larl.Event("hypothesis", step, "") for step in (0, 100, 400)])
    markers = read_curve(run, tmp_path).findall(".//*[@id='hypothesis']//{*}use")
    first, second, third = (float(marker.get("x")) for marker in markers)
    assert (second - first) / (third - first) == pytest.approx(1 / 4)


def test_a_run_of_one_step_can_be_plotted(tmp_path):
    run = larl.train("traffic-1", steps=1, out=tmp_path / "run")
    assert "Exact discounted value" in "".join(read_curve(run, tmp_path / "copy").itertext())


def test_heavy_libraries_load_only_on_use():
    script = (
        "import sys, larl; assert 'numpy' not in sys.modules; larl.train('traffic-1', steps=5);"
        "assert not {'matplotlib', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)
