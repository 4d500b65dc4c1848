"""The examples, run briefly as a user runs them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib.image import imread

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(directory, *arguments):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "COLUMNS": "120"}
    environment["PYTHONPATH"] = os.pathsep.join([str(EXAMPLES.parent), *sys.path])
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True, timeout=300)


def table(process):
    """The numbers of each printed row, by the row's name."""
    rows = [line.split("│")[1:-1] for line in process.stdout.splitlines() if "│" in line]
    assert rows, process.stderr
    return {name.strip(): [float(re.search(r"[\d.]+", cell)[0]) for cell in cells] for name, *cells in rows}


def test_train_digits_fails_when_undertrained(tmp_path):
    process = run(tmp_path, EXAMPLES / "train_digits.py", "--epochs", "1", "--no-compile")
    rows = table(process)
    assert rows["torchext, eager"][0] == pytest.approx(rows["torch, eager"][0], abs=2)
    assert rows["torchext, eager"][0] > 50
    assert process.returncode == 1
    assert "below the required 95%" in process.stderr


@pytest.mark.parametrize(
    ("name", "steps", "least_quality"), [("quantize_colours", "2", 24), ("segment_dice", "70", 80)]
)
def test_an_example_matches_its_twin_in_less_memory(tmp_path, name, steps, least_quality):
    process = run(tmp_path, EXAMPLES / f"{name}.py", "--steps", steps)
    assert process.returncode == 0, process.stderr
    rows = table(process)
    (quality, *_, memory), (twin_quality, *_, twin_memory) = rows["torchext"], rows["torch"]
    assert quality == pytest.approx(twin_quality, rel=0.03)
    assert quality > least_quality
    assert memory < twin_memory / 2
    assert imread(tmp_path / "outputs" / f"{name}.png").std() > 0.1


def test_train_distributed_keeps_its_processes_in_step(tmp_path):
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node", "2", "--local-addr", "127.0.0.1"]
    rendezvous = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    process = run(tmp_path, *torchrun, *rendezvous, EXAMPLES / "train_distributed.py", "--epochs", "2")
    assert process.returncode == 0, process.stderr
    rows = table(process)
    assert rows["rank 0"] == rows["rank 1"]
    accuracy, *learned = rows["rank 0"]
    assert accuracy > 50
    assert all(value != initial for value, initial in zip(learned, (1, 2, 3), strict=True))
