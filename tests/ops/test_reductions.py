"""`sum_of`, `mean_of` and `sum_to_shape`."""

import itertools
from fractions import Fraction

import numpy as np
import oracles
import pytest
import torch
from op_table import ARITHMETIC, BINARY
from oracles.arrays import to_array
from oracles.reductions import terms_of
from oracles.slopes import gradient_terms

import torchext

from .checks import assert_close, assert_same, assert_sum
from .tensors import DTYPES, FLOATS, HALVES, INF, NAN, STORAGES, operands, tensor, uniform

PATTERNS = {
    "everything": ((40_009,), (40_009,), (0,)),
    "rows": ((131, 301), (301,), (1,)),
    "columns": ((301, 131), (301, 1), (0,)),
    "maps": ((9, 83, 7, 7), (), (2, 3)),
    "channels": ((9, 83, 7, 7), (83, 1, 1), (0, 2, 3)),
    "small_maps": ((301, 5, 3, 3), (5, 1, 1), (2, 3)),
    "many_pairs": ((9, 1, 70), (150, 70), (2,)),
    "many_short_pairs": ((53, 1, 3), (301, 3), (2,)),
    "middle": ((5, 1031, 3), (5, 1, 3), (1,)),
    "broadcast_axis": ((41, 1, 5), (37, 5), (1,)),
    **{f"pairs_of_{inner}": ((41, 1, inner), (37, inner), (2,)) for inner in (1, 2, 3, 4, 5, 6, 7, 16, 33, 130)},
}


def subsets(ndim):
    return [axes for count in range(ndim + 1) for axes in itertools.combinations(range(ndim), count)]


@pytest.mark.parametrize("name", BINARY)
@pytest.mark.parametrize("dtype", DTYPES[1:], ids=str)
def test_every_op_and_dtype(name, dtype, path):
    a, b = operands(name, (5, 1, 19), (3, 19), dtype)
    for function, (x, y) in itertools.product(("sum_of", "mean_of"), [(a, b), (a, 2), (2, b)]):
        assert_close(getattr(torchext, function)(name, x, y, -1), getattr(oracles, function)(name, x, y, -1))


@pytest.mark.parametrize("name", BINARY)
def test_op_may_be_the_function(name):
    a, b = operands(name, (3, 5), (5,))
    for reduce in (torchext.sum_of, torchext.mean_of):
        assert_same(reduce(getattr(torchext, name), a, b, 1), reduce(name, a, b, 1))


@pytest.mark.parametrize("store", STORAGES.values(), ids=STORAGES)
@pytest.mark.parametrize("keepdim", [False, True])
def test_every_set_of_axes(store, keepdim, path):
    a, b = map(store, operands("squared_difference", (3, 1, 4, 19), (5, 4, 1)))
    for dim, function in itertools.product([None, -1, 0, (-1, 0), *subsets(4)], ("sum_of", "mean_of")):
        arguments = "squared_difference", a, b, dim, keepdim
        assert_close(getattr(torchext, function)(*arguments), getattr(oracles, function)(*arguments))


@pytest.mark.parametrize(("a_shape", "b_shape", "dim"), PATTERNS.values(), ids=PATTERNS)
@pytest.mark.parametrize(
    ("name", "dtype"),
    [*((name, torch.float32) for name in ARITHMETIC), ("abs_difference", torch.bfloat16), ("div", torch.float64)],
    ids=str,
)
def test_values_and_gradients_of_large_patterns(name, dtype, a_shape, b_shape, dim, path):
    a, b = (x.requires_grad_() for x in operands(name, a_shape, b_shape, dtype))
    result = torchext.sum_of(name, a, b, dim, keepdim=True)
    assert_sum(result, terms_of(name, a, b), result.shape)
    upstream = uniform(result.shape, dtype, -0.5, 1)
    gradients = torch.autograd.grad(result, (a, b), upstream)
    for x, actual, terms in zip((a, b), gradients, gradient_terms(name, a, b, upstream), strict=True):
        assert_sum(actual, terms, x.shape)


def test_empty_and_0dim_operands(path):
    empty, scalar = torch.empty(3, 0), torch.tensor(3.0)
    assert_same(torchext.sum_of("maximum", empty, 1.0, 1), torch.zeros(3))
    assert_same(torchext.mean_of("maximum", empty, 1.0, 1), torch.full((3,), NAN))
    assert_same(torchext.sum_of("eq", empty, 1.0, 0), torch.zeros(0, dtype=torch.int64))
    for dim in (None, (), 0, -1):
        assert_same(torchext.sum_of("pow", scalar, 2, dim), torch.tensor(9.0))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("length", [3, 19, 5003])
def test_non_finite_terms_spread_to_their_own_sum_only(dtype, length, path):
    x = torch.zeros(4, length, dtype=dtype)
    x[0, -1], x[1, 0], x[2, 0], x[2, -1] = NAN, INF, INF, -INF
    expected = tensor([NAN, INF, NAN, 0], dtype)
    assert_same(torchext.sum_of("div", x, 2, 1), expected)
    assert_same(torchext.sum_to_shape(x.t().contiguous(), (4,)), expected)


@pytest.mark.parametrize("name", ["pow", "div", "eq"])
@pytest.mark.parametrize("length", [1, 3, 17])
def test_the_padding_of_a_tail_is_not_summed(name, length, path):
    ones = torch.ones(length)
    assert torchext.sum_of(name, ones, ones, None).item() == length


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_half_terms_are_not_rounded_and_dtype_keeps_the_sum_finite(dtype, path):
    x = torch.full((1000,), 300, dtype=dtype)
    wide = torchext.sum_of("squared_difference", x, 0.5, None, dtype=torch.float32)
    assert_close(wide, torch.tensor(1000 * 299.5**2))
    assert_same(torchext.mean_of("abs_difference", x, 100, None), tensor(200, dtype))
    assert_same(torchext.mean_of("squared_difference", tensor([300, 0, 0, 0], dtype), 0, 0), tensor(22500, dtype))


def test_integer_sums_are_exact(path):
    x = torch.tensor([2**60 + 1, 2**60 + 2, -5])
    assert torchext.sum_of("maximum", x, 0, None).item() == 2**61 + 3
    assert torchext.sum_to_shape(x, ()).item() == 2**61 - 2
    assert torchext.sum_of("eq", torch.zeros(1).expand(2**24 + 1), 0, None).item() == 2**24 + 1


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("store", STORAGES.values(), ids=STORAGES)
def test_sum_to_every_shape(dtype, store, path):
    x = store(uniform((3, 5, 19), dtype))
    kept = [[1 if axis in axes else size for axis, size in enumerate(x.shape)] for axes in subsets(3)]
    for shape in [*kept, (5, 19), (5, 1), (19,), (1,), ()]:
        actual = torchext.sum_to_shape(x, shape)
        assert_close(actual, oracles.sum_to_shape(x, shape))
        assert actual.data_ptr() != x.data_ptr()


@pytest.mark.kernel
@pytest.mark.parametrize("low", [0, -1])
def test_100_million_terms_are_as_accurate_as_torch_on_any_number_of_threads(low, device, set_threads):
    period, repeats = 1_000_000, 100
    steps = np.random.default_rng(0).integers(low * 2**24, 2**24, period)
    x = torch.tensor(steps / 2**24, dtype=torch.float32).expand(repeats, period)
    exact = Fraction(int(steps.sum()) * repeats, 2**24)
    half_ulp = Fraction(float(np.spacing(np.float32(abs(exact))))) / 2
    allowed = max(abs(Fraction(x.sum().item()) - exact), half_ulp)
    for reduce in (lambda: torchext.sum_to_shape(x, ()), lambda: torchext.sum_of("maximum", x, -2.0, None)):
        sums = set()
        for threads in (1, 2, 7):
            set_threads(threads)
            sums.add(reduce().item())
        (only,) = sums
        assert abs(Fraction(only) - exact) <= allowed


@pytest.mark.parametrize(
    ("shape", "target"),
    [((1_000_003,), (1,)), ((500_009, 3), (3,)), ((3, 500_009), (3, 1)), ((30_011, 67), (67,))],
    ids=str,
)
def test_long_sums_of_one_value_do_not_drift(shape, target, path):
    x = torch.full(shape, 0.1)
    assert_sum(torchext.sum_to_shape(x, target), to_array(x), target)


@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize("zeros", [0, 1])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_float64_sum_rounds_once_to_a_half_type(dtype, zeros, sign, path):
    """On and beside every tie, up to the one next to infinity."""
    count = tensor(INF, dtype).view(torch.int16).item()
    values = sign * torch.arange(count + 1, dtype=torch.int16).view(dtype)
    low, high = values[:-1], values[1:]
    gaps = values[:-1].double().diff()
    ties = low.double() + torch.cat([gaps, gaps[-1:]]) / 2
    cases = [(ties, torch.where(torch.arange(count) % 2 == 0, low, high))]
    for distance in (2**-40, 2**-24, 2**-23, 2**-13):
        cases += [(ties * (1 - distance), low), (ties * (1 + distance), high)]
    for exact, expected in cases:
        terms = torch.nn.functional.pad(exact[:, None], (0, zeros))
        assert_same(torchext.sum_of("div", terms, 1.0, 1, dtype=dtype), expected)
