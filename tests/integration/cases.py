"""Every op and every layer behind one interface, and all of them as one module, so that one graph holds them all."""

import pytest
import torch
from layer_table import LAYERS
from op_table import BINARY, OPS
from torch.utils._pytree import tree_leaves


class Layer:
    """A layer as a row of the table of ops: its parameters and buffers are the last inputs."""

    def __init__(self, name, factory, arguments):
        self.name, self.module, self.arguments = name, factory(), arguments
        self.path = f"nn.{type(self.module).__name__}"
        self.state = self.module.state_dict(keep_vars=True)
        self.batch_dims = (0,) * len(arguments(2)) + (None,) * len(self.state)
        self.differentiable = any(x.requires_grad for x in self.sample(requires_grad=True))

    def __repr__(self):
        return self.name

    def sample(self, batch=3, dtype=torch.float32, device="cpu", requires_grad=False):
        return tuple(
            x.detach().to(device, dtype, copy=True).requires_grad_(requires_grad)
            if x.is_floating_point()
            else x.to(device)
            for x in (*self.arguments(batch), *self.state.values())
        )

    def call(self, *tensors):
        count = len(tensors) - len(self.state)
        state = dict(zip(self.state, tensors[count:], strict=True))
        return torch.func.functional_call(self.module, state, tensors[:count])


CASES = [*OPS, *(Layer(*row) for row in LAYERS)]
DIFFERENTIABLE = [case for case in CASES if case.differentiable]
# Tracing with symbolic sizes is slow. These functions differ from the others of two operands only in a formula, so
# one form of call stands for all of theirs.
ALIKE = set(BINARY) - {"maximum", "pow", "div", "lt"}
DISTINCT = [case for case in CASES if case.path not in ALIKE or case.name.endswith("-row")]
# Compiling C++ is slower still: the last case of each function or layer.
ONE_EACH = list({case.path: case for case in DISTINCT}.values())

every_distinct_case = pytest.mark.parametrize("case", DISTINCT, ids=repr)
one_case_each = pytest.mark.parametrize("case", ONE_EACH, ids=repr)
every_case = pytest.mark.parametrize("case", CASES, ids=repr)
every_differentiable_case = pytest.mark.parametrize("case", DIFFERENTIABLE, ids=repr)


class Together(torch.nn.Module):
    def __init__(self, cases):
        super().__init__()
        self.cases = cases

    def forward(self, inputs):
        return {case.name: case.call(*inputs[case.name]) for case in self.cases}

    def sample(self, batch=3, **options):
        return {case.name: case.sample(batch, **options) for case in self.cases}


def upstream_for(result):
    values = torch.rand(result.shape, generator=torch.Generator().manual_seed(0), device="cpu") + 0.5
    return values.to(result.device, result.dtype)


def outcome(call, inputs):
    """The result of a call, and then its gradients."""
    result = call(*inputs)
    leaves = [x for x in inputs if x.requires_grad]
    return [result, *(torch.autograd.grad(result, leaves, upstream_for(result)) if leaves else ())]


def outcomes(together, inputs):
    """`outcome` for each case of a `Together`, from one forward and one backward pass."""
    results = together(inputs)
    leaves = {name: [x for x in tensors if x.requires_grad] for name, tensors in inputs.items()}
    roots = [result for name, result in results.items() if leaves[name]]
    gradients = iter(torch.autograd.grad(roots, tree_leaves(leaves), [upstream_for(root) for root in roots]))
    return {name: [result, *(next(gradients) for _ in leaves[name])] for name, result in results.items()}


def expected_outcome(case, batch=3):
    return outcome(case.call, case.sample(batch, requires_grad=True))


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)
