"""Where torch's answer is wrong and ours differs: each documented case, and the rest of its kind."""

import operator

import pytest
import torch
from op_table import ARITHMETIC, COMPARISONS
from oracles.arrays import to_tensor
from oracles.slopes import gradient_terms

import torchext

from .checks import ROUNDING_MODES, assert_close, assert_same, assert_sum, call_binary, check_binary
from .tensors import FLOATS, HALVES, INF, INTEGERS, NAN, edge_values, leaf, tensor, uniform

pytestmark = pytest.mark.usefixtures("path")
every_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)
every_half = pytest.mark.parametrize("dtype", HALVES, ids=str)
with_and_without_a_graph = pytest.mark.parametrize("create_graph", [False, True], ids=["once", "graph"])


def gradient(result, x, upstream=None, create_graph=False):
    upstream = torch.ones_like(result) if upstream is None else tensor(upstream, result.dtype)
    return torch.autograd.grad(result, x, upstream, create_graph=create_graph)[0]


@pytest.mark.parametrize("name", COMPARISONS)
@pytest.mark.parametrize("dtype", [torch.bool, *INTEGERS], ids=str)
def test_integers_compare_exactly(name, dtype):
    x, compare = edge_values(dtype), getattr(operator, name)
    for number in (-100, -1, 256, 2**16, 2**24, 2**32, 2**53, -(2**63), 2**63 - 1, 2**63, 2**64 - 1):
        expected = [compare(value, number) for value in x.tolist()]
        for other in (number, tensor(number, torch.int64 if number < 2**63 else torch.uint64)):
            assert call_binary(name, x, other).tolist() == expected
            assert call_binary(name, other, x).tolist() == [compare(number, value) for value in x.tolist()]
            assert torchext.sum_of(name, x, other, None).item() == sum(expected)


@every_float
def test_a_float_tensor_compares_with_a_number_as_in_torch(dtype):
    x = tensor([0.1], dtype)
    assert [call_binary(name, x, 0.1).item() for name in COMPARISONS] == [True, False, False, True, False, True]


@pytest.mark.parametrize(
    "wrap",
    [float, lambda number: tensor(number, torch.float32), lambda number: tensor(number, torch.float64)],
    ids=["number", "float32", "float64"],
)
def test_an_operand_is_not_first_rounded_to_the_half_type(wrap):
    assert torchext.pow(tensor([100], torch.bfloat16), wrap(2.2)).item() == 25088
    assert torchext.pow(tensor([-1], torch.bfloat16), wrap(257)).item() == -1
    assert torchext.pow(tensor([-1], torch.float16), wrap(2049)).item() == -1
    assert torchext.div(wrap(1e5), tensor([100], torch.float16)).item() == 1000
    for dtype in HALVES:
        x = torch.linspace(0.5, 4, 101).to(dtype)
        for name in ARITHMETIC + ROUNDING_MODES:
            check_binary(name, x, wrap(1.003))
            check_binary(name, wrap(1.003), x)


@every_float
def test_division_by_or_of_a_number_is_a_true_division(dtype):
    x = torch.arange(1, 200).to(dtype)
    for number in (55.0, 49, 41.0):
        assert torchext.div(number, x)[int(number) - 1] == torchext.div(x, number)[int(number) - 1] == 1
        check_binary("div", number, x)
        check_binary("div", x, number)


@every_float
@pytest.mark.parametrize(("exponent", "expected"), [(0.5, [INF, 0.0]), (-0.5, [0.0, INF])])
def test_square_roots_have_c99_special_values(dtype, exponent, expected):
    x, expected = tensor([-INF, -0.0] * 20, dtype), tensor(expected * 20, dtype)
    for other in (exponent, tensor(exponent, dtype), torch.full_like(x, exponent)):
        assert_same(torchext.pow(x, other), expected)
    assert_same(torchext.power(x, exponent), expected)


@pytest.mark.parametrize("name", ["maximum", "minimum", "pow", *ROUNDING_MODES])
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_a_number_that_does_not_fit_the_integer_result_raises(name, dtype):
    x, info = tensor([100], dtype), torch.iinfo(dtype)
    for number in (info.max + 1, info.min - 1):
        for a, b in [(x, number), (number, x)]:
            with pytest.raises((RuntimeError, OverflowError)):
                call_binary(name, a, b)
    check_binary(name, x, info.max)


def test_a_wider_0dim_integer_is_used_as_it_is():
    x = tensor([200, 7], torch.uint8)
    for name in ROUNDING_MODES:
        assert_same(call_binary(name, x, torch.tensor(300)), tensor([0, 0], torch.uint8))
        assert_same(call_binary(name, x, torch.tensor(256)), tensor([0, 0], torch.uint8))
        assert_same(call_binary(name, torch.tensor(1000), x), tensor([5, 142], torch.uint8))
    assert_same(torchext.minimum(x, torch.tensor(300)), x)
    assert_same(torchext.pow(tensor([2], torch.uint8), torch.tensor(256)), tensor([0], torch.uint8))


def test_differences_of_images_do_not_wrap():
    x = tensor([0, 255], torch.uint8)
    assert_same(torchext.squared_difference(x, x.flip(0)), torch.tensor([65025, 65025]))
    assert_same(torchext.abs_difference(x, 300), torch.tensor([300, 45]))
    assert_same(torchext.abs_difference(-1, x), torch.tensor([1, 256]))


@every_float
@pytest.mark.parametrize(("name", "zero"), [("minimum", -0.0), ("maximum", 0.0)])
def test_negative_zero_is_less_than_positive_zero(dtype, name, zero):
    expected = torch.full((33,), zero, dtype=dtype)
    for a, b in [(expected, -expected), (expected, -zero), (-expected, zero), (-expected, expected[0])]:
        assert_same(call_binary(name, a, b), expected)
        assert_same(call_binary(name, b, a), expected)


# Each function of x has a slope that is not finite at the first value, and the given one at the second.
SINGULAR = {
    "sqrt": (lambda x: torchext.pow(x, 0.5), [0, 4], 0.25),
    "tensor_exponent": (lambda x: torchext.pow(x, torch.full_like(x, 0.5)), [0, 4], 0.25),
    "negative_base": (lambda x: torchext.pow(x, 0.5), [-1, 4], 0.25),
    "reciprocal": (lambda x: torchext.pow(x, -1), [0, 2], -0.25),
    "exponent": (lambda x: torchext.pow(tensor([-2, 1], x.dtype), x), [2, 2], 0),
    "divisor": (lambda x: torchext.div(1, x), [0, 2], -0.25),
    "dividend": (lambda x: torchext.div(x, tensor([0, 2], x.dtype)), [1, 1], 0.5),
    "infinite_difference": (lambda x: torchext.squared_difference(x, 1), [INF, 2], 2),
    "nan_difference": (lambda x: torchext.squared_difference(1, x), [NAN, 2], 2),
    "nan_abs_difference": (lambda x: torchext.abs_difference(x, 1), [NAN, 2], 1),
    "power": (lambda x: torchext.power(x, 0.5, 2, 2), [-1, 1], 0.5),
    "exp": (torchext.exp, [INF, 0], 1),
    "log": (torchext.log, [0, 4], 0.25),
    "sum_of": (lambda x: torchext.sum_of("pow", x[:, None], tensor([0.5, 0.5], x.dtype), 1), [0, 4], 0.5),
    "mean_of": (lambda x: torchext.mean_of("div", tensor([1, 1], x.dtype), x[:, None], 1), [0, 2], -0.25),
}
every_singularity = pytest.mark.parametrize(("function", "values", "slope"), SINGULAR.values(), ids=SINGULAR)


@every_singularity
@with_and_without_a_graph
def test_zero_upstream_times_a_non_finite_slope_is_zero(function, values, slope, create_graph):
    for dtype in FLOATS:
        x = leaf(values, dtype)
        assert_close(gradient(function(x), x, [0, 1], create_graph), tensor([0, slope], dtype))


@every_singularity
def test_zero_tangent_times_a_non_finite_slope_is_zero(function, values, slope):
    _, tangent = torch.func.jvp(function, (tensor(values, torch.float32),), (torch.tensor([0.0, 1.0]),))
    assert_close(tangent, tensor([0, slope], torch.float32))


@every_singularity
def test_masked_second_derivative_is_zero(function, values, slope):
    def curvature(x):
        first = gradient(function(x), x, [0, 1], create_graph=True)
        return torch.autograd.grad(first.sum() + 0 * x[1], x)[0]

    assert_close(curvature(leaf(values)), curvature(leaf([values[1]] * 2)))


def test_non_zero_upstream_keeps_a_non_finite_slope():
    x = leaf([0, -1])
    assert_same(gradient(torchext.pow(x, 0.5), x), torch.tensor([INF, NAN]))


@pytest.mark.parametrize("name", ARITHMETIC)
def test_zero_upstream_at_a_finite_slope_keeps_its_derivative(name):
    inputs = leaf([0.5, 3], torch.float64), leaf([1.5, 2], torch.float64)
    assert torch.autograd.gradgradcheck(getattr(torchext, name), inputs, leaf([0, 0], torch.float64))


@every_float
@with_and_without_a_graph
def test_masked_element_does_not_spoil_a_shared_gradient(dtype, create_graph):
    p = leaf(2, dtype)
    assert_close(
        gradient(torchext.pow(tensor([-2, 2], dtype), p), p, [0, 1], create_graph), tensor(2.772588722239781, dtype)
    )
    assert_close(gradient(torchext.div(p, tensor([0, 2], dtype)), p, [0, 1], create_graph), tensor(0.5, dtype))


@pytest.mark.parametrize(
    ("name", "dtype", "a", "b", "upstream"),
    [
        ("div", torch.float32, 1, 1e-20, 1e-10),
        ("div", torch.float32, 1e30, 1e25, 1e20),
        ("div", torch.float32, 1e-30, 1e-25, 1e-20),
        ("div", torch.float32, 1e-20, 1e20, 1e30),
        ("div", torch.float32, 1e30, 1e-10, 1e-20),
        ("div", torch.float32, 2.5e38, 6, 9),
        ("div", torch.bfloat16, 1, 1e-20, 1e-10),
        ("div", torch.float16, 1, 1e-3, 1e-3),
        ("div", torch.float64, 1, 1e-200, 1e-150),
        ("div", torch.float64, 1e-200, 1e200, 1e300),
        ("pow", torch.float32, 1e-30, 2, 1),
        ("pow", torch.float32, 1e30, 2, 1e-30),
        ("pow", torch.float32, 1e-20, -1, 1e-10),
        ("pow", torch.float32, 1e-20, 4, 1e30),
        ("pow", torch.bfloat16, 1e-30, 2, 1),
        ("pow", torch.float16, 300, 3, 1e-4),
        ("pow", torch.float64, 1e-200, 2, 1),
        ("pow", torch.float64, 1e200, 2, 1e-200),
        ("pow", torch.float64, 1e-200, -1, 1e-150),
    ],
    ids=str,
)
@with_and_without_a_graph
def test_gradients_neither_overflow_nor_underflow_on_the_way(name, dtype, a, b, upstream, create_graph):
    a, b, upstream = leaf([a], dtype), leaf([b], dtype), tensor([upstream], dtype)
    gradients = torch.autograd.grad(call_binary(name, a, b), (a, b), upstream, create_graph=create_graph)
    for actual, terms in zip(gradients, gradient_terms(name, a, b, upstream), strict=True):
        assert_sum(actual, terms, (1,))


@pytest.mark.parametrize(("dtype", "low", "high"), [(torch.float32, -140, 127), (torch.float64, -1060, 1023)], ids=str)
@with_and_without_a_graph
def test_a_divisor_gradient_whose_quotients_both_leave_the_range(dtype, low, high, create_graph):
    for a, upstream in (2.0**low, 2.0**high), (2.0**high, 2.0**low):
        b = leaf([0.25], dtype)
        found = gradient(torchext.div(tensor([a], dtype), b), b, [upstream], create_graph)
        assert found.item() == -(2.0 ** (low + high + 4))


@pytest.mark.parametrize("name", ["div", "pow"])
def test_float32_gradients_over_the_whole_range(name):
    a, b, upstream = (2 ** uniform((3, 20_000), torch.float64, -149, 127.9)).float()
    b = b if name == "div" else uniform(b.shape, torch.float32, -2, 2) ** 3
    narrow, wide = (
        [x.to(dtype, copy=True).requires_grad_() for x in (a, b)] for dtype in (torch.float32, torch.float64)
    )
    found = torch.autograd.grad(call_binary(name, *narrow), narrow, upstream)
    expected = torch.autograd.grad(getattr(torch, name)(*wide), wide, upstream.double())
    torch.testing.assert_close(found, tuple(x.float() for x in expected), rtol=1e-5, atol=1e-38)


@pytest.mark.parametrize(
    ("exponent", "x", "upstream"), [(2, 1e-30, 1), (-1, 1e-20, 1e-10), (3, 1e25, 1e-30), (4, 1e-20, 1e30)]
)
def test_gradients_with_a_number_exponent_stay_in_range_too(exponent, x, upstream):
    x = leaf([x])
    terms, _ = gradient_terms("pow", x, exponent, tensor([upstream], torch.float32))
    for function in (torchext.pow, torchext.power):
        assert_sum(gradient(function(x, exponent), x, [upstream]), terms, (1,))


@every_half
@with_and_without_a_graph
def test_a_wide_0dim_operand_gets_a_wide_sum(dtype, create_graph):
    x, s = torch.full((70_000,), 2, dtype=dtype), leaf(1)
    for result in (torchext.minimum(x, s), torchext.maximum(s, -x), torchext.sum_of("minimum", x, s, None)):
        assert_same(gradient(result, s, create_graph=create_graph), torch.tensor(70_000.0))
    encoded = torchext.one_hot(torch.zeros(70_000, dtype=torch.int64), 2, s, dtype=dtype)
    assert_same(gradient(encoded, s, create_graph=create_graph), torch.tensor(70_000.0))


@pytest.mark.parametrize(("dtype", "size"), [(torch.bfloat16, 256), (torch.float16, 2048)], ids=str)
@with_and_without_a_graph
def test_terms_are_not_rounded_before_the_sum(dtype, size, create_graph):
    x, s = tensor([size, -size], dtype), leaf(0.5, dtype)
    for result in (
        torchext.squared_difference(x, s),
        torchext.squared_difference(s, x),
        torchext.sum_of("squared_difference", x, s, 0),
    ):
        assert_same(gradient(result, s, create_graph=create_graph), to_tensor(2, dtype))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("huge", [1e10, 1e30])
def test_the_losing_tangent_does_not_absorb_the_winning_one(dtype, huge):
    one, two, huge = (tensor(value, dtype) for value in (1, 2, huge))
    for function, winner, loser in [(torchext.maximum, two, one), (torchext.minimum, one, two)]:
        assert torch.func.jvp(function, (winner, loser), (one, huge))[1] == 1
        assert torch.func.jvp(function, (loser, winner), (huge, one))[1] == 1


@pytest.mark.parametrize(
    ("exponent", "x", "upstream", "create_graph"),
    [(2, 2e38, 1e-10, False), (2, 2e38, 1e-10, True), (-0.5, 0.55, 2e38, False)],
)
def test_gradients_of_fixed_powers_near_the_largest_float(exponent, x, upstream, create_graph):
    base = leaf([x])
    found = gradient(torchext.pow(base, exponent), base, [upstream], create_graph)
    assert found.item() == pytest.approx(upstream * exponent * x ** (exponent - 1), rel=1e-6)


@pytest.mark.parametrize("exponent", [-0.5, -1.5, -1, -2, 2.5, 3.5, 4])
@with_and_without_a_graph
def test_gradients_at_a_negative_zero_or_infinite_base(exponent, create_graph):
    x = leaf([-0.0, -INF])
    expected = exponent * torchext.pow(x.detach(), exponent - 1)
    for given in (exponent, torch.full((2,), float(exponent))):
        assert gradient(torchext.pow(x, given), x, create_graph=create_graph).tolist() == expected.tolist()
