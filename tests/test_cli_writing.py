"""`torchext convert` writes a whole file or none, in bounded memory, and shows progress."""

import os
import resource
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from cli_runner import cli_fixture  # noqa: F401
from probes import run_python
from safetensors.torch import save_file

from torchext.cli import main

PACK = "--from NCHW --to NC1HWC0"
TARGETS = ["y.npy", "y.bin", "y.safetensors"]


@pytest.fixture(autouse=True)
def source(cli):
    np.save("x.npy", np.ones((1, 3, 4, 4), dtype=np.float32))


@pytest.mark.parametrize("target", TARGETS)
def test_overwrites_only_with_force_and_keeps_permissions(cli, target):
    Path(target).write_text("precious")
    Path(target).chmod(0o640)
    assert "--force" in cli.refuses(f"convert x.npy {target} {PACK}")
    cli.ok(f"convert x.npy {target} {PACK} --force")
    assert Path(target).stat().st_size >= 1024
    assert Path(target).stat().st_mode & 0o777 == 0o640
    assert set(os.listdir()) == {"x.npy", target}


@pytest.mark.parametrize("target", TARGETS)
def test_a_new_file_has_the_usual_permissions(cli, target):
    cli.ok(f"convert x.npy {target} {PACK}")
    assert Path(target).stat().st_mode == Path("x.npy").stat().st_mode


def test_converts_in_place_with_force(cli):
    assert "--force" in cli.refuses(f"convert x.npy x.npy {PACK}")
    cli.ok(f"convert x.npy x.npy {PACK} --force")
    assert np.load("x.npy").shape == (1, 1, 4, 4, 16)


def test_a_folder_is_never_replaced(cli):
    Path("y.npy").mkdir()
    assert "not a regular file" in cli.refuses(f"convert x.npy y.npy {PACK} --force")


def test_a_file_that_appears_meanwhile_is_kept(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: Path("y.npy").write_text("precious"))
    assert main(f"convert x.npy y.npy {PACK}".split()) == 1
    assert Path("y.npy").read_text() == "precious"


@pytest.mark.parametrize("target", TARGETS)
def test_running_out_of_room(cli, target):
    Path(target).write_text("precious")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        message = cli.refuses(f"convert x.npy {target} {PACK} --force")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"cannot write {target}" in message
    assert "File too large" in message


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_while_writing(cli, monkeypatch, signal_number):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal_number))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    try:
        assert "interrupted" in cli.refuses(f"convert x.npy y.safetensors {PACK}")
    finally:
        signal.signal(signal.SIGINT, previous)


def test_a_terminal_shows_progress_with_names_as_text(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert main(["convert", "x.npy", "[bold]y.npy", *PACK.split()]) == 0
    shown = capsys.readouterr().err
    assert "100%" in shown
    assert "Writing [bold]y.npy" in shown


MEASURE_PEAK = """
import re, sys
from pathlib import Path
from torchext.cli import main

def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

main("convert small.safetensors warm.safetensors --from ND --to NZ --cast float16".split())
before = peak()
main("convert big.safetensors packed.safetensors --from ND --to NZ --cast float16".split())
print(peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_peak_memory_is_the_output_and_one_tensor():
    save_file({"w": torch.ones(512, 512)}, "small.safetensors")
    rows = np.random.default_rng(0).integers(100, 2048, size=48)  # Mixed sizes can fragment the heap.
    save_file({f"w{i}": torch.ones(count, 1024) for i, count in enumerate(rows)}, "big.safetensors")
    result = run_python("-c", MEASURE_PEAK)
    assert result.stderr == ""
    largest = rows.max() * 1024 * 4
    assert int(result.stdout.split()[-1]) <= Path("packed.safetensors").stat().st_size + largest
