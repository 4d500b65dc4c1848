"""Right values at the ends of each dtype's range, and where dtypes of different kinds meet."""

import pytest
import torch

import torchext

pytestmark = pytest.mark.usefixtures("path")


@pytest.mark.parametrize(("weight", "dtype"), [(2**62, torch.int64), (2**63, torch.uint64)])
def test_integer_weights_do_not_wrap_in_a_float_sum(weight, dtype):
    weights = torch.tensor([[weight]] * 2, dtype=dtype)
    assert torchext.one_hot_sum(torch.tensor([0, 0]), 2, weights, dtype=torch.float64).tolist() == [2.0 * weight, 0]


@pytest.mark.parametrize("depth", [1, 2])
def test_float64_weights_round_once_to_a_half_type(depth):
    weights = torch.tensor([[1 + 2**-11], [2**-40]], dtype=torch.float64)
    assert torchext.one_hot_sum(torch.tensor([0, 0]), depth, weights, dtype=torch.float16)[0].item() == 1 + 2**-10


@pytest.mark.parametrize(
    ("function", "parameter", "scale", "x", "upstream", "expected"),
    [
        (torchext.power, 2.0, 1e20, 1e-30, 1e20, 2e30),
        (torchext.power, -1.0, 1e-30, 1e10, 1e-20, -1e-10),
        (torchext.log, None, 1e20, 1.0, 1e20, 1e20),
    ],
)
def test_the_scale_multiplies_a_gradient_last(function, parameter, scale, x, upstream, expected):
    x = torch.tensor(x, requires_grad=True)
    function(x, parameter, scale).backward(torch.tensor(upstream))
    assert x.grad.item() == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("dtype", [torch.complex64, torch.float8_e4m3fn], ids=str)
def test_real_values_get_gradients_from_any_one_hot(dtype):
    on, off = torch.tensor(2.0, requires_grad=True), torch.tensor(0.5, requires_grad=True)
    torchext.one_hot(torch.tensor([0, 1, 1]), 3, on, off, dtype=dtype).backward(torch.ones(3, 3).to(dtype))
    assert (on.grad.item(), off.grad.item()) == (3, 6)


@pytest.mark.parametrize(
    ("weight", "dtype", "expected"),
    [(1 + 2j, torch.float32, 2), (1 + 2j, torch.complex128, 2 + 4j), (1.0, torch.complex64, 2)],
)
def test_one_hot_sum_has_the_dtype_that_was_asked_for(weight, dtype, expected):
    sums = torchext.one_hot_sum(torch.tensor([0, 0]), 2, torch.full((2, 2), weight), dtype=dtype)
    assert (sums.dtype, sums.tolist()) == (dtype, [expected, 0])


@pytest.mark.parametrize(("value", "dtype"), [(-1e9, torch.float16), (300.0, torch.uint8), (1e39, torch.float32)])
def test_a_value_that_does_not_fit_is_named(value, dtype):
    with pytest.raises(RuntimeError, match=r"one_hot: off_value .* does not fit"):
        torchext.one_hot(torch.tensor([0]), 2, 0, value, dtype=dtype)


def test_a_sum_cannot_be_bool():
    with pytest.raises(RuntimeError, match="sum_of: dtype is bool"):
        torchext.sum_of("maximum", torch.tensor([1, -1]), -5, 0, dtype=torch.bool)


def test_a_huge_zero_point_does_not_wrap():
    zero_point = torch.tensor(2**64 - 1, dtype=torch.uint64)
    with pytest.raises(RuntimeError, match="zero_point"):
        torchext.transdata(torch.ones(4), "ND", "NZ", dtype=torch.int8, scale=1.0, zero_point=zero_point)


@pytest.mark.parametrize("function", [torchext.one_hot, torchext.one_hot_sum])
def test_a_float_depth_is_named(function):
    with pytest.raises(TypeError, match=r"depth is the float 8\.0"):
        function(torch.tensor([1]), 8.0)
