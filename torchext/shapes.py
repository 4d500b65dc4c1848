"""Output shapes of common operators, without running them. Images are NCHW; shapes are tuples of ints."""

import operator
from collections.abc import Sequence
from typing import SupportsIndex, TypeAlias

__all__ = [
    "ShapeError",
    "broadcast",
    "conv2d",
    "deconv2d",
    "pad",
    "pool2d",
    "reduce",
    "reduction_axes",
    "slice",
    "strided_slice",
]

Shape: TypeAlias = tuple[int, ...]
Dims: TypeAlias = int | Sequence[int] | None
Pair: TypeAlias = int | Sequence[int]
Padding: TypeAlias = str | int | Sequence[Pair]


class ShapeError(ValueError, RuntimeError):
    """Shapes or parameters that do not fit. NumPy raises ValueError for these and torch RuntimeError: it is both."""


def broadcast(a: Sequence[int], b: Sequence[int]) -> Shape:
    """The shape that `a` and `b` broadcast to."""
    a, b = as_shape("broadcast", "a", a), as_shape("broadcast", "b", b)
    rank = max(len(a), len(b))
    pairs = list(zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b, strict=True))
    for axis, (left, right) in enumerate(pairs):
        if left != right and left != 1 and right != 1:
            raise ShapeError(
                f"broadcast: shapes {a} and {b} do not broadcast: axis {axis - rank} has sizes {left} and {right}, "
                "which must be equal or 1"
            )
    return tuple(right if left == 1 else left for left, right in pairs)


def reduction_axes(shape: Sequence[int], broadcast_shape: Sequence[int]) -> Shape:
    """The axes of `broadcast_shape` that broadcasting `shape` added or stretched: those its gradient sums over."""
    shape = as_shape("reduction_axes", "shape", shape)
    full = as_shape("reduction_axes", "broadcast_shape", broadcast_shape)
    leading = len(full) - len(shape)
    if leading < 0 or any(size != 1 and size != full[leading + axis] for axis, size in enumerate(shape)):
        raise ShapeError(
            f"reduction_axes: shape {shape} does not broadcast to {full}: "
            "aligned at the right, each size must be the same or 1"
        )
    return tuple(axis for axis, size in enumerate(full) if axis < leading or shape[axis - leading] != size)


def as_axes(caller: str, dim: Dims, ndim: int) -> Shape:
    """`dim` as sorted, non-negative axes. `None` is every axis and `()` none. Errors name `caller`."""
    if dim is None:
        return tuple(range(ndim))
    bound = max(ndim, 1)  # As in torch, a 0-dim tensor takes dim 0 and -1.
    axes = []
    for axis in _ints(caller, "dim", dim if isinstance(dim, Sequence) else (dim,)):
        if not -bound <= axis < bound:
            raise IndexError(f"{caller}: dim {axis} is out of range for {ndim} axes; expected {-bound} to {bound - 1}")
        if axis % bound in axes:
            raise ShapeError(f"{caller}: dim {dim} names axis {axis % bound} twice; name each axis once")
        axes.append(axis % bound)
    return tuple(axis for axis in range(ndim) if axis in axes)


def reduce(x: Sequence[int], dim: Dims, keepdim: bool = False) -> Shape:
    """The shape after a reduction over `dim`. `None` reduces every axis and `()` none."""
    x = as_shape("reduce", "x", x)
    axes = as_axes("reduce", dim, len(x))
    return tuple(1 if axis in axes else size for axis, size in enumerate(x) if keepdim or axis not in axes)


def conv2d(
    x: Sequence[int], weight: Sequence[int], stride: Pair = 1, padding: Padding = 0, dilation: Pair = 1, groups: int = 1
) -> Shape:
    """The output shape of a convolution. `weight` is `(out_channels, in_channels / groups, kh, kw)`."""
    x = _image("conv2d", x)
    weight, spans = _filter("conv2d", weight, dilation, groups)
    if x[-3] != weight[1] * groups:
        raise ShapeError(
            f"conv2d: x {x} has {x[-3]} channels, but weight {weight} with groups={groups} needs {weight[1] * groups}"
        )
    return (*x[:-3], weight[0], *_window_counts("conv2d", x, spans, stride, padding, ceil_mode=False))


def deconv2d(
    x: Sequence[int],
    weight: Sequence[int],
    stride: Pair = 1,
    padding: Padding = 0,
    output_padding: Pair = 0,
    groups: int = 1,
    dilation: Pair = 1,
) -> Shape:
    """The output shape of a transposed convolution. `weight` is `(in_channels, out_channels / groups, kh, kw)`."""
    x = _image("deconv2d", x)
    weight, spans = _filter("deconv2d", weight, dilation, groups)
    if x[-3] != weight[0]:
        raise ShapeError(f"deconv2d: x {x} has {x[-3]} channels, but weight {weight} needs {weight[0]}")
    strides = _pair("deconv2d", "stride", stride, least=1)
    extras = _pair("deconv2d", "output_padding", output_padding, least=0)
    dilations = _pair("deconv2d", "dilation", dilation, least=1)
    if any(extras[i] >= max(strides[i], dilations[i]) for i in range(2)):
        raise ShapeError(
            f"deconv2d: output_padding {extras} must be smaller than stride {strides} or dilation {dilations}"
        )
    margins = _margins("deconv2d", padding, least=0)
    if _is_mode(padding, "same"):
        if any(extras):
            raise ShapeError(f"deconv2d: padding='same' fixes the output size; output_padding must be 0, got {extras}")
        sizes = [x[i - 2] * strides[i] for i in range(2)]
    else:
        sizes = [(x[i - 2] - 1) * strides[i] + spans[i] - sum(margins[i]) + extras[i] for i in range(2)]
    if min(sizes) < 1:
        raise ShapeError(f"deconv2d: x {x} with padding {padding!r} leaves {tuple(sizes)}; sizes must be at least 1")
    return (*x[:-3], weight[1] * groups, *sizes)


def pool2d(
    x: Sequence[int], window: Pair, stride: Pair | None = None, padding: Padding = 0, ceil_mode: bool = False
) -> Shape:
    """The output shape of max or average pooling. `stride` defaults to `window`."""
    x = _image("pool2d", x)
    spans = _pair("pool2d", "window", window, least=1)
    margins = _margins("pool2d", padding, least=0)
    # For equal margins this is torch's "at most half the window".
    if any(sum(margins[i]) > spans[i] or max(margins[i]) >= spans[i] for i in range(2)):
        raise ShapeError(
            f"pool2d: padding {padding} is too large for window {spans}: "
            "each side must be smaller than the window, and both together no larger"
        )
    return (*x[:-2], *_window_counts("pool2d", x, spans, spans if stride is None else stride, padding, ceil_mode))


def pad(x: Sequence[int], padding: Padding) -> Shape:
    """The shape after padding H and W. Negative amounts crop; with no window, "same" and "valid" add nothing."""
    x = _image("pad", x)
    margins = _margins("pad", padding, least=None)
    sizes = [x[i - 2] + sum(margins[i]) for i in range(2)]
    if any(x[i - 2] + sum(min(side, 0) for side in margins[i]) < 0 for i in range(2)):
        raise ShapeError(f"pad: padding {padding} crops more than x {x} has; crop at most {x[-2:]}")
    return (*x[:-2], *sizes)


def slice(x: Sequence[int], begin: Sequence[int], size: Sequence[int]) -> Shape:
    """The shape of the box of `size` at `begin`. A size of -1 runs to the end of its axis."""
    x, begin, size = as_shape("slice", "x", x), _ints("slice", "begin", begin), _ints("slice", "size", size)
    if not len(x) == len(begin) == len(size):
        raise ShapeError(f"slice: begin {begin} and size {size} need one entry for each of the {len(x)} axes of x {x}")
    for axis, (extent, start, length) in enumerate(zip(x, begin, size, strict=True)):
        if not (0 <= start <= extent and -1 <= length <= extent - start):
            raise ShapeError(
                f"slice: begin {start} and size {length} do not fit axis {axis} of x {x}; "
                f"expected begin >= 0, size >= -1 and begin + size <= {extent}"
            )
    return tuple(x[axis] - begin[axis] if length == -1 else length for axis, length in enumerate(size))


def strided_slice(
    x: Sequence[int],
    begin: Sequence[int],
    end: Sequence[int],
    strides: Sequence[int],
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Shape:
    """The shape of TensorFlow's `strided_slice`. Bit i of a mask applies to entry i of `begin`, `end` and `strides`."""
    name = "strided_slice"
    x = as_shape(name, "x", x)
    begin, end, strides = _ints(name, "begin", begin), _ints(name, "end", end), _ints(name, "strides", strides)
    if not len(begin) == len(end) == len(strides):
        raise ShapeError(f"{name}: begin {begin}, end {end} and strides {strides} must have the same length")
    entries = range(len(begin))
    ellipses = [i for i in entries if ellipsis_mask >> i & 1]
    if len(ellipses) > 1:
        raise ShapeError(f"{name}: ellipsis_mask {ellipsis_mask:#b} sets {len(ellipses)} bits; at most one may be set")
    indexed = sum(not (ellipsis_mask | new_axis_mask) >> i & 1 for i in entries)
    if indexed > len(x):
        raise ShapeError(f"{name}: begin {begin} indexes {indexed} axes, but x {x} has only {len(x)}")

    result: list[int] = []
    axis = 0
    for i in entries:
        if i in ellipses:
            result += x[axis : axis + len(x) - indexed]
            axis += len(x) - indexed
        elif new_axis_mask >> i & 1:
            result.append(1)
        elif strides[i] == 0:
            raise ShapeError(f"{name}: strides {strides} has 0 at entry {i}; a stride must be positive or negative")
        elif shrink_axis_mask >> i & 1:
            if not -x[axis] <= begin[i] < x[axis]:
                raise IndexError(
                    f"{name}: begin {begin[i]} is out of range for shrunk axis {axis} of x {x}; "
                    f"expected {-x[axis]} to {x[axis] - 1}"
                )
            axis += 1
        else:
            start = None if begin_mask >> i & 1 else begin[i]
            stop = None if end_mask >> i & 1 else end[i]
            result.append(len(range(x[axis])[start : stop : strides[i]]))
            axis += 1
    return (*result, *x[axis:])


def _ints(caller: str, name: str, values: Sequence[SupportsIndex]) -> Shape:
    try:
        # operator.index would pin a symbolic size to its value under torch.compile, where it passes for an int.
        return tuple(value if isinstance(value, int) else operator.index(value) for value in values)
    except TypeError:
        raise TypeError(f"{caller}: {name} must be a sequence of ints, got {values!r}") from None


def as_shape(caller: str, name: str, sizes: Sequence[int]) -> Shape:
    """`sizes` as a checked tuple. Errors name `caller` and its argument `name`."""
    shape = _ints(caller, name, sizes)
    if any(size < 0 for size in shape):
        raise ShapeError(f"{caller}: {name} {shape} has a negative size; sizes must be 0 or more")
    return shape


def _image(caller: str, x: Sequence[int]) -> Shape:
    shape = as_shape(caller, "x", x)
    if len(shape) not in (3, 4):
        raise ShapeError(f"{caller}: x must be (N, C, H, W) or (C, H, W), got {shape}")
    return shape


def _pair(caller: str, name: str, value: Pair, least: int | None) -> Shape:
    pair = _ints(caller, name, value if isinstance(value, Sequence) else (value, value))
    if len(pair) != 2:
        raise ShapeError(f"{caller}: {name} must be an int or a pair, got {value!r}")
    if least is not None and min(pair) < least:
        raise ShapeError(f"{caller}: {name} must be at least {least}, got {value!r}")
    return pair


def _filter(caller: str, weight: Sequence[int], dilation: Pair, groups: int) -> tuple[Shape, Shape]:
    """The checked weight shape, and the rows and columns that its dilated kernel spans."""
    shape = as_shape(caller, "weight", weight)
    if len(shape) != 4 or min(shape[2:]) < 1:
        raise ShapeError(f"{caller}: weight must have 4 axes and a kernel of at least 1x1, got {shape}")
    if groups < 1 or shape[0] % groups:
        raise ShapeError(f"{caller}: groups must be a positive divisor of axis 0 of weight {shape}, got {groups}")
    dilations = _pair(caller, "dilation", dilation, least=1)
    return shape, tuple((shape[2 + i] - 1) * dilations[i] + 1 for i in range(2))


def _is_mode(padding: Padding, mode: str) -> bool:
    return isinstance(padding, str) and padding.lower() == mode


def _margins(caller: str, padding: Padding, least: int | None) -> tuple[Shape, ...]:
    """`((top, bottom), (left, right))`; zeros for a named mode."""
    if _is_mode(padding, "same") or _is_mode(padding, "valid"):
        return (0, 0), (0, 0)
    if not isinstance(padding, Sequence):
        padding = (padding, padding)
    if isinstance(padding, str) or len(padding) != 2:
        raise ShapeError(
            f"{caller}: padding must be an int, (h, w), ((top, bottom), (left, right)), 'same' or 'valid', "
            f"got {padding!r}"
        )
    return tuple(_pair(caller, "padding", sides, least) for sides in padding)


def _window_counts(caller: str, x: Shape, spans: Shape, stride: Pair, padding: Padding, ceil_mode: bool) -> Shape:
    """How many windows fit along H and along W."""
    strides = _pair(caller, "stride", stride, least=1)
    margins = _margins(caller, padding, least=0)
    counts = []
    for size, span, step, (head, tail) in zip(x[-2:], spans, strides, margins, strict=True):
        room = size + head + tail - span
        if _is_mode(padding, "same"):
            count = -(-size // step)
        elif ceil_mode and not isinstance(padding, str):
            count = -(-room // step) + 1
            if (count - 1) * step >= size + head:  # The last window must start inside the image.
                count -= 1
        else:
            count = room // step + 1
        if count < 1:
            raise ShapeError(
                f"{caller}: a window that spans {spans} does not fit x {x} with padding {padding!r}; "
                "use a smaller window or more padding"
            )
        counts.append(count)
    return tuple(counts)
