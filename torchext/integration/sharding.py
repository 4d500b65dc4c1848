"""DTensor rules. Each names the axes of its primitive's tensors, and turns global sizes into local ones.

They are dispatch rules, since a `register_sharding` strategy can change no argument: not a depth, a shape, or the
count of a mean. Nothing is cached, so no call can get the placements of another.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor

from torchext import _C
from torchext.formats import FOLDED, Format
from torchext.integration.shards import Axes, Split, broadcast_axes, on_meta
from torchext.reference.elementwise import Call
from torchext.reference.one_hot import IGNORED, OFF, largest_index

_ops = torch.ops.torchext

# The letters that make up each storage axis. Leading axes and groups have none.
_STORAGE_AXES = {name: axes.removeprefix("B,").replace("G", "").split(",") for name, *_, axes, _ in _C.FORMATS}


def _loop_shape(*operands: Tensor | None) -> Sequence[int]:
    shape: Sequence[int] = torch.broadcast_shapes(*(x.shape for x in operands if x is not None))
    return shape


def _reduced(rank: int, dims: Sequence[int] | None, keepdim: bool) -> Axes:
    summed = {d % max(rank, 1) for d in dims or ()}
    return [None if d in summed else d for d in range(rank) if keepdim or d not in summed]


def _elementwise(like: Tensor, *arguments: Any) -> Tensor:
    call = Call(*arguments)
    shape = _loop_shape(call.a, call.b)
    loop = range(len(shape))
    axes = _reduced(len(shape), call.dims, call.keepdim)
    split = Split(arguments, {1: broadcast_axes(call.a, loop), 2: broadcast_axes(call.b, loop)})
    local = Call(*split.arguments)
    if not (call.mean and split.cuts(set(loop) - set(axes))):
        return split.join(_ops._elementwise(*local), axes, like)
    # Shards may differ in size, so a mean of their means would be wrong.
    sums = _ops._elementwise(*local._replace(mean=False, dtype=torch.promote_types(like.dtype, torch.float32)))
    return split.join((sums / call.count(shape)).to(like.dtype), axes, like)


def _elementwise_backward(likes: list[Tensor], *arguments: Any) -> list[Tensor]:
    call, needs = Call(*arguments[1:-1]), arguments[-1]
    shape = _loop_shape(call.a, call.b)
    operands = [broadcast_axes(x, range(len(shape))) for x in (call.a, call.b)]
    upstream = broadcast_axes(arguments[0], _reduced(len(shape), call.dims, call.keepdim))
    split = Split(arguments, {0: upstream, 2: operands[0], 3: operands[1]})
    grad, local = split.arguments[0], Call(*split.arguments[1:-1])
    if call.mean:
        grad = grad.to(torch.promote_types(grad.dtype, torch.float32)) / call.count(shape)
    gradients = _ops._elementwise_backward(grad, *local._replace(mean=False), needs)
    needed = (axes for i, axes in enumerate(operands) if needs >> i & 1)
    return [split.join(*parts) for parts in zip(gradients, needed, likes, strict=True)]


def _quantized(like: Tensor, *arguments: Any) -> Tensor:
    loop = range(like.dim())
    split = Split(arguments, {i: broadcast_axes(arguments[i], loop) for i in (1, 4)})
    return split.join(_ops._quantized(*split.arguments), loop, like)


def _labels(like: Tensor, *arguments: Any) -> Tensor:
    loop = range(like.dim())
    split = Split(arguments, {0: loop})
    return split.join(_ops._labels(*split.arguments), loop, like)


def _label_depth(like: Tensor, indices: Tensor, ignore_index: int | None) -> Tensor:
    """A shard may be empty or all ignored, so only the largest index of all decides."""
    split = Split([indices], {0: range(indices.dim())})
    largest = split.join(largest_index(split.arguments[0], ignore_index), [], like, "max")
    return DTensor.from_local(_ops._label_depth(largest.full_tensor(), None), split.mesh)


def _split_labels(arguments: Sequence[Any], values: Sequence[int]) -> Split:
    """For a one-hot primitive, with other tensors at the positions `values`. These may shard the classes."""
    indices, depth = arguments[:2]
    loop = range(indices.dim() + 1)
    axis = arguments[4] % len(loop)
    inputs = {i: broadcast_axes(arguments[i], loop) for i in values}
    inputs[0] = broadcast_axes(indices, [d for d in loop if d != axis])
    split = Split(arguments, inputs, whole=[axis] if depth == 1 else [])
    if split.cuts([axis]):
        first, count = split.span(axis, depth)
        labels = _ops._labels(*split.arguments[:4])
        labels = torch.where(labels == IGNORED, IGNORED, (labels - first).clamp(min=OFF))
        split.arguments[:4] = labels, count, IGNORED, "off"
    return split


def _one_hot(like: Tensor, *arguments: Any) -> Tensor:
    split = _split_labels(arguments, values=(6, 7))
    return split.join(_ops._one_hot(*split.arguments), range(like.dim()), like)


def _one_hot_sum(like: Tensor, *arguments: Any) -> Tensor:
    indices, *_, dims, keepdim, rest = arguments
    split = _split_labels(arguments, values=(6,))
    axes = [*[None] * rest, *_reduced(indices.dim() + 1, dims, keepdim)]
    return split.join(_ops._one_hot_sum(*split.arguments), axes, like)


def _lettered(x: Tensor, letters: Sequence[str]) -> list[Hashable]:
    return [*range(x.dim() - len(letters)), *letters]


def _unaligned(format: Format, sizes: dict[Hashable, int], extents: dict[str, int], ways: int) -> set[Hashable]:
    """The letters whose shards would not line up with those of their storage axis.

    Where that axis counts blocks, or merges several letters, only even shards of whole blocks do.
    """
    storage = _STORAGE_AXES[format.name]
    units = {merged[0]: 1 for merged in storage if len(merged) > 1}
    units |= {block.upper(): extents[block] for block in storage if block.islower()}
    return {letter for letter, unit in units.items() if sizes.get(letter, 1) % (unit * ways)}


def _transdata(like: Tensor, *arguments: Any) -> Tensor:
    x, src, dst, shape, _, groups, _, scale, zero_point, batch_axes = arguments
    _, letters, extents, _ = _C.describe_transdata(*on_meta(arguments))
    unpacks = not Format.parse(src).is_plain
    plain, other, format = (like, x, Format.parse(src)) if unpacks else (x, like, Format.parse(dst))
    plain_axes = _lettered(plain, letters)
    if format.is_plain:
        back = _C.describe_transdata(like, dst, src, None, None, 1, None, None, None, batch_axes)
        other_axes = _lettered(like, back[1])
        whole = set()
    else:
        # A storage axis follows the outermost of the plain axes that it merges.
        other_axes = _lettered(other, [merged[0] for merged in _STORAGE_AXES[format.name]])
        ways = next(x.device_mesh.size() for x in arguments if isinstance(x, DTensor))
        whole = _unaligned(format, dict(zip(plain_axes, plain.shape, strict=True)), extents, ways)
        whole |= {"N", "C", "D"} if groups > 1 else {"C"} if format.name in FOLDED else set()

    source, target = (other_axes, plain_axes) if unpacks else (plain_axes, other_axes)
    parameters = {7: broadcast_axes(scale, plain_axes), 8: broadcast_axes(zero_point, plain_axes)}
    split = Split(arguments, {0: broadcast_axes(x, source), **parameters}, whole | (set(source) ^ set(target)))
    if shape is not None:
        axes = other_axes if format.is_plain else plain_axes
        split.arguments[3] = [split.span(axis, size)[1] for axis, size in zip(axes, shape, strict=True)]
    return split.join(_ops._transdata(*split.arguments), target, like)


def _register(rule: Callable[..., Any]) -> None:
    def dispatch(subclass: type, op: Any, types: Any, arguments: Sequence[Any], options: Any) -> Any:
        # The Meta kernel checks the call as it was made, on every process alike, and gives the global result's shape.
        like = op(*on_meta(arguments))
        with torch.no_grad():
            return rule(like, *arguments)

    torch.library.register_torch_dispatch(f"torchext::{rule.__name__}", DTensor, dispatch)


def register() -> None:
    rules: list[Callable[..., Any]] = [_elementwise, _elementwise_backward, _quantized, _transdata]
    for rule in [*rules, _labels, _label_depth, _one_hot, _one_hot_sum]:
        _register(rule)
