"""The departures from torch as one module, for compilers and runtimes, which must keep them exactly."""

import torch
from torch import bfloat16, float16, inf, nan, tensor, uint8

import torchext

from .cases import assert_same

ZEROS = torch.zeros(33)
EDGES = tensor([-inf, -2.5, -1, -0.0, 0, 0.5, 1, 3, inf, nan])

# name: (function, inputs)
VALUES = {
    "uint8 < 256": (lambda x: torchext.lt(x, 256), [tensor([1], dtype=uint8)]),
    "uint8 == -100": (lambda x: torchext.eq(x, -100), [tensor([156], dtype=uint8)]),
    "bfloat16 ** 2.2": (lambda x: torchext.pow(x, 2.2), [tensor([100], dtype=bfloat16)]),
    "bfloat16 ** 257": (lambda x: torchext.pow(x, 257), [tensor([-1], dtype=bfloat16)]),
    "bfloat16 / 0-dim": (torchext.div, [tensor([100, 3], dtype=bfloat16), tensor(1.003)]),
    "55 / x": (lambda x: torchext.div(55.0, x), [tensor([55.0])]),
    "x / 41": (lambda x: torchext.div(x, 41.0), [tensor([41.0, 82.0])]),
    "square root": (lambda x: torchext.pow(x, 0.5), [tensor([-inf, -0.0, 4.0])]),
    "inverse square root": (lambda x: torchext.pow(x, -0.5), [tensor([-inf, -0.0, 4.0])]),
    "minimum of zeros": (torchext.minimum, [ZEROS, -ZEROS]),
    "maximum of zeros": (torchext.maximum, [-ZEROS, ZEROS]),
    "maximum of edges": (torchext.maximum, [EDGES[:, None].clone(), EDGES]),
    "minimum with zero": (lambda x: torchext.minimum(x, 0), [EDGES]),
    "image difference": (torchext.squared_difference, [tensor([0, 255], dtype=uint8), tensor([255, 0], dtype=uint8)]),
    "integer pow": (torchext.pow, [tensor([3, -7], dtype=torch.int8), tensor([5, 3], dtype=torch.int8)]),
    "lowest / -1": (lambda a, b: torchext.div(a, b, rounding_mode="floor"), [tensor([-(2**63), 7]), tensor([-1, -2])]),
    "wide quotient": (
        lambda a, b: torchext.div(a, b, rounding_mode="trunc"),
        [tensor([2**60 + 1, -7, -8]), tensor([1, 2, 2])],
    ),
    "exact floor": (lambda a, b: torchext.div(a, b, rounding_mode="floor"), [tensor([1.0, -1.0]), tensor([0.1, 0.1])]),
    "one rounding": (
        lambda x: torchext.sum_of("abs_difference", x, 0.0, 1, dtype=float16),
        [tensor([[1 + 2**-11, 2**-40], [1, 2**-11], [inf, 0]], dtype=torch.float64)],
    ),
    "ignore_index is exact": (
        lambda i: torchext.one_hot(i, 157, ignore_index=-100),
        [tensor([156], dtype=uint8)],
    ),
}

# name: (function, inputs, upstream); the gradient is that of the last input
GRADIENTS = {
    "masked root": (lambda x: torchext.pow(x, 0.5), [tensor([0.0, 4])], tensor([0.0, 1])),
    "masked exponent": (torchext.pow, [tensor([-2.0, 2]), tensor(2.0)], tensor([0.0, 1])),
    "masked log": (torchext.log, [tensor([0.0, 4])], tensor([0.0, 1])),
    "tiny divisor": (torchext.div, [tensor([1.0]), tensor([1e-20])], tensor([1e-10])),
    "wide sum": (
        torchext.minimum,
        [torch.full([70_000], 2, dtype=float16), tensor(1.0)],
        torch.ones(70_000, dtype=float16),
    ),
    "unrounded terms": (
        torchext.squared_difference,
        [tensor([256, -256], dtype=bfloat16), tensor(0.5, dtype=bfloat16)],
        torch.ones(2, dtype=bfloat16),
    ),
}


class Departures(torch.nn.Module):
    def __init__(self, table):
        super().__init__()
        self.table = table

    def forward(self, inputs):
        return {name: row[0](*inputs[name]) for name, row in self.table.items()}

    def sample(self):
        return {name: [x.clone() for x in row[1]] for name, row in self.table.items()}


def assert_exact(actual, expected):
    assert_same(actual, expected)
    assert torch.equal(actual.signbit() & (actual == 0), expected.signbit() & (expected == 0))
