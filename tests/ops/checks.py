"""Assertions, from the strictest to the loosest."""

import numpy as np
import oracles
import pytest
import torch
from oracles.arrays import compute_type, quietly, to_array, to_bytes, to_integers, ulp_error
from oracles.reductions import total_to_shape

import torchext

from .tensors import tensor

ROUNDING_MODES = ("floor", "trunc")


def assert_nowhere(wrong, actual, expected):
    if wrong.any():
        first = tuple(np.argwhere(wrong)[0].tolist())
        raise AssertionError(f"{wrong.sum()} of {wrong.size} wrong; at {first}: {actual[first]}, not {expected[first]}")


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    actual, expected = to_bytes(actual), to_bytes(expected)
    assert_nowhere((actual != expected).any(-1), actual, expected)


def assert_same(actual, expected):
    """Equal, zeros in sign too; any NaN is as good as another."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    actual, expected = to_array(actual), to_array(expected)
    same = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
    assert_nowhere(~(same | (np.isnan(actual) & np.isnan(expected))), actual, expected)


def assert_within_ulps(actual, exact, ulps):
    assert actual.shape == exact.shape
    values = to_array(actual)
    wrong_sign = (np.signbit(values) != np.signbit(exact)) & ~np.isnan(exact)
    assert_nowhere((ulp_error(actual, exact) > ulps) | wrong_sign, values, exact)


@quietly
def assert_sum(actual, terms, shape, compute_dtype=None):
    """`actual` is `terms` summed to `shape`: a few roundings of each term in the compute type, and one of the sum."""
    exact, magnitude = total_to_shape(terms, shape), total_to_shape(np.abs(terms), shape)
    assert actual.shape == exact.shape
    info, values = torch.finfo(actual.dtype), to_array(actual)
    compute_eps = np.finfo(compute_type(compute_dtype or actual.dtype)).eps
    allowed = info.eps * (np.abs(exact) / 2 + info.tiny) + 8 * compute_eps * magnitude
    assert_nowhere(~(np.abs(values - exact) <= allowed), values, exact)


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, equal_nan=True, check_device=False)


def call_binary(name, a, b, **options):
    """`name` is a binary op, or a rounding mode of `div`."""
    if name in ROUNDING_MODES:
        return torchext.div(a, b, rounding_mode=name, **options)
    return getattr(torchext, name)(a, b, **options)


def check_binary(name, a, b, **options):
    actual, expected = call_binary(name, a, b, **options), oracles.elementwise.binary(name, a, b, **options)
    if name == "pow" and expected.is_floating_point():
        assert actual.dtype == expected.dtype
        assert_within_ulps(actual, oracles.elementwise.unrounded(name, a, b), 1)
    else:
        assert_same(actual, expected)
    return actual


def check_where_defined(name, a, b):
    """Checks the op against its oracle, or that it refuses what torch refuses."""
    try:
        dtype = oracles.elementwise.result_dtype(name, a, b)
    except RuntimeError:
        with pytest.raises(RuntimeError):
            call_binary(name, a, b)
        return
    if name in ROUNDING_MODES and not dtype.is_floating_point and isinstance(b, torch.Tensor):
        b = tensor(to_integers(b) + (to_array(b) == 0), b.dtype)
    check_binary(name, a, b)
