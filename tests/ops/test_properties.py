"""Random shapes, strides, offsets, dtypes and special values against the oracles."""

import oracles
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from op_table import ARITHMETIC, BINARY, COMPARISONS, QUANTIZED
from oracles.layouts import SOURCES
from oracles.reductions import terms_of
from oracles.slopes import gradient_terms

import torchext

from .checks import ROUNDING_MODES, assert_close, assert_same, assert_same_bits, assert_sum, check_where_defined
from .strategies import any_values, broadcastable, dtypes, seeds, shapes, stored
from .tensors import FLOATS, INTEGERS, random_bits, uniform

pytestmark = pytest.mark.usefixtures("path")
floats = st.sampled_from(FLOATS)


def axes(ndim):
    return st.lists(st.integers(0, ndim - 1), unique=True)


@given(st.data(), st.sampled_from(BINARY + ROUNDING_MODES), shapes(), dtypes, st.none() | dtypes)
def test_binary_ops(data, name, shape, dtype, other_dtype):
    a = data.draw(any_values(shape, dtype))
    b = data.draw(any_values(data.draw(broadcastable(shape)), other_dtype or dtype))
    check_where_defined(name, *((a, b) if data.draw(st.booleans()) else (b, a)))


@given(st.data(), st.sampled_from(ARITHMETIC), shapes(1), floats, floats, seeds)
def test_fused_sums_and_their_gradients(data, name, shape, a_dtype, b_dtype, seed):
    a, b = (
        data.draw(stored(uniform(data.draw(broadcastable(shape)), dtype, 0.5, 2, seed + side))).requires_grad_()
        for side, dtype in enumerate((a_dtype, b_dtype))
    )
    terms = terms_of(name, a, b)
    result = torchext.sum_of(name, a, b, data.draw(axes(terms.ndim)) if terms.ndim else None, keepdim=True)
    assert_sum(result, terms, result.shape)
    upstream = data.draw(stored(uniform(result.shape, result.dtype, seed=seed)))
    gradients = torch.autograd.grad(result, (a, b), upstream)
    for x, actual, shares in zip((a, b), gradients, gradient_terms(name, a, b, upstream), strict=True):
        assert_sum(actual, shares, x.shape, result.dtype)


@given(st.data(), shapes(0, 3), st.sampled_from(INTEGERS), st.integers(0, 9), st.sampled_from(["off", "wrap"]))
def test_one_hot_and_its_sum(data, shape, dtype, depth, rule):
    indices = data.draw(stored(uniform(shape, dtype, -11, 11, data.draw(seeds))))
    options = {
        "axis": data.draw(st.integers(-len(shape) - 1, len(shape))),
        "ignore_index": data.draw(st.none() | st.integers(-11, 11)),
        "out_of_range": rule,
    }
    result_dtype = data.draw(dtypes)
    hot = torchext.one_hot(indices, depth, 3, 2, dtype=result_dtype, **options)
    assert_same(hot, oracles.one_hot(indices, depth, 3, 2, dtype=result_dtype, **options))
    weight_shape = [data.draw(st.sampled_from([3 if size == 1 else size, 1])) for size in hot.shape]
    weights = data.draw(stored(uniform(weight_shape, data.draw(dtypes), 0, 4)))
    options |= {"dim": data.draw(st.none() | axes(hot.ndim)), "keepdim": data.draw(st.booleans())}
    assert_close(*(module.one_hot_sum(indices, depth, weights, **options) for module in (torchext, oracles)))


@given(st.data(), st.sampled_from(list(SOURCES)), dtypes, st.none() | st.integers(1, 20), st.integers(1, 20))
def test_layouts(data, layout, dtype, c0, groups):
    plain = data.draw(st.sampled_from(SOURCES[layout]))
    shape = data.draw(shapes(1, 5, 1) if plain == "ND" else shapes(len(plain), len(plain), 1))
    if layout in ("FRACTAL_Z", "FRACTAL_Z_3D"):
        shape[plain.index("N")] *= groups
    else:
        groups = 1
    assume(layout != "FRACTAL_Z_C04" or shape[plain.index("C")] <= 4)
    x = data.draw(stored(random_bits(shape, dtype)))
    options = {"c0": None if layout == "NC1HWC0_C04" else c0, "groups": groups}
    packed = torchext.transdata(x, plain, layout, **options)
    assert_same_bits(packed, oracles.transdata(x, plain, layout, **options))
    y = data.draw(stored(packed))
    assert_same_bits(
        *(module.transdata(y, layout, plain, shape=shape, groups=groups) for module in (torchext, oracles))
    )


@given(st.data(), st.sampled_from(QUANTIZED), shapes(), st.sampled_from([torch.uint8, torch.int8]))
def test_quantized_ops(data, name, shape, dtype):
    qparams = st.tuples(st.floats(2**-20, 2**20, width=32), st.integers(torch.iinfo(dtype).min, torch.iinfo(dtype).max))
    a, b = (data.draw(any_values(data.draw(broadcastable(shape)), dtype)) for _ in range(2))
    args = a, data.draw(qparams), b, data.draw(qparams), *([] if name in COMPARISONS else [data.draw(qparams)])
    assert_same(*(getattr(module.quantized, name)(*args) for module in (torchext, oracles)))
