"""A kernel's result depends neither on the number of threads nor on an element's position."""

import pytest
import torch
from op_table import ARITHMETIC, BINARY

import torchext

from .checks import ROUNDING_MODES, assert_same, assert_same_bits, call_binary
from .tensors import FLOATS, STORAGES, edge_values, operands, random_bits, uniform

pytestmark = [pytest.mark.kernel, pytest.mark.usefixtures("device")]
SHAPES = [
    ((300_007,), ()),
    ((1201, 257), (257,)),
    ((257, 1201), (257, 1)),
    ((100_003, 3), (3,)),
    ((211, 1, 7), (199, 7)),
]


def with_gradients(function, *inputs):
    leaves = [x.detach().requires_grad_() for x in inputs]
    result = function(*leaves)
    return result, *torch.autograd.grad(result, leaves, uniform(result.shape, result.dtype))


@pytest.fixture
def check_threads(set_threads):
    def check(function, *inputs):
        set_threads(1)
        serial = with_gradients(function, *inputs)
        for threads in (2, 7):
            set_threads(threads)
            for actual, expected in zip(with_gradients(function, *inputs), serial, strict=True):
                assert_same_bits(actual, expected)

    return check


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_threads_in_maps_and_reductions(shapes, dtype, check_threads):
    a, b = operands("pow", *shapes, dtype)
    check_threads(torchext.pow, a, b)
    check_threads(lambda a: torchext.sum_to_shape(a, b.shape[-1:]), a)
    for dim in (None, 0, -1):
        check_threads(lambda a, b, dim=dim: torchext.mean_of("squared_difference", a, b, dim), a, b)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_threads_in_one_hot_sums(dtype, check_threads):
    labels = uniform((2, 40_009), torch.int64, 0, 5)
    check_threads(lambda w: torchext.one_hot_sum(labels, 5, w, axis=1), uniform((2, 5, 40_009), dtype))
    check_threads(
        lambda w: torchext.one_hot_sum(labels.view(-1, 1), 5, w, axis=1, dim=0), uniform((80_018, 1, 3), dtype)
    )
    check_threads(lambda w: torchext.one_hot_sum(labels, 5, w), uniform((1, 1, 5), dtype))
    check_threads(lambda on, off: torchext.one_hot(labels, 5, on, off), uniform((), dtype), uniform((), dtype, seed=1))


def mixed_values(dtype, seed):
    """Ordinary values among rare ones, so that a vector's other lanes take every path."""
    values = torch.cat([uniform((150,), dtype, 0.1, seed=seed), random_bits((33,), dtype, seed), edge_values(dtype)])
    return values[uniform(values.shape, seed=seed).argsort()]


def check_positions(function, *inputs):
    expected = function(*inputs)
    for shift in (1, 5, 16):
        assert_same(function(*(x.roll(shift) for x in inputs)), expected.roll(shift))
    assert_same(function(*map(STORAGES["stepped"], inputs)), expected)
    assert_same(function(*(STORAGES["padded_rows"](x.view(-1, 3)) for x in inputs)), expected.view(-1, 3))
    assert_same(torch.stack([function(*alone) for alone in zip(*inputs, strict=True)]), expected)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", BINARY + ROUNDING_MODES)
def test_position_in_binary_ops(name, dtype):
    check_positions(lambda a, b: call_binary(name, a, b), mixed_values(dtype, 1), mixed_values(dtype, 2))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", ["power", "exp", "log"])
def test_position_in_unary_ops(name, dtype):
    check_positions(lambda x: getattr(torchext, name)(x, 2.5, 0.7, 0.1), mixed_values(dtype, 1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("name", ARITHMETIC)
@pytest.mark.parametrize("operand", [0, 1])
def test_position_in_gradients(name, dtype, operand):
    def gradient(a, b, upstream):
        leaves = a.detach().requires_grad_(), b.detach().requires_grad_()
        return torch.autograd.grad(call_binary(name, *leaves), leaves, upstream)[operand]

    check_positions(gradient, *(mixed_values(dtype, seed) for seed in (1, 2, 3)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("length", [3, 19, 1031])
def test_equal_rows_and_columns_have_equal_sums(dtype, length):
    rows = uniform((length,), dtype).repeat(67, 1)
    for sums in (torchext.sum_of("div", rows, 3, 1), torchext.sum_to_shape(rows.t().contiguous(), (67,))):
        assert_same_bits(sums, sums[:1].expand(67))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("result", ["value", "base", "exponent"])
def test_position_among_zero_and_negative_bases(dtype, result):
    """With nothing rarer beside them, they take a path of their own."""

    def function(a, b):
        leaves = a.detach().requires_grad_(), b.detach().requires_grad_()
        value = torchext.pow(*leaves)
        return value.detach() if result == "value" else torch.autograd.grad(value.sum(), leaves)[result == "exponent"]

    a, b = (uniform((300,), dtype, seed=1) * 2).round() / 2, (uniform((300,), dtype, seed=2) * 2).round() / 2
    beside_nans = function(*(torch.stack([x, torch.full_like(x, torch.nan)], 1) for x in (a, b)))[:, 0]
    assert_same(function(a, b), beside_nans)
    check_positions(function, a, b)
