"""The quantized ops, bit for bit."""

import itertools

import numpy as np
import oracles
import pytest
import torch
import torch.ao.quantization.fx._decomposed  # registers torch.ops.quantized_decomposed
from op_table import COMPARISONS, QUANTIZED

import torchext

from .checks import assert_same
from .tensors import STORAGES, every_value, random_bits

pytestmark = pytest.mark.usefixtures("path")
CODES = (torch.uint8, torch.int8)
# Scales of a, b and the result: equal, ties at every other code, saturating, extreme, and seeded ones.
SCALES = [
    (1.0, 1.0, 1.0),
    (0.5, 0.25, 1.0),
    (0.1, 0.1, 0.2),
    (0.1, 0.3, 0.6),
    (1 / 255, 1 / 127, 1 / 255),
    (3.0, 7.0, 1e-3),
    (1e-20, 3e-20, 1e-36),
    (1e18, 1e17, 1e36),
    *np.exp(np.random.default_rng(0).uniform(-5, 0, (8, 3))).tolist(),
]


def decomposed(name, a, a_q, b, b_q, out_q=None):
    def limits(dtype):
        return torch.iinfo(dtype).min, torch.iinfo(dtype).max, dtype

    ops = torch.ops.quantized_decomposed
    x, y = (ops.dequantize_per_tensor(codes, *q, *limits(codes.dtype)) for codes, q in [(a, a_q), (b, b_q)])
    real = (x - y) * (x - y) if name == "squared_difference" else getattr(torch, name)(x, y)
    return real if out_q is None else ops.quantize_per_tensor(real, *out_q, *limits(a.dtype))


def arguments(name, a, b, scales=(0.02, 0.03, 0.05), offsets=(100, 128, 3)):
    """`offsets` are the zero points, counted from the lowest code."""
    a_q, b_q, out_q = (
        (scale, torch.iinfo(x.dtype).min + offset) for x, scale, offset in zip((a, b, a), scales, offsets, strict=True)
    )
    return (a, a_q, b, b_q) if name in COMPARISONS else (a, a_q, b, b_q, out_q)


@pytest.mark.parametrize("name", QUANTIZED)
@pytest.mark.parametrize("dtypes", list(itertools.product(CODES, repeat=2)), ids=str)
def test_all_pairs_of_codes_equal_torch(name, dtypes):
    a, b = every_value(dtypes[0]).repeat_interleave(256), every_value(dtypes[1]).repeat(256)
    for scales, offsets in zip(
        SCALES, itertools.cycle([(128, 128, 128), (0, 255, 1), (255, 0, 255), (77, 131, 0), (3, 3, 40)])
    ):
        args = arguments(name, a, b, scales, offsets)
        assert_same(getattr(torchext.quantized, name)(*args), decomposed(name, *args))


@pytest.mark.parametrize("name", ["maximum", "squared_difference", "le"])
@pytest.mark.parametrize(
    "shapes",
    [
        ((), ()),
        ((0, 3), (3,)),
        ((67,), ()),
        ((53, 3), (3,)),
        ((37, 1), (67,)),
        ((2, 19, 7, 7), (19, 1, 1)),
        ((3, 30_011), (3, 1)),
    ],
    ids=str,
)
def test_broadcasting_and_strides(name, shapes):
    a, b = (random_bits(shape, torch.uint8, seed) for seed, shape in enumerate(shapes))
    for store in STORAGES.values():
        for x, y in [(store(a), b), (b, store(a))]:
            args = arguments(name, x, y)
            assert_same(getattr(torchext.quantized, name)(*args), getattr(oracles.quantized, name)(*args))


def test_qparams_are_pairs_and_the_memory_format_is_kept():
    x = random_bits((2, 5, 3, 4), torch.int8).contiguous(memory_format=torch.channels_last)
    named = torchext.QParams(scale=0.5, zero_point=-3)
    actual = torchext.quantized.minimum(x, named, x, (0.25, 1), named)
    assert_same(actual, oracles.quantized.minimum(x, (0.5, -3), x, (0.25, 1), (0.5, -3)))
    assert actual.stride() == x.stride()
