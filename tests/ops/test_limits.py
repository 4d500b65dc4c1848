"""Memory and stack: what is allocated, what cannot be, and how a deep graph is freed."""

import subprocess
import sys

import pytest
import torch
from op_table import ARITHMETIC

import torchext

from .tensors import operands, uniform

MIB = 2**20
IMPOSSIBLE_WORK = """
import resource, torch, torchext
labels, long = torch.arange(4), torch.ones(1).expand(10**6)
# Without a limit, a system that overcommits would grant the memory.
resource.setrlimit(resource.RLIMIT_DATA, (2**35, 2**35))
for call in [
    lambda: torchext.one_hot(labels, 10**12),
    lambda: torchext.one_hot(torch.tensor([10**12])),
    lambda: torchext.one_hot_sum(labels, 10**12),
    lambda: torchext.maximum(long[:, None], long),
    lambda: torchext.sum_of("maximum", long[:, None], long, ()),
    lambda: torchext.transdata(torch.ones(1000, 1, 1, 1), "NCHW", "NC1HWC0", c0=10**9),
]:
    try:
        call()
    except RuntimeError as error:
        print("allocate" in str(error))
"""
DEEP_GRAPH = """
import torch, torchext
x = torch.ones(1, requires_grad=True)
for run_backward in (False, True):
    y = x
    for _ in range(100_000):
        y = torchext.maximum(y, 0.0)
    if run_backward:
        y.backward(retain_graph=True)
    del y
print(x.grad.item())
"""


def output_of(program):
    """From a process of its own, since a failure here is a crash."""
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.split()


def test_work_that_cannot_fit_in_memory_raises():
    assert output_of(IMPOSSIBLE_WORK) == ["True"] * 6


def test_a_graph_100000_ops_deep_runs_and_is_freed():
    assert output_of(DEEP_GRAPH) == ["1.0"]


def bytes_allocated(function):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
        function()
    events = profile.profiler.kineto_results.events()
    return sum(max(event.nbytes(), 0) for event in events if event.name() == "[memory]")


@pytest.mark.parametrize("name", ARITHMETIC)
def test_backward_allocates_little_but_its_gradients(name):
    a, b = (x.requires_grad_() for x in operands(name, (2048, 1024), (1024,)))
    result = getattr(torchext, name)(a, b)
    upstream = torch.ones(()).expand_as(result)
    assert a.nbytes <= bytes_allocated(lambda: torch.autograd.grad(result, (a, b), upstream)) < a.nbytes + 2 * MIB


@pytest.mark.parametrize("reduce", [torchext.sum_of, torchext.mean_of])
def test_fused_reductions_allocate_nothing_of_the_broadcast_size(reduce):
    a, b = (x.requires_grad_() for x in operands("squared_difference", (512, 1, 64), (512, 64)))
    assert 0 < bytes_allocated(lambda: reduce("squared_difference", a, b, -1).sum().backward()) < 16 * MIB


def test_one_hot_sum_allocates_no_one_hot():
    labels = uniform((65_536,), torch.int64, 0, 1024)
    assert 0 < bytes_allocated(lambda: torchext.one_hot_sum(labels, 1024)) < 4 * MIB
