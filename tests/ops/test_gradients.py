"""Gradients of the binary ops against their slopes in extended precision."""

import numpy as np
import pytest
import torch
from op_table import ARITHMETIC
from oracles.arrays import to_array, to_tensor
from oracles.slopes import gradient_terms, slopes

import torchext

from .checks import assert_close, assert_sum, call_binary
from .tensors import FLOATS, INF, NAN, STORAGES, leaf, operands, tensor, uniform

pytestmark = pytest.mark.usefixtures("path")
every_name = pytest.mark.parametrize("name", ARITHMETIC)
PATTERNS = {
    "same": ((67, 131), (67, 131)),
    "row": ((301, 131), (131,)),
    "column": ((131, 301), (131, 1)),
    "channel": ((9, 83, 7, 7), (83, 1, 1)),
    "outer": ((211, 1), (1, 173)),
    "scalar": ((40_009,), ()),
    "interleaved": ((5, 1, 7, 1, 9), (6, 1, 8, 1)),
    "empty": ((0, 5), (5,)),
    **{f"row_of_{inner}": ((1201, inner), (inner,)) for inner in range(1, 8)},
    **{f"column_of_{inner}": ((1201, inner), (1201, 1)) for inner in range(2, 8)},
    **{f"pairs_of_{inner}": ((41, 1, inner), (37, inner)) for inner in (2, 3, 16, 19, 85)},
    "small_maps": ((301, 5, 3, 3), (5, 1, 1)),
    "small_maps_on_many_axes": ((3, 97, 2, 5, 3), (3, 1, 2, 1, 3)),
}


def check_gradients(name, a, b, **options):
    leaves = [x.requires_grad_() if isinstance(x, torch.Tensor) and x.is_floating_point() else None for x in (a, b)]
    result = call_binary(name, a, b, **options)
    upstream = uniform(result.shape, result.dtype, -0.5, 1, seed=3)
    result.backward(upstream)
    for x, terms in zip(leaves, gradient_terms(name, a, b, upstream, **options), strict=True):
        if x is not None:
            assert x.grad.dtype == x.dtype
            assert_sum(x.grad, terms, x.shape, result.dtype)


@every_name
@pytest.mark.parametrize("shapes", PATTERNS.values(), ids=PATTERNS)
def test_broadcast_patterns(name, shapes):
    check_gradients(name, *operands(name, *shapes))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64], ids=str)
@pytest.mark.parametrize("shapes", PATTERNS.values(), ids=PATTERNS)
def test_broadcast_first_operand_in_other_dtypes(dtype, shapes):
    check_gradients("div", *operands("div", *shapes[::-1], dtype))


@every_name
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_mixed_dtypes_and_numbers(name, dtype):
    for other in (*FLOATS, torch.int32):
        check_gradients(name, *operands(name, (9, 19), (19,), dtype, other))
        check_gradients(name, *operands(name, (9, 19), (), dtype, other))
    for number in (0.5, 1, 2, 3, 2.25, -1):
        check_gradients(name, uniform((37,), dtype, 0.5), number)
        check_gradients(name, abs(number), uniform((37,), dtype, 0.5))


@pytest.mark.parametrize("store_a", STORAGES.values(), ids=STORAGES)
@pytest.mark.parametrize("b_shape", [(3, 19, 5, 7), (19, 1, 1), (3, 1, 5, 7)], ids=str)
def test_any_strides(store_a, b_shape):
    for store_b in STORAGES.values():
        a, b = operands("div", (3, 19, 5, 7), b_shape)
        check_gradients("div", store_a(a), store_b(b))


@pytest.mark.parametrize("name", ["maximum", "minimum"])
@pytest.mark.parametrize("ties", ["split", "first", "second"])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_ties_and_nan_go_where_asked(name, ties, dtype):
    values = tensor([NAN, -INF, -1, -0.0, 0.0, 1, INF], dtype)
    a, b = (x.clone() for x in torch.meshgrid(values, values, indexing="ij"))
    tangents = torch.ones_like(a), torch.full_like(b, 3)
    _, tangent = torch.func.jvp(lambda a, b: call_binary(name, a, b, ties=ties), (a, b), tangents)
    share_a, share_b = slopes(name, a, b, ties)
    assert_close(tangent, to_tensor(share_a + 3 * share_b, dtype))
    check_gradients(name, a, b, ties=ties)
    check_gradients(name, values.clone(), 1.0, ties=ties)
    check_gradients(name, 1.0, values.clone(), ties=ties)


def test_abs_difference_is_flat_at_zero():
    check_gradients("abs_difference", tensor([1, 2, 3], torch.float32), tensor(2, torch.float32))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_pow_at_zero_and_negative_bases_follows_torch(dtype):
    grid = torch.meshgrid(tensor([-2, -1, 0, 1, 2], dtype), tensor([-2, -1, 0, 0.5, 1, 2, 3], dtype), indexing="ij")
    a, b = (x.clone().requires_grad_() for x in grid)
    assert_close(*(torch.autograd.grad(power(a, b).sum(), (a, b)) for power in (torchext.pow, torch.pow)))


@every_name
def test_one_tensor_as_both_operands(name):
    x = uniform((19,), low=0.5).requires_grad_()
    call_binary(name, x, x).sum().backward()
    assert_close(x.grad, to_tensor(np.add(*slopes(name, x, x)), x.dtype))


@every_name
def test_expanded_operand_gets_a_gradient_for_each_position(name):
    a, b = operands(name, (7, 19), (19,))
    check_gradients(name, a, b.expand(7, 19))


@every_name
@pytest.mark.parametrize("backward", ["_elementwise_backward", "_elementwise_vjp"])
def test_backward_ops_called_directly(name, backward):
    a, b = operands(name, (7, 19), (19,))
    upstream, both = uniform((7, 19), seed=3), 0b11
    gradients = getattr(torch.ops.torchext, backward)(upstream, name, a, b, None, None, None, False, False, 1, 0, both)
    for x, actual, terms in zip((a, b), gradients, gradient_terms(name, a, b, upstream), strict=True):
        assert_sum(actual, terms, x.shape)


@pytest.mark.parametrize("name", ["div", "pow"])
def test_complex_gradients(name):
    z = torch.complex(uniform((2, 3), torch.float64, 0.5), uniform((2, 3), torch.float64, seed=1))
    inputs = z.clone().requires_grad_(), (z[0] / 4).requires_grad_()
    assert torch.autograd.gradcheck(getattr(torchext, name), inputs, check_forward_ad=True)


def test_third_derivative():
    x = leaf([0.5, 2, 3], torch.float64)
    derivative = torchext.pow(x, tensor(4.5, torch.float64))
    for _ in range(3):
        (derivative,) = torch.autograd.grad(derivative.sum(), x, create_graph=True)
    assert_close(derivative, to_tensor(4.5 * 3.5 * 2.5 * to_array(x) ** 1.5, torch.float64))


@pytest.mark.parametrize("mode", [None, "floor"])
def test_a_numerator_is_saved_only_for_the_divisor(mode):
    x = leaf([1.0, 6.0])
    numerator = x * 1
    result = torchext.div(numerator, 4, rounding_mode=mode)
    numerator.add_(1)
    result.sum().backward()
    assert x.grad.tolist() == [0 if mode else 0.25] * 2


def test_a_sparse_upstream():
    table = leaf([[1.0], [2.0], [3.0]])
    torch.nn.functional.embedding(torch.tensor([2, 0, 2]), torchext.div(table, 2), sparse=True).sum().backward()
    assert table.grad.flatten().tolist() == [0.5, 0, 1]
