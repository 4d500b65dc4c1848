"""DTensor, DDP and FSDP2 with two gloo processes on loopback. They start once, and run all the checks."""

import json

import pytest
import torch

from .distributed_checks import CHECKS, PROCESSES, run_checks


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("distributed")
    torch.multiprocessing.spawn(run_checks, (folder,), PROCESSES)
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(PROCESSES)]


@pytest.mark.parametrize("name", CHECKS)
def test_two_processes_agree_with_one(name, failures):
    for rank, found in enumerate(failures):
        assert found[name] is None, f"rank {rank}: {found[name]}"
