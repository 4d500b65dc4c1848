"""What holds for every row of the table."""

from operator import attrgetter

import oracles
import pytest
import torch
from op_table import DIFFERENTIABLE_OPS, ONE_ROW_PER_FUNCTION, OPS

from .checks import assert_close, assert_same, assert_same_bits
from .tensors import FLOATS, STORAGES, uniform

every_op = pytest.mark.parametrize("op", OPS, ids=repr)
every_differentiable_op = pytest.mark.parametrize("op", DIFFERENTIABLE_OPS, ids=repr)


def check_against_oracle(op, inputs):
    args, kwargs = op.bind(*inputs)
    actual, expected = op.call(*inputs), attrgetter(op.path)(oracles)(*args, **kwargs)
    if kwargs.get("dtype") == torch.float64 and inputs[0].dtype != torch.float64:
        assert actual.dtype == torch.float64
        actual, expected = actual.float(), expected.float()
    assert_close(actual, expected)


def gradients(op, inputs, make_upstream):
    result = op.call(*inputs)
    return torch.autograd.grad(result, [x for x in inputs if x.requires_grad], make_upstream(result))


@every_op
def test_values(op, path, device):
    for dtype in FLOATS:
        check_against_oracle(op, op.sample(3, dtype, device))


@every_op
@pytest.mark.parametrize("batch", [0, 1])
def test_empty_and_single_batches(op, batch, path, device):
    check_against_oracle(op, op.sample(batch, device=device))


@every_op
def test_any_storage_is_read_and_left_unchanged(op, path, device):
    originals = op.sample(device=device)
    for store in STORAGES.values():
        inputs = [store(x.clone()) for x in originals]
        check_against_oracle(op, inputs)
        result = op.call(*inputs)
        for x, original in zip(inputs, originals, strict=True):
            assert_same_bits(x, original)
            assert result.untyped_storage().data_ptr() != x.untyped_storage().data_ptr()


@every_op
def test_dispatcher_op_equals_python_function(op, device):
    inputs = op.sample(device=device)
    overload, args, kwargs = op.dispatcher_call(*inputs)
    assert_same_bits(overload(*args, **kwargs), op.call(*inputs))


@every_op
def test_meta_and_real_results_have_one_shape_dtype_and_strides(op, path, device):
    for store in STORAGES.values():
        inputs = [store(x) for x in op.sample(device=device)]
        real = op.call(*inputs)
        meta = op.call(*(torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta") for x in inputs))
        assert (meta.shape, meta.dtype, meta.stride()) == (real.shape, real.dtype, real.stride())


@every_op
def test_opcheck(op, device):
    checks = ("test_schema", "test_autograd_registration", "test_faketensor")
    if op in ONE_ROW_PER_FUNCTION:
        checks += ("test_aot_dispatch_dynamic",)
    report = torch.library.opcheck(
        *op.dispatcher_call(*op.sample(device=device, requires_grad=True)), test_utils=checks
    )
    assert set(report.values()) == {"SUCCESS"}


@pytest.mark.parametrize("op", [op for op in OPS if not op.differentiable], ids=repr)
def test_result_without_a_gradient_is_outside_the_graph(op):
    assert not op.call(*(x.requires_grad_(x.is_floating_point()) for x in op.sample())).requires_grad


@every_differentiable_op
def test_gradcheck(op, path, device):
    inputs = op.sample(2, torch.float64, device, requires_grad=True)
    assert torch.autograd.gradcheck(op.call, inputs, check_forward_ad=True, fast_mode=True)


@every_differentiable_op
def test_gradgradcheck(op, device):
    inputs = op.sample(2, torch.float64, device, requires_grad=True)
    assert torch.autograd.gradgradcheck(op.call, inputs, check_fwd_over_rev=True, fast_mode=True)


@every_differentiable_op
def test_narrow_gradients_are_the_float64_ones_rounded(op, path, device):
    def upstream(result):
        return uniform(result.shape, torch.bfloat16, 0.5, 1).to(result.dtype)

    for dtype in FLOATS[:-1]:
        inputs = op.sample(3, dtype, device, requires_grad=True)
        wide = [x.detach().double().requires_grad_() if x.requires_grad else x for x in inputs]
        for actual, expected in zip(gradients(op, inputs, upstream), gradients(op, wide, upstream), strict=True):
            assert_close(actual, expected.to(dtype))


@every_differentiable_op
def test_upstream_may_be_expanded_strided_or_lazily_negated(op, path, device):
    inputs = op.sample(dtype=torch.float64, device=device, requires_grad=True)
    views = [
        lambda y: uniform((), y.dtype).expand(y.shape),
        lambda y: uniform(y.shape[-1:], y.dtype).expand(y.shape),
        lambda y: STORAGES["reversed_axes"](uniform(y.shape, y.dtype)),
        lambda y: STORAGES["stepped"](uniform(y.shape, y.dtype)),
        lambda y: torch._neg_view(uniform(y.shape, y.dtype)),
    ]
    for view in views:
        dense = gradients(op, inputs, lambda y, view=view: torch.empty_like(y).copy_(view(y)))
        assert_close(gradients(op, inputs, view), dense)


@pytest.mark.parametrize("op", [op for op in DIFFERENTIABLE_OPS if len(op.inputs) > 1], ids=repr)
def test_one_gradient_alone_equals_it_among_all(op, path, device):
    inputs = op.sample(device=device, requires_grad=True)
    leaves = [x for x in inputs if x.requires_grad]
    for wanted, expected in zip(leaves, gradients(op, inputs, torch.ones_like), strict=True):
        (actual,) = gradients(op, [x if x is wanted else x.detach() for x in inputs], torch.ones_like)
        assert_close(actual, expected)


@every_op
def test_lazily_negated_inputs(op, path, device):
    inputs = op.sample(device=device)
    assert_same(op.call(*(torch._neg_view(-x) for x in inputs)), op.call(*inputs))


@every_op
def test_expanded_inputs(op, path, device):
    inputs = op.sample(device=device)
    check_against_oracle(op, [x[..., :1].expand(x.shape) if x.ndim else x for x in inputs])
    check_against_oracle(op, [x[:1].expand(x.shape) if x.ndim else x for x in inputs])
