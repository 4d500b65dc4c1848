"""torch.func, with vmap's loop over the samples turned into an error."""

import itertools
from functools import partial

import pytest
import torch
from op_table import BINARY
from torch import func
from torch.autograd import functional
from torch.testing import assert_close

import torchext

from .cases import assert_same, every_case, every_differentiable_case, outcome, upstream_for


@pytest.fixture(autouse=True)
def no_fallback():
    torch._C._functorch._set_vmap_fallback_enabled(False)
    yield
    torch._C._functorch._set_vmap_fallback_enabled(True)


def variants(x):
    """Three different samples that are as valid as `x`."""
    return [x * (1 + i / 8) if x.is_floating_point() else x.roll(i) for i in range(3)]


def batchings(inputs):
    """Each choice of inputs to batch, along their first axis or their last: (in_dims, batched inputs, samples)."""
    for in_dims in itertools.product((None, 0, -1), repeat=len(inputs)):
        if any(dim is not None for dim in in_dims):
            columns = [[x] * 3 if dim is None else variants(x) for x, dim in zip(inputs, in_dims, strict=True)]
            batched = [xs[0] if dim is None else torch.stack(xs, dim) for xs, dim in zip(columns, in_dims, strict=True)]
            yield in_dims, batched, list(zip(*columns, strict=True))


def of_leaves(case):
    """The case as a function of its differentiable inputs alone, and a sample of those."""
    inputs = case.sample(2, torch.float64, requires_grad=True)

    def function(*leaves):
        given = iter(leaves)
        return case.call(*(next(given) if x.requires_grad else x for x in inputs))

    return function, tuple(x.detach() for x in inputs if x.requires_grad)


@every_case
def test_vmap_equals_a_loop(case):
    for in_dims, batched, samples in batchings(case.sample()):
        assert_close(func.vmap(case.call, in_dims)(*batched), torch.stack([case.call(*s) for s in samples]))


@every_case
def test_nested_vmap(case):
    first, *others = case.sample()
    grid = torch.stack([torch.stack(variants(x)) for x in variants(first)])
    expected = torch.stack([torch.stack([case.call(x, *others) for x in row]) for row in grid])
    assert_close(func.vmap(func.vmap(lambda x: case.call(x, *others)))(grid), expected)


@every_differentiable_case
def test_per_sample_gradients(case):
    inputs = case.sample(dtype=torch.float64, requires_grad=True)
    leaves = tuple(i for i, x in enumerate(inputs) if x.requires_grad)
    upstream = upstream_for(case.call(*inputs))
    gradient = func.grad(lambda *xs: (case.call(*xs) * upstream).sum(), leaves)
    for in_dims, batched, samples in batchings(inputs):
        expected = zip(*(outcome(case.call, sample)[1:] for sample in samples), strict=True)
        assert_close(func.vmap(gradient, in_dims)(*batched), tuple(map(torch.stack, expected)))


@every_differentiable_case
def test_jacobians_and_jvp_equal_those_of_autograd(case):
    function, leaves = of_leaves(case)
    expected, every = functional.jacobian(function, leaves), tuple(range(len(leaves)))
    assert_close(func.jacrev(function, every)(*leaves), expected)
    assert_close(func.jacfwd(function, every)(*leaves), expected)
    tangents = tuple(map(upstream_for, leaves))
    product = sum(torch.tensordot(j, t, t.dim()) if t.dim() else j * t for j, t in zip(expected, tangents, strict=True))
    assert_close(func.jvp(function, leaves, tangents)[1], product)


@every_differentiable_case
def test_hessians_agree_in_every_order_of_modes(case):
    function, leaves = of_leaves(case)

    def loss(*xs):
        return function(*xs).sin().sum()

    every, directions = tuple(range(len(leaves))), tuple(map(upstream_for, leaves))
    hessian = func.hessian(loss, every)(*leaves)
    products = tuple(
        sum((block * v).reshape(*x.shape, -1).sum(-1) for block, v in zip(row, directions, strict=True))
        for row, x in zip(hessian, leaves, strict=True)
    )
    assert_close(products, functional.vhp(loss, leaves, directions)[1])

    def slope(*xs):
        return func.jvp(loss, xs, directions)[1]

    assert_close(func.grad(slope, every)(*leaves), products)
    assert_close(func.jacfwd(slope, every)(*leaves), products)


@pytest.mark.parametrize("name", BINARY)
@pytest.mark.parametrize(
    ("dimensioned", "scalar"),
    [
        (torch.float16, torch.float32),
        (torch.bfloat16, torch.float64),
        (torch.float32, torch.float64),
        (torch.float16, torch.int64),
        (torch.int32, torch.float16),
        (torch.uint8, torch.int64),
        (torch.uint16, torch.int64),
        (torch.bool, torch.int16),
    ],
    ids=str,
)
def test_a_batch_of_0dim_operands_promotes_as_each_does(name, dimensioned, scalar):
    x = torch.tensor([0.1, 1.3, 3, 200]).to(dimensioned)
    scalars = torch.tensor([0.1, 2.2, 3, 300], dtype=torch.float64).to(scalar)
    binary = getattr(torchext, name)
    for function, check in [
        (lambda s: binary(x, s), assert_same),
        (lambda s: binary(s, x), assert_same),
        # The order of a sum depends on the shape.
        (lambda s: torchext.sum_of(name, x, s, 0), partial(assert_close, equal_nan=True)),
    ]:
        check(func.vmap(function)(scalars), torch.stack([function(s) for s in scalars]))


def test_a_bad_label_raises_under_vmap():
    with pytest.raises(RuntimeError, match="index 5 is out of range"):
        func.vmap(lambda labels: torchext.one_hot(labels, 3))(torch.tensor([[0, 1], [2, 5]]))


def test_the_whole_batch_decides_an_inferred_depth():
    labels = torch.tensor([[0, 1], [2, 5]])
    assert_same(func.vmap(torchext.one_hot)(labels), torchext.one_hot(labels))


@every_differentiable_case
def test_vectorized_jacobians_of_autograd(case):
    function, leaves = of_leaves(case)
    assert_close(functional.jacobian(function, leaves, vectorize=True), functional.jacobian(function, leaves))


def test_functionalize_takes_out():
    def fill(x):
        out = torch.empty_like(x)
        torchext.maximum(x, 1, out=out)
        return out

    assert func.functionalize(fill)(torch.arange(3.0)).tolist() == [1, 1, 2]
