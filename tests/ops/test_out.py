"""`out=`: written as torch writes it, and untouched by a call that fails."""

import oracles
import pytest
import torch
from op_table import BINARY

import torchext

from .checks import ROUNDING_MODES, assert_same, call_binary
from .tensors import STORAGES, operands, random_bits, storage_of, uniform

pytestmark = pytest.mark.usefixtures("path")
CALLS = {
    "tensors": lambda x, **out: torchext.div(x, x.flip(0), **out),
    "number_first": lambda x, **out: torchext.pow(2.0, x, **out),
    "number_second": lambda x, **out: torchext.maximum(x, 0.5, **out),
    "compare": lambda x, **out: torchext.compare(x, 0.5, "<", **out),
    "one_hot": lambda x, **out: torchext.one_hot(x.long().abs(), 5, 0.9, 0.1, axis=1, **out),
    "pack": lambda x, **out: torchext.transdata(x, "NCHW", "NC1HWC0", **out),
    "permute": lambda x, **out: torchext.transdata(x, "NCHW", "NHWC", **out),
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
SHAPE = (2, 5, 3, 7)


@pytest.mark.parametrize("name", BINARY + ROUNDING_MODES)
def test_every_binary_overload(name):
    x, y = operands(name, (5, 19), (19,))
    for a, b in [(x, y), (x, 1.5), (1.5, x)]:
        expected = call_binary(name, a, b)
        out = torch.empty_like(expected)
        assert call_binary(name, a, b, out=out) is out
        assert_same(out, expected)


@every_call
@pytest.mark.parametrize("store", STORAGES.values(), ids=STORAGES)
def test_keeps_its_strides_and_writes_nothing_between_them(call, store):
    x = uniform(SHAPE)
    expected = call(x)
    out, twin = (store(random_bits(expected.shape, expected.dtype)) for _ in range(2))
    assert call(x, out=out) is out
    assert out.stride() == twin.stride()
    assert_same(storage_of(out), storage_of(twin.copy_(expected)))


@every_call
def test_an_empty_one_is_resized(call):
    expected = call(uniform(SHAPE))
    assert_same(call(uniform(SHAPE), out=expected.new_empty(0)), expected)


@every_call
def test_one_of_another_shape_is_refused(call):
    expected = call(uniform(SHAPE))
    with pytest.raises(RuntimeError, match=r"out.*\[3\]"):
        call(uniform(SHAPE), out=expected.new_empty(3))


@every_call
def test_version_counter_advances(call):
    out = call(uniform(SHAPE))
    before = out._version
    call(uniform(SHAPE), out=out)
    assert out._version > before


@every_call
def test_one_that_overlaps_itself_is_refused(call):
    expected = call(uniform(SHAPE))
    with pytest.raises(RuntimeError, match=r"memory location|overlap"):
        call(uniform(SHAPE), out=expected[:1].expand(expected.shape))


@pytest.mark.parametrize("call", [CALLS[name] for name in ("tensors", "number_first", "pack")])
def test_autograd_is_refused(call):
    out = call(uniform(SHAPE))
    with pytest.raises(RuntimeError, match="out"):
        call(uniform(SHAPE).requires_grad_(), out=out)
    with pytest.raises(RuntimeError, match="out"):
        call(uniform(SHAPE), out=out.clone().requires_grad_())
    with torch.no_grad():
        assert_same(call(uniform(SHAPE).requires_grad_(), out=torch.empty_like(out)), out)


@pytest.mark.parametrize("call", [CALLS[name] for name in ("tensors", "one_hot", "pack")])
def test_a_lazily_negated_one(call):
    expected = call(uniform(SHAPE))
    assert_same(call(uniform(SHAPE), out=torch._neg_view(torch.empty_like(expected))), expected)


@pytest.mark.parametrize("name", ["maximum", "squared_difference", "pow", "div", "floor"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize("shape", [(5, 19), (3, 20_001)], ids=str)
def test_may_be_an_input(name, dtype, shape):
    a, b = operands(name, shape, shape[1:], dtype)
    a[:, ::5] = -2  # sends pow down its path for rare inputs, which must not read what was just written
    b[::2] = 3
    for pick in (lambda x: (x, b), lambda x: (b, x), lambda x: (x, x), lambda x: (x, 3)):
        out = a.clone()
        assert_same(call_binary(name, *pick(out), out=out), call_binary(name, *pick(a)))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: torchext.maximum(x[:-1], 1.0, out=x[1:]),
        lambda x: torchext.maximum(x, x[0], out=x),
        lambda x: torchext.maximum(x.t(), 1.0, out=x),
        lambda x: torchext.transdata(x.view(1, 4, 2, 2), "NCHW", "NHWC", out=x.view(1, 2, 2, 4)),
        lambda x: torchext.one_hot(x.view(torch.int32)[0], 4, 1.0, out_of_range="off", out=x),
    ],
)
def test_partial_overlap_is_refused(call):
    x = uniform((4, 4))
    with pytest.raises(RuntimeError, match=r"memory location|overlap"):
        call(x)
    assert_same(x, uniform((4, 4)))


@pytest.mark.parametrize(
    ("dtype", "out_dtype"),
    [
        (torch.float32, torch.float64),
        (torch.float64, torch.float16),
        (torch.int32, torch.float32),
        (torch.int64, torch.int8),
        (torch.float16, torch.float32),
    ],
    ids=str,
)
def test_result_is_cast_to_its_dtype(dtype, out_dtype):
    a, b = operands("maximum", (37,), (37,), dtype)
    for name in ("maximum", "lt"):
        out = call_binary(name, a, b, out=torch.empty(37, dtype=out_dtype))
        assert_same(out, getattr(oracles, name)(a, b).to(out_dtype))


@pytest.mark.parametrize(
    "call",
    [
        lambda out: torchext.maximum(uniform((2, 3)), 1.0, out=out),
        lambda out: torchext.div(out.clone(), 2, out=out),
        lambda out: torchext.maximum(out.clone(), torch.ones(4, dtype=torch.int64), out=out),
        lambda out: torchext.div(out.clone(), torch.tensor([1, 1, 0]), rounding_mode="floor", out=out),
        lambda out: torchext.one_hot(torch.tensor([0, 3]), 3, out=out),
    ],
    ids=["float_to_int", "true_division", "shapes", "zero_divisor", "index"],
)
def test_nothing_is_written_by_a_call_that_fails(call):
    out = torch.full((2, 3), 7)
    with pytest.raises(RuntimeError):
        call(out)
    assert out.tolist() == [[7] * 3] * 2
