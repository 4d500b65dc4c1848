"""Tensors that a kernel's author tends to forget."""

import ctypes
import mmap

import oracles
import pytest
import torch
from op_table import BINARY, ONE_ROW_PER_FUNCTION, OPS

import torchext

from .checks import assert_close, assert_same, assert_same_bits, call_binary, check_binary
from .tensors import FLOATS, STORAGES, operands, uniform


@pytest.mark.parametrize("op", ONE_ROW_PER_FUNCTION, ids=repr)
@pytest.mark.parametrize(
    ("kind", "convert"),
    [
        ("sparse", torch.Tensor.to_sparse),
        ("sparse", lambda x: (x + (x == 0)).to_sparse_csr()),
        ("nested", lambda x: torch.nested.nested_tensor(list(x))),
        ("nested", lambda x: torch.nested.nested_tensor(list(x), layout=torch.jagged)),
    ],
    ids=["coo", "csr", "nested", "jagged"],
)
@pytest.mark.filterwarnings("ignore:.*(beta|prototype)")
def test_sparse_and_nested_tensors_get_a_clear_error(op, kind, convert):
    for position in [0, *(i for i, spec in enumerate(op.inputs) if i and len(spec.shape) > 1)]:
        inputs = list(op.sample())
        inputs[position] = convert(inputs[position])
        with pytest.raises((RuntimeError, TypeError), match=f"(?i){kind}|torchext") as raised:
            op.call(*inputs)
        assert "INTERNAL ASSERT" not in str(raised.value)


@pytest.mark.parametrize(
    "function",
    [
        lambda z: torchext.squared_difference(1j, z),
        lambda z: torchext.power(z, 2.5),
        torchext.exp,
        torchext.log,
        lambda z: torchext.mean_of("div", z, z[0], 0),
        lambda z: torchext.sum_to_shape(z, (5,)),
        lambda z: torchext.one_hot(torch.arange(3), 3, z[0, 0], z[0, 1]),
        lambda z: torchext.one_hot_sum(torch.arange(3), 5, z),
        lambda z: torchext.transdata(z, "ND", "FRACTAL_NZ"),
    ],
)
def test_lazily_conjugated_inputs_and_upstreams(function, path):
    def outcome(conjugate):
        z = torch.complex(uniform((3, 5)), uniform((3, 5), seed=1)).requires_grad_()
        result = function(conjugate(z))
        return result, *torch.autograd.grad(result, z, conjugate(torch.full_like(result, 1 + 2j)))

    assert_close(outcome(torch.conj), outcome(torch.conj_physical))


@pytest.mark.parametrize(
    "call",
    [lambda z, **out: torchext.div(z, 2, **out), lambda z, **out: torchext.transdata(z, "ND", "FRACTAL_NZ", **out)],
)
def test_a_lazily_conjugated_out(call, path):
    z = torch.complex(uniform((3, 5)), uniform((3, 5), seed=1))
    assert_close(call(z, out=torch.empty_like(call(z)).conj()), call(z))


def odd_bools():
    raw = torch.tensor([0, 1, 2, 128, 255] * 15, dtype=torch.uint8)
    return raw.view(torch.bool), raw != 0


@pytest.mark.parametrize("name", BINARY)
def test_any_non_zero_byte_is_true_in_binary_ops(name, path):
    odd, clean = odd_bools()
    assert_same_bits(call_binary(name, odd[1:], odd[:-1]), call_binary(name, clean[1:], clean[:-1]))
    assert_same_bits(torchext.sum_of(name, odd[1:], odd[:-1], 0), torchext.sum_of(name, clean[1:], clean[:-1], 0))
    for other in (True, 1, 1.0, torch.ones(75, dtype=torch.uint8)):
        assert_same_bits(call_binary(name, odd, other), call_binary(name, clean, other))


@pytest.mark.parametrize(
    "function",
    [
        torchext.exp,
        torchext.one_hot,
        lambda x: torchext.pow(2, x),
        lambda x: torchext.one_hot(x, 2, ignore_index=1),
        lambda x: torchext.one_hot_sum(x, 2),
        lambda x: torchext.one_hot_sum(torch.arange(75) % 3, 3, x[:, None]),
        lambda x: torchext.sum_to_shape(x, ()),
        lambda x: torchext.transdata(x, "ND", "FRACTAL_NZ", dtype=torch.float32),
    ],
)
def test_any_non_zero_byte_is_true_elsewhere(function, path):
    assert_same_bits(*map(function, odd_bools()))


def test_rank_64(path):
    """Ten of the axes have size 2, and alternate between the operands so that none can merge."""
    a, b = (x.requires_grad_() for x in operands("div", (2, 1) * 5, (1, 2) * 5, torch.float64))

    def deepen(x):
        return x.reshape(*x.shape[:5], *[1] * 54, *x.shape[5:])

    deep, shallow = torchext.div(deepen(a), deepen(b)), a / b
    assert deep.shape == deepen(shallow).shape
    assert_same(deep.reshape(shallow.shape), shallow)
    assert_close(*(torch.autograd.grad(result.sum(), (a, b)) for result in (deep, shallow)))
    summed = torchext.sum_of("div", deepen(a), deepen(b), (0, 63))
    assert_close(summed.flatten(), shallow.sum((0, 9)).flatten())
    assert_close(torchext.sum_to_shape(deep, (2,)), shallow.sum_to_size(2))
    assert_same(torchext.log(deep).reshape(shallow.shape), torchext.log(shallow))
    x, y = operands("lt", a.shape, b.shape, torch.int8)
    less = torchext.quantized.lt(deepen(x), (1.0, 0), deepen(y), (1.0, 0))
    assert_same(less.reshape(shallow.shape), x < y)
    labels = uniform((2, 3), torch.int64, 0, 4)
    deep_labels = labels.view(2, *[1] * 61, 3)
    assert_same(torchext.one_hot(deep_labels, 4).view(2, 3, 4), oracles.one_hot(labels, 4))
    assert_same(torchext.one_hot_sum(deep_labels, 4), oracles.one_hot_sum(labels, 4))
    packed = torchext.transdata(labels.view(*[1] * 60, 2, 3), "ND", "FRACTAL_NZ")
    assert_same(packed.view(1, 1, 16, 16), oracles.transdata(labels, "ND", "FRACTAL_NZ"))


def test_sixteen_axes_that_cannot_merge(path):
    a, b = operands("div", (2,) * 16, (2,) * 16)
    check_binary("div", STORAGES["reversed_axes"](a), b)


def test_overlapping_windows(path):
    windows = uniform((70,)).unfold(0, 19, 2)
    check_binary("squared_difference", windows, windows[0])
    assert_close(torchext.sum_to_shape(windows, (19,)), oracles.sum_to_shape(windows, (19,)))


def test_efficient_zero_tensors(path):
    x = uniform((3, 5))
    assert_same(torchext.maximum(x, torch._efficientzerotensor(5)), oracles.maximum(x, 0.0))


def beside_a_guard_page(x, side):
    """A copy of `x` that starts or ends where memory does, so that a stray access kills the process."""
    page = mmap.PAGESIZE
    span = -(-x.nbytes // page) * page
    memory = torch.frombuffer(mmap.mmap(-1, span + 2 * page), dtype=torch.uint8)
    for guard in (memory[:page], memory[-page:]):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard.data_ptr()), ctypes.c_size_t(page), 0) == 0
    start = page if side == "start" else page + span - x.nbytes
    return memory[start : start + x.nbytes].view(x.dtype).view(x.shape).copy_(x)


@pytest.mark.kernel
@pytest.mark.parametrize("op", OPS, ids=repr)
@pytest.mark.parametrize("side", ["start", "end"])
def test_tails_stay_inside_their_tensors(op, side):
    for dtype in FLOATS[1:]:
        inputs = op.sample(3, dtype, requires_grad=True)
        guarded = [beside_a_guard_page(x.detach(), side).requires_grad_(x.requires_grad) for x in inputs]
        expected, actual = op.call(*inputs), op.call(*guarded)
        assert_same(actual, expected)
        if op.differentiable:
            expected.backward(expected.detach())
            actual.backward(beside_a_guard_page(expected.detach(), side))
            assert_close([x.grad for x in guarded], [x.grad for x in inputs])
        if op.path in (*BINARY, "one_hot", "transdata"):
            args, kwargs = op.bind(*(x.detach() for x in inputs))
            out = beside_a_guard_page(torch.zeros_like(expected), side)
            assert_same(op.function(*args, **kwargs, out=out), expected)
