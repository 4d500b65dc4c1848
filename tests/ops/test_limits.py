"""Memory and stack: what is allocated, what cannot be, and how a deep graph is freed."""

import pytest
import torch
from op_table import ARITHMETIC
from probes import allocations, output_of

import torchext

from .tensors import operands, uniform

MIB = 2**20
# These run in processes of their own, since a failure is a crash.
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


def test_work_that_cannot_fit_in_memory_raises():
    assert output_of(IMPOSSIBLE_WORK).split() == ["True"] * 6


def test_a_graph_100000_ops_deep_runs_and_is_freed():
    assert output_of(DEEP_GRAPH) == "1.0"


@pytest.mark.parametrize("name", ARITHMETIC)
def test_backward_allocates_little_but_its_gradients(name):
    a, b = (x.requires_grad_() for x in operands(name, (2048, 1024), (1024,)))
    result = getattr(torchext, name)(a, b)
    upstream = torch.ones(()).expand_as(result)
    assert a.nbytes <= sum(allocations(lambda: torch.autograd.grad(result, (a, b), upstream))) < a.nbytes + 2 * MIB


@pytest.mark.parametrize("reduce", [torchext.sum_of, torchext.mean_of])
def test_fused_reductions_allocate_nothing_of_the_broadcast_size(reduce):
    a, b = (x.requires_grad_() for x in operands("squared_difference", (512, 1, 64), (512, 64)))
    assert 0 < sum(allocations(lambda: reduce("squared_difference", a, b, -1).sum().backward())) < 16 * MIB


def test_one_hot_sum_allocates_no_one_hot():
    labels = uniform((65_536,), torch.int64, 0, 1024)
    assert 0 < sum(allocations(lambda: torchext.one_hot_sum(labels, 1024))) < 4 * MIB
