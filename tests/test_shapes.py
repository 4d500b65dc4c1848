"""torchext.shapes against torch's own ops on the meta device, and against NumPy slicing."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from torchext import shapes

any_shape = st.lists(st.integers(0, 3), max_size=4).map(tuple)


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def meta(*shape):
    return torch.empty(shape, device="meta")


def assert_agrees(ours, oracle):
    """The same shape, or both refuse."""
    try:
        expected = tuple(oracle())
    except (RuntimeError, IndexError, ValueError):
        with pytest.raises((shapes.ShapeError, IndexError)):
            ours()
    else:
        result = ours()
        assert result == expected
        assert type(result) is tuple


@given(any_shape, any_shape)
def test_broadcast(a, b):
    assert_agrees(lambda: shapes.broadcast(a, b), lambda: torch.broadcast_shapes(a, b))


@given(any_shape, any_shape)
def test_reduction_axes_undo_a_broadcast(shape, full):
    def summed():
        return shapes.reduce(full, shapes.reduction_axes(shape, full), keepdim=True)[len(full) - len(shape) :]

    assert_agrees(summed, lambda: torch.empty(full).sum_to_size(shape).shape)


def test_reduction_axes_are_the_leading_and_the_stretched_ones():
    assert shapes.reduction_axes((3, 1, 1), (1, 2, 3, 4, 1)) == (0, 1, 3)
    assert shapes.reduction_axes((2, 3), (2, 3)) == ()


@given(any_shape, st.none() | st.integers(-5, 4) | st.lists(st.integers(-4, 3), min_size=1, max_size=3), st.booleans())
def test_reduce(x, dim, keepdim):
    assert_agrees(lambda: shapes.reduce(x, dim, keepdim), lambda: meta(*x).sum(dim, keepdim).shape)


def test_reduce_over_no_axes_changes_nothing():
    assert shapes.reduce((2, 3), ()) == (2, 3)


@given(pairs(1, 12), pairs(1, 4), pairs(1, 3), st.tuples(pairs(0, 2), pairs(0, 2)), pairs(1, 3), st.integers(1, 3))
def test_conv2d(image, kernel, stride, padding, dilation, groups):
    x, weight = (2, 2 * groups, *image), (3 * groups, 2, *kernel)
    assert_agrees(
        lambda: shapes.conv2d(x, weight, stride, padding, dilation, groups),
        lambda: (
            F.conv2d(
                F.pad(torch.empty(x), padding[1] + padding[0]), torch.empty(weight), None, stride, 0, dilation, groups
            ).shape
        ),
    )


@pytest.mark.parametrize("padding", [0, 2, (1, 2), "same", "valid"])
@pytest.mark.parametrize("x", [(2, 4, 11, 14), (4, 11, 14)])
def test_conv2d_padding_forms(x, padding):
    expected = F.conv2d(meta(*x), meta(6, 4, 3, 5), padding=padding, dilation=2).shape
    assert shapes.conv2d(x, (6, 4, 3, 5), padding=padding, dilation=2) == expected


@given(pairs(1, 6), pairs(1, 4), pairs(1, 3), pairs(0, 2), pairs(0, 2), st.integers(1, 3), pairs(1, 3))
def test_deconv2d(image, kernel, stride, padding, output_padding, groups, dilation):
    x, weight = (2, 2 * groups, *image), (2 * groups, 3, *kernel)
    options = stride, padding, output_padding, groups, dilation

    def oracle():
        shape = F.conv_transpose2d(torch.empty(x), torch.empty(weight), None, *options).shape
        if 0 in shape:  # Only some of torch's back ends refuse an empty output.
            raise ValueError(shape)
        return shape

    assert_agrees(lambda: shapes.deconv2d(x, weight, *options), oracle)


@given(pairs(1, 12), pairs(1, 5), st.none() | pairs(1, 4), pairs(0, 2), st.booleans())
def test_pool2d(image, window, stride, padding, ceil_mode):
    x = (2, 3, *image)
    assert_agrees(
        lambda: shapes.pool2d(x, window, stride, padding, ceil_mode),
        lambda: F.max_pool2d(meta(*x), window, stride, padding, ceil_mode=ceil_mode).shape,
    )


def test_named_padding_with_a_stride():
    x = (1, 4, 7, 10)
    assert shapes.conv2d(x, (8, 4, 3, 3), stride=2, padding="SAME") == (1, 8, 4, 5)
    assert shapes.deconv2d(x, (4, 8, 3, 3), stride=2, padding="same") == (1, 8, 14, 20)
    assert shapes.deconv2d(x, (4, 8, 3, 3), stride=2, padding="valid", dilation=2) == (1, 8, 17, 23)
    for ceil_mode in (False, True):
        assert shapes.pool2d(x, 3, 2, "valid", ceil_mode) == (1, 4, 3, 4)
        assert shapes.pool2d(x, 3, 2, "same", ceil_mode) == (1, 4, 4, 5)


@given(pairs(1, 5), st.tuples(pairs(-2, 3), pairs(-2, 3)))
def test_pad(image, padding):
    x = (2, 3, *image)
    assert_agrees(lambda: shapes.pad(x, padding), lambda: F.pad(torch.empty(x), padding[1] + padding[0]).shape)


def test_slice():
    assert shapes.slice((4, 5, 6), (1, 5, 2), (2, -1, -1)) == np.empty((4, 5, 6))[1:3, 5:, 2:].shape


bounds = st.none() | st.integers(-7, 7)
slices = st.builds(slice, bounds, bounds, st.sampled_from([-3, -1, 1, 2]))


@given(
    st.lists(st.integers(0, 5), max_size=5),
    st.lists(slices | st.integers(-4, 4) | st.sampled_from([None, ...]), max_size=5),
)
def test_strided_slice(x, key):
    def mask(is_set):
        return sum(is_set(entry) << i for i, entry in enumerate(key))

    def ours():
        return shapes.strided_slice(
            x,
            begin=[entry if isinstance(entry, int) else getattr(entry, "start", 0) or 0 for entry in key],
            end=[getattr(entry, "stop", 0) or 0 for entry in key],
            strides=[getattr(entry, "step", 1) for entry in key],
            begin_mask=mask(lambda entry: isinstance(entry, slice) and entry.start is None),
            end_mask=mask(lambda entry: isinstance(entry, slice) and entry.stop is None),
            ellipsis_mask=mask(lambda entry: entry is ...),
            new_axis_mask=mask(lambda entry: entry is None),
            shrink_axis_mask=mask(lambda entry: isinstance(entry, int)),
        )

    assert_agrees(ours, lambda: np.empty(x)[tuple(key)].shape)


def test_sizes_from_torch_and_numpy_come_back_as_ints():
    result = shapes.broadcast(torch.Size([2, 1]), np.array([3]))
    assert result == (2, 3)
    assert {type(size) for size in result} == {int}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: shapes.broadcast((2, 3), (4,)), RuntimeError, r"broadcast: shapes \(2, 3\) and \(4,\)"),
        (lambda: shapes.broadcast((2, -1), ()), ValueError, "negative size"),
        (lambda: shapes.broadcast((2.0,), ()), TypeError, "a must be a sequence of ints"),
        (lambda: shapes.reduce((2, 3), 2), IndexError, "dim 2 is out of range.*-2 to 1"),
        (lambda: shapes.conv2d((1, 3, 8, 8), (4, 2, 3, 3)), ValueError, "has 3 channels.*needs 2"),
        (lambda: shapes.conv2d((1, 4, 8, 8), (3, 2, 3, 3), groups=2), ValueError, "groups must be a positive divisor"),
        (lambda: shapes.conv2d((1, 2, 8, 8), (3, 2, 3, 3), stride=0), ValueError, "stride must be at least 1"),
        (
            lambda: shapes.conv2d((1, 2, 8, 8), (3, 2, 3, 3), padding="full"),
            ValueError,
            "'same' or 'valid', got 'full'",
        ),
        (lambda: shapes.conv2d((8, 8), (3, 2, 3, 3)), ValueError, r"\(N, C, H, W\)"),
        (lambda: shapes.deconv2d((1, 3, 8, 8), (4, 2, 3, 3)), ValueError, "has 3 channels.*needs 4"),
        (lambda: shapes.deconv2d((1, 4, 8, 8), (4, 2, 3, 3), 2, "same", 1), ValueError, "output_padding must be 0"),
        (lambda: shapes.pad((1, 1, 2, 2), (1, 1, 1, 1)), ValueError, r"\(\(top, bottom\), \(left, right\)\)"),
        (lambda: shapes.slice((4,), (3,), (2,)), ValueError, r"begin \+ size <= 4"),
        (lambda: shapes.slice((4, 4), (0,), (2,)), ValueError, "one entry for each of the 2 axes"),
        (lambda: shapes.strided_slice((4,), (0,), (4,), (0,)), ValueError, "positive or negative"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
