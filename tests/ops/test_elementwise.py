"""Values, dtypes and strides of the binary ops."""

import itertools

import oracles
import pytest
import torch
from op_table import BINARY, COMPARISONS

import torchext

from .checks import ROUNDING_MODES, assert_close, assert_same, call_binary, check_binary, check_where_defined
from .tensors import DTYPES, FLOATS, INF, INTEGERS, NAN, STORAGES, edge_values, operands, random_bits, tensor, uniform

pytestmark = pytest.mark.usefixtures("path")
every_name = pytest.mark.parametrize("name", BINARY + ROUNDING_MODES)
every_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)


@every_name
@every_dtype
def test_all_pairs_of_edge_values_with_every_other_dtype(name, dtype):
    for other in DTYPES:
        check_where_defined(name, edge_values(dtype)[:, None], edge_values(other))


@every_name
@every_dtype
def test_random_bit_patterns(name, dtype):
    check_where_defined(name, random_bits((1031,), dtype, seed=1), random_bits((1031,), dtype, seed=2))


@every_name
@every_dtype
def test_python_numbers_on_either_side(name, dtype):
    x = edge_values(dtype)
    for number in (True, 1, 2, 3, 100, 0.0, -0.0, 0.1, 0.5, 2.0, -1.0, -2.5, 1e-30, 1e30, INF, NAN):
        check_where_defined(name, x, number)
        check_where_defined(name, number, x)


@every_name
@every_dtype
def test_0dim_tensors_promote_as_in_torch(name, dtype):
    x = edge_values(dtype)
    for other in DTYPES:
        scalar = tensor(2.3 if other.is_floating_point else 3, other)
        check_where_defined(name, x, scalar)
        check_where_defined(name, scalar, x)
        check_where_defined(name, x[-1], scalar)


@pytest.mark.parametrize("name", ["maximum", "pow", "lt", "floor"])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32, *FLOATS], ids=str)
def test_every_tail_length_and_alignment(name, dtype, path):
    same = assert_same if path == "kernel" else assert_close  # only kernels promise the same bits at any position
    a, b = operands(name, (140,), (140,), dtype)
    whole = check_binary(name, a, b)
    for length in range(131):
        part = slice(length % 7, length % 7 + length)
        same(call_binary(name, a[part], b[part]), whole[part])


BROADCASTS = [
    ((), ()),
    ((0,), ()),
    ((3, 0, 2), (1, 2)),
    ((37, 67), (67,)),
    ((37, 67), (37, 1)),
    ((37, 1), (1, 67)),
    ((2, 19, 7, 7), (19, 1, 1)),
    ((3, 1, 5, 1, 2), (4, 1, 6, 1)),
    *(((53, inner), (inner,)) for inner in range(1, 8)),
    *(((53, inner), (53, 1)) for inner in range(2, 8)),
    *(((11, 1, inner), (13, inner)) for inner in (2, 3, 4)),
]


@every_name
@pytest.mark.parametrize("dtype", [torch.int16, torch.bfloat16, torch.float32], ids=str)
def test_broadcast_patterns(name, dtype):
    for shapes in BROADCASTS:
        check_binary(name, *operands(name, *shapes, dtype))
        check_binary(name, *operands(name, *shapes[::-1], dtype))


@pytest.mark.parametrize("name", ["squared_difference", "div", "ge"])
@pytest.mark.parametrize(
    "shapes", [((2, 5, 3, 19),) * 2, ((2, 5, 3, 4), (5, 1, 1)), ((1, 4), (2, 5, 3, 4)), ((2, 1, 3, 1),) * 2], ids=str
)
@pytest.mark.parametrize("b_dtype", [torch.float32, torch.float16], ids=str)
def test_any_strides_give_the_strides_torch_gives(name, shapes, b_dtype):
    a, b = operands(name, *shapes, b_dtype=b_dtype)
    for store_a, store_b in itertools.product(STORAGES.values(), repeat=2):
        x, y = store_a(a), store_b(b)
        # torch would first copy an operand of another dtype, and so change the strides of its axes of size 1.
        assert check_binary(name, x, y).stride() == torch.eq(x, torch.empty_strided(y.shape, y.stride())).stride()


@every_name
def test_a_number_keeps_the_memory_format(name):
    x = uniform((2, 5, 3, 4)).contiguous(memory_format=torch.channels_last)
    assert call_binary(name, x, 2.0).stride() == call_binary(name, 2.0, x).stride() == x.stride()


@pytest.mark.parametrize("name", ["minimum", "div", "ne"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize(
    "shapes", [((200_003,),) * 2, ((70_001, 3), (3,)), ((3, 70_001), (3, 1)), ((449, 1), (457,))], ids=str
)
def test_sizes_that_are_split_among_threads(name, dtype, shapes):
    check_binary(name, *operands(name, *shapes, dtype))


def test_result_large_enough_for_huge_pages():
    a, b = uniform((3001, 1)), uniform((3001,), seed=1)
    assert torch.equal(torchext.maximum(a, b), torch.maximum(a, b))


@pytest.mark.parametrize("name", COMPARISONS)
@every_dtype
def test_comparisons_give_ones_and_zeros_in_any_dtype(name, dtype):
    for source in (torch.uint8, torch.int64, torch.float16, torch.float32, torch.float64):
        check_binary(name, edge_values(source)[:, None], edge_values(source), dtype=dtype)


@pytest.mark.parametrize(("name", "symbol"), list(zip(COMPARISONS, ("==", "!=", ">", ">=", "<", "<="), strict=True)))
def test_compare_takes_a_name_or_a_symbol(name, symbol):
    a, b = torch.arange(3)[:, None], torch.arange(3)
    for op in (name, symbol):
        assert_same(torchext.compare(a, b, op), getattr(oracles, name)(a, b))
        assert_same(torchext.compare(1, b, op, dtype=torch.float16), getattr(oracles, name)(1, b, dtype=torch.float16))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_pow_is_exact_and_wraps(dtype):
    check_binary("pow", uniform((40, 1), dtype, -20, 20), tensor(range(70), dtype))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_floor_is_exact_where_the_quotient_has_few_fraction_bits(dtype):
    b = uniform((4096,), dtype)
    check_binary("floor", b * uniform((4096,), dtype, seed=1) / torch.finfo(dtype).eps, b)


def test_results_follow_the_default_dtype():
    x = torch.tensor([1, 2])
    torch.set_default_dtype(torch.float64)
    try:
        results = [torchext.div(x, 3), torchext.maximum(x, 0.1), torchext.exp(x), torchext.mean_of("eq", x, 1, None)]
        results.append(torchext.one_hot(x, 3, 0.9))
    finally:
        torch.set_default_dtype(torch.float32)
    assert {result.dtype for result in results} == {torch.float64}
    assert results[0].tolist() == [1 / 3, 2 / 3]


@pytest.mark.parametrize("name", ["pow", "div", "eq", "ne"])
@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128], ids=str)
def test_complex_operands_follow_torch(name, dtype):
    z = torch.complex(uniform((3, 5)), uniform((3, 5), seed=1)).to(dtype)
    for a, b in [(z, z[0]), (z.conj(), z), (z, z.conj().imag), (z, 2), (z.real, 1 + 2j)]:
        assert_close(call_binary(name, a, b), getattr(torch, name)(a, b))


@pytest.mark.parametrize("mode", ROUNDING_MODES)
@pytest.mark.parametrize(
    ("dtype", "bits"),
    [
        *((torch.int32, bits) for bits in (21, 22, 23, 24, 25, 31)),
        *((torch.int64, bits) for bits in (20, 50, 51, 52, 53, 62)),
    ],
    ids=str,
)
def test_whole_quotients_that_a_float_would_round(mode, dtype, bits):
    divisors = uniform((999,), torch.int64, 2, 2**19) * (1 - 2 * (torch.arange(999) % 2))
    multiples = (2**bits - 1) // divisors.abs() * divisors.abs()
    divisors, multiples = divisors.to(dtype), multiples.to(dtype)
    for a in (multiples, multiples - 1, 1 - multiples):
        assert_same(torchext.div(a, divisors, rounding_mode=mode), torch.div(a, divisors, rounding_mode=mode))


@pytest.mark.parametrize("offset", [0, 3])
def test_outputs_that_bypass_the_caches(offset):
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        a, b = uniform((4100, 1031)), uniform((4100, 1), seed=1)
        out = torch.empty(offset + a.numel())[offset:].view_as(a)
        for other in (b, a.flip(0)):
            assert torch.equal(torchext.maximum(a, other, out=out), torch.maximum(a, other))
    finally:
        torch.set_num_threads(threads)
