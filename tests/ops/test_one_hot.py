"""`one_hot` and `one_hot_sum`."""

import itertools

import oracles
import pytest
import torch
import torch.nn.functional as F

import torchext

from .checks import assert_close, assert_same
from .tensors import DTYPES, FLOATS, INF, INTEGERS, NAN, STORAGES, edge_values, leaf, tensor, uniform

pytestmark = pytest.mark.usefixtures("path")
every_index_dtype = pytest.mark.parametrize("dtype", [torch.bool, *INTEGERS], ids=str)


def labels(shape, depth, low=0):
    return uniform(shape, torch.int64, low, depth)


def check_one_hot(*args, **kwargs):
    actual = torchext.one_hot(*args, **kwargs)
    assert_same(actual, oracles.one_hot(*args, **kwargs))
    assert actual.is_contiguous()


def check_sum(*args, **kwargs):
    assert_close(torchext.one_hot_sum(*args, **kwargs), oracles.one_hot_sum(*args, **kwargs))


@pytest.mark.parametrize("shape", [(), (1,), (0,), (2, 0, 3), (5, 7), (20_011,)], ids=str)
@pytest.mark.parametrize("depth", [1, 2, 3, 17, 70])
def test_defaults_equal_torch(shape, depth):
    indices = labels(shape, depth)
    assert_same(torchext.one_hot(indices, depth), F.one_hot(indices, depth))


@pytest.mark.parametrize("axis", range(-4, 4))
@pytest.mark.parametrize("store", STORAGES.values(), ids=STORAGES)
def test_every_axis(axis, store):
    check_one_hot(store(labels((3, 2, 19), 5)), 5, 0.9, 0.025, axis)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_sizes_that_are_split_among_threads(axis):
    indices = labels((3, 10_007), 7)
    assert_same(torchext.one_hot(indices, 7, axis=axis), F.one_hot(indices, 7).movedim(-1, axis))
    assert_same(torchext.one_hot_sum(indices, 7, axis=axis), indices.flatten().bincount())


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_result_dtype(dtype):
    for values, axis in itertools.product([(1, 0), (0, 1), (5, 3)], (0, -1)):
        check_one_hot(labels((37,), 5, low=-1), 5, *values, axis, dtype=dtype, ignore_index=-1)


@pytest.mark.parametrize("values", [(NAN, -INF), (1.0, -0.0), (2**62 + 1, -(2**63)), (True, False), (1, 0.5)], ids=str)
def test_values_arrive_exactly(values):
    check_one_hot(labels((9,), 3, low=-1), 3, *values, ignore_index=-1)


def test_tensor_values_promote_as_dimensioned_tensors():
    dtypes = (torch.bool, torch.uint8, torch.int32, *FLOATS)
    values = [2, 0.5, *(tensor(1, dtype) for dtype in dtypes), tensor([[3]], torch.float16)]
    for on, off in itertools.product(values, repeat=2):
        check_one_hot(labels((4,), 3), 3, on, off)


@every_index_dtype
@pytest.mark.parametrize("rule", ["off", "wrap"])
def test_indices_outside_the_depth(dtype, rule):
    indices = edge_values(dtype)
    for depth, ignore_index in itertools.product((0, 1, 3, 300), (None, -100, -1, 1, 256)):
        options = {"ignore_index": ignore_index, "out_of_range": rule}
        check_one_hot(indices, depth, 0.75, 0.25, **options)
        check_sum(indices, depth, **options)


@pytest.mark.parametrize(
    ("index", "dtype"),
    [(5, torch.int64), (-1, torch.int8), (156, torch.uint8), (2**32 + 1, torch.int64), (2**64 - 100, torch.uint64)],
    ids=str,
)
@pytest.mark.parametrize("function", [torchext.one_hot, torchext.one_hot_sum])
@pytest.mark.parametrize("before", [0, 70_000])
def test_an_index_out_of_range_is_named_with_the_options(index, dtype, function, before):
    with pytest.raises(RuntimeError, match=f"{function.__name__}.*{index}") as raised:
        function(tensor([0] * before + [index], dtype), 5, ignore_index=-100)
    assert all(option in str(raised.value) for option in ("ignore_index", "out_of_range", "off", "wrap"))


@every_index_dtype
@pytest.mark.parametrize("depth", [None, -1])
def test_depth_is_inferred_from_the_largest_index_not_ignored(dtype, depth):
    indices = tensor([1, 0, 1], dtype)
    assert_same(torchext.one_hot(indices, depth), oracles.one_hot(indices, 2))
    assert_same(torchext.one_hot(indices, depth, ignore_index=1), oracles.one_hot(indices, 1, ignore_index=1))


@pytest.mark.parametrize("indices", [[], [255, 255]])
def test_depth_cannot_be_inferred_from_nothing(indices):
    with pytest.raises(RuntimeError, match=r"one_hot.*depth"):
        torchext.one_hot(tensor(indices, torch.int64), ignore_index=255)


@pytest.mark.parametrize("depth", [4, [4], [[4]]], ids=str)
def test_depth_may_be_a_tensor(depth):
    indices = labels((5,), 4)
    assert_same(torchext.one_hot(indices, tensor(depth, torch.int32)), oracles.one_hot(indices, 4))
    assert_same(torchext.one_hot_sum(indices, tensor(depth, torch.int32)), oracles.one_hot_sum(indices, 4))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_values_get_the_gradients_of_their_own_positions(dtype):
    on, off = leaf([0.9], dtype), leaf(0.1, dtype)
    result = torchext.one_hot(torch.tensor([0, -100, 7, -1]), 2, on, off, ignore_index=-100, out_of_range="wrap")
    result.backward(tensor([[1, 2], [NAN, INF], [4, 8], [16, 32]], dtype))
    assert_same(on.grad, tensor([33], dtype))
    assert_same(off.grad, tensor(30, dtype))


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("stretched", list(itertools.product([False, True], repeat=3)), ids=str)
def test_sum_with_every_weight_shape_and_set_of_axes(axis, stretched):
    indices = labels((3, 19), 4, low=-1)
    options = {"axis": axis, "ignore_index": -1}
    hot = oracles.one_hot(indices, 4, **options).to(indices.device)
    shape = [1 if one else size for one, size in zip(stretched, hot.shape, strict=True)]
    weights = uniform(shape, torch.float64).requires_grad_()
    for dim, keepdim in itertools.product([None, 0, 1, -1, (0, 1), (0, 2), (1, 2), (0, 1, 2)], (False, True)):
        check_sum(indices, 4, weights, dim=dim, keepdim=keepdim, **options)
        actual = torchext.one_hot_sum(indices, 4, weights, dim=dim, keepdim=keepdim, **options)
        dense = (hot * weights).sum([other for other in range(3) if other != axis % 3] if dim is None else dim, keepdim)
        upstream = uniform(actual.shape, torch.float64)
        assert_close(*(torch.autograd.grad(result, weights, upstream) for result in (actual, dense)))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_sum_with_every_weight_dtype(dtype):
    check_sum(labels((301,), 4), 4, uniform((301, 4), dtype))
    check_sum(labels((301, 1), 4), 4, uniform((301, 1, 19), dtype), axis=1, dim=0)


@pytest.mark.parametrize("dtype", [torch.int32, *FLOATS], ids=str)
def test_sum_in_a_chosen_dtype(dtype):
    check_sum(labels((3001,), 2), 2, dtype=dtype)


def test_sum_of_half_weights_accumulates_widely():
    indices, weights = labels((70_000,), 1), torch.ones(70_000, 1, dtype=torch.float16)
    assert torchext.one_hot_sum(indices, 1, weights, dtype=torch.float32).tolist() == [70_000]
    assert torchext.one_hot_sum(indices[:4096], 1, weights[:4096]).tolist() == [4096]


def test_long_weighted_sum_does_not_drift():
    total = torchext.one_hot_sum(labels((1_000_000,), 1), 1, torch.full((1_000_000, 1), 0.1))
    assert_close(total, torch.tensor([100_000.0]))


def test_sum_never_reads_weights_at_off_positions():
    weights = leaf([[1, NAN], [INF, 2], [NAN, NAN], [NAN, NAN]])
    result = torchext.one_hot_sum(torch.tensor([0, 1, -100, 9]), 2, weights, ignore_index=-100, out_of_range="off")
    assert result.tolist() == [1, 2]
    result.backward(torch.tensor([INF, 3]))
    assert weights.grad.tolist() == [[INF, 0], [0, 3], [0, 0], [0, 0]]


def test_sum_of_no_indices_or_one():
    check_sum(labels((0, 3), 4), 4)
    check_sum(labels((), 4), 4)
    check_sum(labels((1,), 4), 4, uniform((0, 4)))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.float32, torch.int64], ids=str)
@pytest.mark.parametrize(
    ("shape", "depth", "axis"),
    [
        *(((1500,), depth, -1) for depth in (1, 3, 8, 9, 16, 21, 31, 32, 44, 64, 65, 89, 90)),
        ((2, 1100), 5, 1),
        ((2, 1100), 300, 1),
        ((7,), 40_000, 0),
        ((), 300_000, 0),
    ],
    ids=str,
)
def test_every_way_of_writing_rows(shape, depth, axis, dtype):
    indices = labels(shape, depth + 2, -2)
    for off_value, ignore_index in itertools.product([0, 3], [None, 1]):
        check_one_hot(indices, depth, 7, off_value, axis, dtype=dtype, ignore_index=ignore_index, out_of_range="wrap")


@pytest.mark.parametrize("width", [512, 515])
def test_planes_that_outgrow_the_caches(width):
    indices = labels((512, width), 21)
    expected = (indices == torch.arange(21).view(-1, 1, 1)).float()
    assert torch.equal(torchext.one_hot(indices, 21, axis=0, dtype=torch.float32), expected)
