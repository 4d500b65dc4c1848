"""What a call allocates, and what a program prints."""

import os
import subprocess
import sys
from pathlib import Path

import torch

import torchext


def allocations(work):
    """The size in bytes of each piece of tensor memory that `work` asks for."""
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    return [event.nbytes() for event in profile.kineto_results.events() if event.nbytes() > 0]


def run_python(*arguments):
    """A fresh interpreter that finds this torchext from any folder."""
    environment = {**os.environ, "PYTHONPATH": str(Path(torchext.__file__).parents[1])}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


def output_of(program, *arguments):
    """What a fresh interpreter prints. It must succeed."""
    finished = run_python("-c", program, *arguments)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout.strip()
