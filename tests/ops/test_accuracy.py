"""`pow`, `power`, `exp` and `log` in units in the last place, and their special values."""

import ctypes
import ctypes.util

import numpy as np
import pytest
import torch
from oracles.arrays import to_array, to_tensor
from oracles.elementwise import exact_unary

import torchext

from .checks import assert_close, assert_same, assert_within_ulps, check_binary
from .pow_pairs import REGIONS, pow_pairs
from .tensors import FLOATS, HALVES, INF, INTEGERS, NAN, edge_values, every_value, random_bits, tensor, uniform

pytestmark = pytest.mark.usefixtures("path")
every_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)
SHORTCUTS = (0, 1, 2, 3, 4, 5, -1, -2, -3, 0.5, -0.5, 1.5, 1 / 3, 2.2)
UNARY = [
    *(("power", {"exponent": exponent}) for exponent in (1.0, 2.0, 3.0, 0.5, -0.5, -1.0, 0.0, 2.2)),
    ("power", {"exponent": -2.5, "scale": 0.3, "shift": 1.7}),
    ("power", {"exponent": 3.0, "scale": -1.0}),
    *((name, {"base": base}) for name in ("exp", "log") for base in (None, -1, 2.0, 10.0, 0.5, 1.0078125)),
    *((name, {"base": base, "scale": -0.3, "shift": 1.7}) for name in ("exp", "log") for base in (None, 3.0)),
]


def wide_sample(dtype):
    """Every value of a half type; else all exponents, the range where exp is finite, and the neighbours of 1."""
    if dtype in HALVES:
        return every_value(dtype)
    reach = 1.2 * np.log(torch.finfo(dtype).max)
    spans = [uniform((2000,), dtype, low, high) for low, high in [(-reach, reach), (-4, 4), (0.99, 1.01)]]
    return torch.cat([random_bits((4000,), dtype), edge_values(dtype), *spans])


@every_float
@pytest.mark.parametrize("region", REGIONS)
def test_pow_is_within_one_ulp(dtype, region):
    check_binary("pow", *pow_pairs(region, 20_000, dtype))


@every_float
@pytest.mark.parametrize("exponent", SHORTCUTS)
def test_pow_shortcuts_are_within_one_ulp(dtype, exponent):
    x = wide_sample(dtype)
    check_binary("pow", x, exponent)


@every_float
@pytest.mark.parametrize("base", [2, 10, 0.5, -2, 1, 0.999])
def test_pow_of_a_number_is_within_one_ulp(dtype, base):
    check_binary("pow", base, wide_sample(dtype))


@every_float
def test_pow_has_the_special_values_of_the_c_library(dtype):
    c_pow = ctypes.CFUNCTYPE(*[ctypes.c_double] * 3)(("pow", ctypes.CDLL(ctypes.util.find_library("m"))))
    special = [0.0, -0.0, 1.0, -1.0, INF, -INF, NAN]
    ordinary = [0.5, -0.5, 2.0, -2.0, 3.0, -3.0, 2.5, -2.5, 255.0, -255.0, 4096.0]
    for a_values, b_values in [(special, special + ordinary), (ordinary, special), ([-0.5, -2.0], [0.5, -2.5])]:
        expected = tensor([[c_pow(a, b) for b in b_values] for a in a_values], dtype)
        a, b = tensor(a_values, dtype), tensor(b_values, dtype)
        assert_same(torchext.pow(a[:, None], b), expected)
        assert_same(torch.stack([torchext.pow(a, number) for number in b_values], 1), expected)
        assert_same(torch.stack([torchext.pow(number, b) for number in a_values]), expected)


@every_float
@pytest.mark.parametrize(("name", "parameters"), UNARY, ids=str)
def test_unary_ops_are_within_two_ulps(dtype, name, parameters):
    x = wide_sample(dtype)
    actual = getattr(torchext, name)(x, **parameters)
    assert actual.dtype == dtype
    assert_within_ulps(actual, exact_unary(name, x, **parameters), 2)


@pytest.mark.parametrize("dtype", [torch.bool, *INTEGERS], ids=str)
@pytest.mark.parametrize("name", ["power", "exp", "log"])
def test_unary_ops_of_integers_give_the_default_dtype(dtype, name):
    x = edge_values(dtype)
    actual = getattr(torchext, name)(x, scale=0.5)
    assert actual.dtype == torch.float32
    assert_within_ulps(actual, exact_unary(name, x, scale=0.5), 2)


@pytest.mark.parametrize(("name", "parameters"), UNARY, ids=str)
def test_unary_gradients(name, parameters):
    x = uniform((1031,), low=0.5).requires_grad_()
    scale, exponent = parameters.get("scale", 1), parameters.get("exponent")
    argument = scale * to_array(x).astype(np.float64) + parameters.get("shift", 0)
    log_base = 1 if parameters.get("base") in (None, -1) else np.log(parameters["base"])
    if name == "power":
        slope = exponent * argument ** (exponent - 1)
    else:
        slope = log_base * np.exp(log_base * argument) if name == "exp" else 1 / (argument * log_base)
    getattr(torchext, name)(x, **parameters).sum().backward()
    assert_close(x.grad, to_tensor(scale * slope, torch.float32))
