"""Every function on Blocked operands equals the same function on the plain tensors, whatever the padding holds."""

import functools
import io
import itertools
import pickle

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from op_table import BINARY, COMPARISONS
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

import torchext
from torchext import Blocked, TensorDesc

REDUCTIONS = ["sum", "mean", "amax", "amin"]
ORIGINS = ["NCHW", "NHWC", "HWCN", "CHWN"]
DIMS = [None, 1, -1, (2, 3), (0, 1), (0, 2, 3)]


def sample(*shape, dtype=torch.float64):
    return (torch.rand(shape) + 0.5).to(dtype) if dtype.is_floating_point else torch.randint(1, 6, shape).to(dtype)


def padding_of(blocked):
    desc = blocked.desc
    return torchext.transdata(torch.ones(desc.shape), desc.origin, desc.format, c0=desc.c0) == 0


def dirty(x, garbage=torch.nan, c0=4, **options):
    """`x` packed, with `garbage` in its padding."""
    clean = Blocked.pack(x.detach(), c0=c0, **options)
    signed = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[x.itemsize]  # `where` may lack the others
    bits = torch.where(padding_of(clean), torch.tensor(garbage).to(x.dtype).view(signed), clean.data.view(signed))
    data = bits.view(x.dtype)
    return Blocked(data.requires_grad_(x.requires_grad), clean.desc)


def plain(result):
    """The plain value of a result, having checked that it is well formed and that its padding is zero bits."""
    if not isinstance(result, Blocked):
        return result
    assert (result.data.shape, result.data.dtype) == (result.desc.storage_shape, result.desc.dtype)
    as_bytes = result.data.detach().contiguous().unsqueeze(-1).view(torch.uint8)
    assert not as_bytes[padding_of(result)].any()
    return result.unpack()


def assert_same(function, operands, plain_operands, **tolerances):
    """Values and gradients agree, and no gradient reaches the padding."""
    result, expected = function(*operands), function(*plain_operands)
    torch.testing.assert_close(plain(result), expected, **tolerances)
    if not expected.requires_grad:
        return result
    upstream = torch.rand_like(expected)
    pairs = [pair for pair in zip(operands, plain_operands, strict=True) if getattr(pair[1], "requires_grad", False)]
    grads = torch.autograd.grad(plain(result), pytree.tree_leaves([ours for ours, _ in pairs]), upstream)
    grads = [Blocked(g, x.desc) if isinstance(x, Blocked) else g for g, (x, _) in zip(grads, pairs, strict=True)]
    expected_grads = torch.autograd.grad(expected, [x for _, x in pairs], upstream)
    for grad, expected_grad in zip(grads, expected_grads, strict=True):
        if isinstance(grad, Blocked):
            assert not grad.data[padding_of(grad)].any()
            grad = grad.unpack()
        torch.testing.assert_close(grad, expected_grad, **tolerances)
    return result


class OpLog(TorchDispatchMode):
    """Records the ops that make a tensor, and the size of each."""

    def __init__(self):
        super().__init__()
        self.names, self.sizes = [], []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and not func.is_view:
            self.names.append(func.name())
            self.sizes.append(result.numel())
        return result


@pytest.mark.parametrize(
    ("shape", "format", "origin", "options"),
    [
        ((2, 20, 3, 3), "NC1HWC0", "NCHW", {}),
        ((8, 2, 3, 3), "FZ", "NCHW", {"groups": 4, "c0": 8}),
        ((13, 40), "NZ", "ND", {}),
        ((2, 3, 4, 5), "NHWC", "NCHW", {}),
    ],
)
def test_pack_and_unpack(shape, format, origin, options):
    x = sample(*shape)
    blocked = Blocked.pack(x, format, origin, **options)
    assert blocked.desc == TensorDesc(shape, x.dtype, format, origin=origin, **options)
    assert torch.equal(blocked.data, torchext.transdata(x, origin, format, **options))
    assert torch.equal(pickle.loads(pickle.dumps(blocked)).unpack(), x)


def test_pack_quantizes_and_unpack_dequantizes():
    x = torch.arange(12.0).reshape(1, 3, 2, 2)
    blocked = Blocked.pack(x, dtype=torch.int8, scale=0.5)
    assert (blocked.desc.dtype, blocked.desc.c0) == (torch.int8, 32)
    assert torch.equal(blocked.unpack(scale=0.5), x)


@pytest.mark.parametrize("name", BINARY)
@pytest.mark.parametrize("garbage", [0.0, -3.0, torch.inf, torch.nan])
def test_binary_ops(name, garbage):
    function = getattr(torchext, name)
    a, b, shared = (sample(*shape).requires_grad_() for shape in [(2, 6, 3, 2), (1, 6, 1, 2), (2, 1, 3, 1)])
    number = torch.tensor(1.25, dtype=torch.float64, requires_grad=True)
    others = [(dirty(b, garbage), b), (dirty(shared, garbage), shared), (b, b), (number, number), (1.5, 1.5)]
    for other, plain_other in others:
        assert isinstance(assert_same(function, [dirty(a, garbage), other], [a, plain_other]), Blocked)
        assert_same(function, [other, dirty(a, garbage)], [plain_other, a])


@st.composite
def operand_pairs(draw):
    """Two operands that broadcast, at least one Blocked, of any origin, rank and C0; and their plain twins."""
    full = draw(st.lists(st.sampled_from([1, 2, 3, 4, 7, 9]), min_size=1, max_size=4))
    origin = draw(st.sampled_from(ORIGINS))
    operands, twins = [], []
    for is_blocked in draw(st.sampled_from([(True, True), (True, True), (True, False), (False, True)])):
        rank = draw(st.just(len(full)) | st.integers(1, len(full)))
        x = sample(*[draw(st.sampled_from([size, size, 1])) for size in full[-rank:]]).requires_grad_()
        operands.append(dirty(x, origin=origin, c0=draw(st.sampled_from([1, 2, 3, 4, 8]))) if is_blocked else x)
        twins.append(x)
    return operands, twins


@given(operand_pairs())
def test_broadcasts_by_plain_shapes(pair):
    operands, twins = pair
    result = assert_same(torchext.div, operands, twins)
    first = next(operand for operand in operands if isinstance(operand, Blocked))
    assert (result.desc.c0, result.desc.origin) == (first.desc.c0, first.desc.origin)
    assert result.data.is_contiguous()


@given(operand_pairs(), st.sampled_from([torchext.sum_of, torchext.mean_of]), st.booleans(), st.data())
def test_fused_reductions_broadcast_by_plain_shapes(pair, function, keepdim, data):
    operands, twins = pair
    dim = data.draw(st.lists(st.integers(0, max(x.dim() for x in twins) - 1), unique=True))
    result = assert_same(lambda a, b: function(torchext.pow, a, b, dim, keepdim), operands, twins)
    assert isinstance(result, Blocked) == keepdim


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torchext.power(x, -1.5, 2.0, 0.5),
        lambda x: torchext.exp(x, base=2.0),
        lambda x: torchext.log(x),
        lambda x: torchext.compare(x, 1.0, "<=", dtype=torch.float16),
        lambda x: torchext.maximum(x, x, ties="first"),
        lambda x: torchext.div(7.0, x, rounding_mode="floor"),
        lambda x: torchext.pow(b=x, a=2.0),
        lambda x: torchext.sum_to_shape(x, (1, 6, 1, 1)),
        lambda x: torchext.sum_to_shape(x, (2, 1, 3, 2)),
        lambda x: torchext.sum_to_shape(x, (3, 1)),
        lambda x: torchext.sum_to_shape(x, ()),
    ],
)
@pytest.mark.parametrize("format", ["NC1HWC0", "NC1HWC0_C04"])
def test_functions_with_options(function, format):
    x = sample(2, 6, 3, 2).requires_grad_()
    assert_same(function, [dirty(x, format=format)], [x])


@pytest.mark.parametrize("name", ["maximum", "squared_difference", "eq", "lt"])
def test_quantized_ops_leave_zero_bits_in_the_padding(name):
    a, b = sample(2, 6, 3, 2, dtype=torch.uint8), sample(1, 6, 1, 1, dtype=torch.uint8)
    out_q = [] if name in COMPARISONS else [torchext.QParams(0.25, 9)]
    function = getattr(torchext.quantized, name)
    assert_same(lambda a, b: function(a, (0.5, 3), b, (0.25, 1), *out_q), [dirty(a, 77), dirty(b, 1)], [a, b])


@pytest.mark.parametrize("dtype", [torch.int8, torch.int64, torch.uint16])
def test_integer_division_raises_for_a_real_zero_only(dtype):
    a, b = sample(2, 6, 3, 2, dtype=dtype), sample(1, 6, 1, 1, dtype=dtype)
    floor_div = functools.partial(torchext.div, rounding_mode="floor")
    for divisor in (dirty(b, 0), dirty(b, 0, c0=16), b):
        assert_same(floor_div, [dirty(a, 0), divisor], [a, b])
        assert_same(torchext.pow, [dirty(a, 0), divisor], [a, b])
    assert_same(floor_div, [100, dirty(a, 0)], [100, a])
    assert_same(torchext.pow, [dirty(a, 0), dirty(b, -1)], [a, b])
    b[0, 5] = 0
    with pytest.raises(RuntimeError, match=r"(?i)zero"):
        floor_div(dirty(a, 1), dirty(b, 1))


def test_a_0_dim_tensor_promotes_as_it_does_beside_a_plain_tensor():
    x, bound = sample(2, 6, 3, 2, dtype=torch.float16), torch.tensor(1.1, dtype=torch.float64)
    assert assert_same(torchext.minimum, [dirty(x), bound], [x, bound]).desc.dtype == torch.float16


def test_out():
    a, b = sample(2, 6, 3, 2), sample(1, 6, 1, 1)
    out = dirty(torch.zeros_like(a))
    assert torchext.div(dirty(a), dirty(b), out=out) is out
    assert torch.equal(plain(out), torchext.div(a, b))
    torchext.maximum(out, 1.0, out=out)
    assert torch.equal(plain(out), torchext.div(a, b).clamp(min=1))


def test_inputs_are_neither_changed_nor_aliased():
    x = dirty(sample(2, 6, 1, 1, dtype=torch.int64), 0)
    before = x.data.clone()
    results = [torchext.div(x, x, rounding_mode="trunc"), torchext.sum_to_shape(x, (2, 6, 1, 1)), x.sum((), True)]
    for result in [*results, x.amax(1, True)]:
        result.data.fill_(9)
    assert torch.equal(x.data, before)


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("origin", ORIGINS)
@pytest.mark.parametrize("shape", [(2, 6, 3, 5), (4, 8, 4, 4), (3, 5, 2), (6, 3), (5,)])
def test_reductions(name, origin, shape):
    x = (sample(*shape, dtype=torch.int64).double() * (-1 if name == "amax" else 1)).requires_grad_()  # With ties.
    dims = [dim for count in (1, 2, len(shape)) for dim in itertools.combinations(range(len(shape)), count)]
    for dim, keepdim in itertools.product(dims, (False, True)):
        result = assert_same(lambda x: getattr(x, name)(dim, keepdim), [dirty(x, origin=origin)], [x])  # noqa: B023
        assert isinstance(result, Blocked) == keepdim


@pytest.mark.parametrize("name", ["sum", "amax", "amin"])
@pytest.mark.parametrize("dtype", [torch.bool, torch.int8, torch.uint8, torch.uint16, torch.uint32, torch.uint64])
def test_integer_reductions(name, dtype):
    x = sample(2, 6, 3, 2, dtype=dtype)
    for dim, garbage in itertools.product(DIMS, (0, 100)):
        result = plain(getattr(dirty(x, garbage), name)(dim, True))
        assert result.dtype == (torch.int64 if name == "sum" else dtype)
        assert torch.equal(result.long(), getattr(x.long(), name)(dim or (), True))


def test_unsigned_extremes_use_the_top_bit():
    x = dirty(torch.tensor([1, 2**64 - 1, 2**63], dtype=torch.uint64), 0)
    assert (x.amax(0).item(), x.amin(0).item()) == (2**64 - 1, 1)


def test_padding_does_not_tie_with_infinities():
    x = torch.full((1, 6, 1, 2), -torch.inf, requires_grad=True)
    assert_same(lambda x: x.amax(1), [dirty(x)], [x])


def test_half_precision_sums_round_once():
    x = torch.tensor([60000, 60000, 60000, 60000, -60000, -60000], dtype=torch.float16).reshape(1, 6, 1, 1)
    assert dirty(x).mean(1).item() == 20000
    assert torchext.mean_of("maximum", dirty(x), -60000, 1).item() == 20000
    assert torchext.sum_of("maximum", dirty(x), -60000, 1, dtype=torch.float32).item() == 120000


@pytest.mark.parametrize(
    ("first", "last", "dtype", "expected"),
    [(2**40 + 1, -(2**40), torch.float32, 1), (1 + 2**-11, 2**-40, torch.float16, 1 + 2**-10)],
)
def test_a_narrow_dtype_rounds_only_the_whole_sum(first, last, dtype, expected):
    x = dirty(torch.tensor([first, 0, 0, 0, last], dtype=torch.float64, requires_grad=True))
    total = torchext.sum_of("div", x, 1.0, 0, dtype=dtype)
    assert (total.dtype, total.item()) == (dtype, expected)
    total.backward()
    assert Blocked(x.data.grad, x.desc).unpack().tolist() == [1] * 5


@pytest.mark.parametrize("function", [torchext.sum_of, torchext.mean_of])
@pytest.mark.parametrize("op", BINARY)
@pytest.mark.parametrize("dtype", [torch.float32, torch.uint8])
def test_fused_reductions(function, op, dtype):
    a, b = sample(2, 6, 3, 2, dtype=dtype), sample(1, 6, 1, 2, dtype=dtype)
    for dim in DIMS:
        assert_same(functools.partial(function, op, dim=dim), [dirty(a, 0), dirty(b, 0)], [a, b])
        assert_same(functools.partial(function, op, dim=dim, keepdim=True), [2, dirty(b, 0)], [2, b])


def test_rank_0():
    x, y = sample().requires_grad_(), sample(2, 6, 3, 2)
    assert_same(torchext.log, [dirty(x)], [x])
    assert_same(torchext.div, [dirty(x), dirty(y)], [x, y])
    assert_same(lambda x: x.sum(0), [dirty(x)], [x])


def test_empty_tensors():
    for x in (sample(0, 6, 3, 2), sample(2, 0, 3, 2)):
        assert_same(lambda x: torchext.div(x, x), [dirty(x)], [x])
        assert_same(lambda x: x.sum((0, 1), True), [dirty(x)], [x])
        with pytest.raises(IndexError, match="is empty"):
            dirty(x).amax((0, 1))


def test_full_blocks_take_the_same_ops_as_bare_storage():
    a, b = Blocked.pack(sample(2, 32, 3, 2)), Blocked.pack(sample(1, 32, 1, 1))
    with OpLog() as ours:
        torchext.div(a, b)
    with OpLog() as bare:
        torchext.div(a.data, b.data)
    assert ours.names == bare.names != []


def test_blocked_operands_are_never_unpacked():
    a, b = dirty(sample(2, 6, 3, 2)), dirty(sample(1, 6, 1, 1), c0=16)
    with OpLog() as log:
        torchext.div(a, b)
        torchext.sum_of("div", a, b, 1, True)
        for name in REDUCTIONS:
            getattr(a, name)(1, True)
    with OpLog() as unpacking:
        a.unpack()
    assert unpacking.names
    assert not {name for name in unpacking.names if name.startswith("torchext")} & set(log.names)


def test_fused_reductions_make_nothing_of_the_broadcast_size():
    a, b = dirty(sample(30, 6, 1, 1)), dirty(sample(1, 6, 30, 1))
    with OpLog() as log:
        torchext.sum_of("squared_difference", a, b, 1)
    assert max(log.sizes) <= 30 * 30


def model(x, bias, gate):
    """Takes Blocked or plain `x`, and uses every route."""
    y = torchext.maximum(torchext.div(x, bias), torchext.log(x, shift=1.0))
    y = torchext.squared_difference(torchext.pow(y, gate), y.mean(1, keepdim=True))
    return y, torchext.sum_of("abs_difference", y, bias, (1, 2)), y.amax(1), y.sum((2, 3), keepdim=True)


def model_inputs(n=2, c=6, h=3, w=2):
    return [sample(*shape).requires_grad_() for shape in [(n, c, h, w), (c, 1, 1), (n, 1, h, w)]]


def test_second_derivatives_and_forward_mode():
    x, bias, gate = model_inputs(h=1)
    packed = dirty(x)

    def loss(x, bias):
        return sum(plain_result.square().sum() for plain_result in model(x, bias, gate)[1:3])

    for hessian in (torch.func.hessian, lambda f, argnums: torch.func.jacrev(torch.func.grad(f, argnums), argnums)):
        torch.testing.assert_close(hessian(loss, 1)(packed, bias), hessian(loss, 1)(x, bias))


def test_is_a_pytree():
    x = sample(2, 6, 3, 2)
    blocked = Blocked.pack(x, c0=4)
    assert pytree.tree_leaves(blocked) == [blocked.data]
    assert torch.equal(plain(pytree.tree_map(torch.Tensor.float, blocked)), x.float())
    gradient = torch.func.grad(lambda x: torchext.sum_of("pow", x, 2.0, None))(dirty(x))
    torch.testing.assert_close(gradient.unpack(), 2 * x)
    bounds = sample(3)
    batched = torch.vmap(lambda bound: torchext.maximum(blocked, bound).sum(1))(bounds)
    torch.testing.assert_close(batched, torch.stack([x.clamp(min=bound).sum(1) for bound in bounds]))


def test_compiles_as_input_intermediate_and_output():
    def packing_model(x, bias, gate):
        return model(x, bias, Blocked.pack(gate, c0=8))

    compiled = torch.compile(packing_model, fullgraph=True, dynamic=True, backend="aot_eager")
    for sizes, stance in [((2, 10, 7, 5), "default"), ((3, 14, 6, 9), "fail_on_recompile")]:
        x, bias, gate = model_inputs(*sizes)
        packed = dirty(x)
        with torch.compiler.set_stance(stance):
            results = [plain(result) for result in compiled(packed, bias, gate)]
        expected = model(x, bias, gate)
        torch.testing.assert_close(results, expected)
        grad, *grads = torch.autograd.grad(sum(y.sum() for y in results), [packed.data, bias, gate])
        expected_grads = torch.autograd.grad(sum(y.sum() for y in expected), [x, bias, gate])
        torch.testing.assert_close([Blocked(grad, packed.desc).unpack(), *grads], expected_grads)


def test_inductor():
    def function(data, divisor):
        x = Blocked(data, TensorDesc((2, 6, 3, 2), data.dtype, "NC1HWC0", c0=4))
        return torchext.div(x, divisor, rounding_mode="floor"), torchext.eq(x, x), torchext.div(x, x), x.amin(1)

    a, b = sample(2, 6, 3, 2, dtype=torch.int32), sample(1, 6, 1, 1, dtype=torch.int32)
    results = torch.compile(function, fullgraph=True, dynamic=True)(dirty(a, 0).data, dirty(b, 0))
    torch.testing.assert_close([plain(result) for result in results], [a // b, a == a, a / a, a.amin(1)])


def test_exports_and_saves():
    class Clip(torch.nn.Module):
        def forward(self, x):
            return torchext.minimum(x, 1.0)

    x, file = sample(2, 6, 3, 2), io.BytesIO()
    program = torch.export.export(Clip(), (dirty(x),))
    program.example_inputs = None
    torch.export.save(program, file)
    assert torch.equal(plain(torch.export.load(file).module()(dirty(x))), x.clamp(max=1))


X = torch.ones(2, 6, 3, 2)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: Blocked(X, x.desc), ValueError, r"\(2, 6, 3, 2\).*stored as.*\(2, 1, 3, 2, 16\)"),
        (lambda x: Blocked(x.data.half(), x.desc), ValueError, "float16.*float32"),
        (lambda x: Blocked(x.data, "NC1HWC0"), TypeError, "a tensor and a TensorDesc"),
        (
            lambda x: torchext.div(x, Blocked.pack(X[:, :5])),
            RuntimeError,
            r"div: plain shapes \(2, 6, 3, 2\) and \(2, 5,",
        ),
        (lambda x: torchext.div(x, Blocked.pack(X, origin="NHWC")), ValueError, "same origin, got NCHW and NHWC"),
        (lambda x: torchext.div(x, Blocked.pack(X, "FZ")), ValueError, "must be NC1HWC0, got FRACTAL_Z"),
        (lambda x: torchext.div(x, X[None]), RuntimeError, "4 axes at most"),
        (lambda x: torchext.div(x, x, out=x.data), TypeError, "out must be a Blocked"),
        (lambda x: torchext.div(x, x, out=Blocked.pack(X[:, :5])), RuntimeError, r"out is.*shape \(2, 6, 3, 2\)"),
        (lambda x: torchext.sum_to_shape(x, (5, 1, 1)), RuntimeError, r"sum_to_shape: shape \(5, 1, 1\)"),
        (lambda x: torchext.sum_of("div", dirty(X), 2, 1, dtype=torch.bool), RuntimeError, "sum_of: dtype is bool"),
        (lambda x: torchext.mean_of("eq", dirty(X), 2, 1, dtype=torch.int64), RuntimeError, "mean_of: dtype must be"),
        (lambda x: x.sum(4), IndexError, "Blocked.sum: dim 4 is out of range"),
        (lambda x: x.sum((1, -3)), RuntimeError, "twice"),
        (lambda x: torchext.eq(x, x).mean(1), RuntimeError, "floating point"),
        (lambda x: torch.add(x, x), TypeError, "Blocked"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call(Blocked.pack(X))
