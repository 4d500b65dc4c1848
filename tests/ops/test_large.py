"""Sizes past 32 bits and long runs. They need about 10 GB and some minutes, so only `-m large` selects them."""

import resource

import pytest
import torch
from op_table import DIFFERENTIABLE_OPS

import torchext

from .checks import check_binary
from .pow_pairs import REGIONS, pow_pairs

pytestmark = [pytest.mark.large, pytest.mark.usefixtures("device")]
ROWS, COLUMNS = 2**16 + 1, 2**15 + 3
COUNT = ROWS * COLUMNS


def marked(dtype, *shape):
    """Ones, but for a 3 in the last place, which only a 64-bit index reaches."""
    x = torch.ones(shape, dtype=dtype)
    x.view(-1)[-1] = 3
    return x


def assert_marked(x, usual, last):
    flat = x.view(-1)
    assert flat.numel() > 2**31
    assert [extreme.item() for extreme in flat[:-1].aminmax()] == [usual, usual]
    assert flat[-1].item() == last


@pytest.mark.parametrize("other_shape", [(), (COLUMNS,), (ROWS, 1)], ids=str)
def test_binary_map(other_shape):
    x, other = marked(torch.uint8, ROWS, COLUMNS), torch.full(other_shape, 2, dtype=torch.uint8)
    assert_marked(torchext.maximum(x, other), 2, 3)
    assert_marked(torchext.gt(x, other), False, True)


def test_strides_past_32_bits():
    x = marked(torch.uint8, 2**32 + 3)[:: 2**32 + 2]
    assert torchext.maximum(x, 2).tolist() == [2, 3]
    assert torchext.sum_to_shape(x, ()).item() == 4
    assert torchext.one_hot_sum(x, 4).tolist() == [0, 1, 0, 1]
    assert torchext.transdata(x, "NCHW", "NC1HWC0", c0=4).flatten().tolist() == [1, 3, 0, 0]


def test_unary_map():
    assert_marked(torchext.power(marked(torch.float16, COUNT), 2, shift=1), 4, 16)


def test_quantized_map():
    x = marked(torch.uint8, COUNT)
    assert_marked(torchext.quantized.maximum(x, (1.0, 0), x, (2.0, 0), (0.5, 1)), 5, 13)


def test_reductions():
    x = marked(torch.uint8, ROWS, COLUMNS)
    assert torchext.sum_to_shape(x, ()).item() == COUNT + 2
    assert torchext.sum_to_shape(x, (COLUMNS,)).tolist() == [ROWS] * (COLUMNS - 1) + [ROWS + 2]
    assert torchext.sum_of("squared_difference", x, 0, 1).tolist() == [COLUMNS] * (ROWS - 1) + [COLUMNS + 8]


def test_backward():
    x, s = marked(torch.float16, COUNT).requires_grad_(), torch.tensor(2.0, requires_grad=True)
    torchext.sum_of("minimum", x, s, None, dtype=torch.float32).backward()
    assert_marked(x.grad, 1, 0)
    assert s.grad.item() == 1


def test_one_hot():
    labels = torch.full((ROWS,), -1)
    labels[-1] = COLUMNS - 1
    assert_marked(torchext.one_hot(labels, COLUMNS, 3, 1, dtype=torch.uint8, out_of_range="off"), 1, 3)


def test_one_hot_sum():
    assert torchext.one_hot_sum(marked(torch.uint8, COUNT), 4).tolist() == [0, COUNT - 1, 0, 1]


@pytest.mark.parametrize(
    ("layout", "shape"), [("NC1HWC0", (1, 32, 8193, 8193)), ("FRACTAL_NZ", (2**16 + 16, 2**15))], ids=str
)
def test_reorder(layout, shape):
    packed = torchext.transdata(marked(torch.uint8, *shape), "NCHW", layout)
    assert_marked(packed, 1, 3)
    assert_marked(torchext.transdata(packed, layout, "NCHW", shape=shape), 1, 3)


def test_100000_training_steps_leak_nothing():
    samples = [(op, op.sample(requires_grad=True)) for op in DIFFERENTIABLE_OPS]

    def resident_bytes_after(steps):
        for step in range(steps):
            op, inputs = samples[step % len(samples)]
            op.call(*inputs).sum().backward()
        with open("/proc/self/statm") as statm:
            return int(statm.read().split()[1]) * resource.getpagesize()

    warm = resident_bytes_after(10_000)
    assert resident_bytes_after(100_000) - warm < 2**20


@pytest.mark.parametrize("region", REGIONS)
def test_pow_over_a_billion_pairs(region):
    for seed in range(-(-1000 // len(REGIONS))):
        check_binary("pow", *pow_pairs(region, 10**6, torch.float32, seed))
