"""The references for the one-hot primitives."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from torchext import _C
from torchext.reference.common import BARE_UNSIGNED, as_movable, finish, refuse, sum_over

# What an index resolves to, besides a class.
OFF, IGNORED = -1, -2
_LOWEST = -(2**63)

Labels = Callable[[Tensor, int, int | None, str], Tensor]


def labels(indices: Tensor, depth: int, ignore_index: int | None, out_of_range: str, name: str = "one_hot") -> Tensor:
    index = indices.to(torch.int64)
    exact = index >= 0 if indices.dtype == torch.uint64 else True
    label = torch.where(index < 0, index + depth, index) if out_of_range == "wrap" else index
    label = torch.where((label >= 0) & (label < depth) & exact, label, OFF)
    if ignore_index is not None:
        label = torch.where((index == ignore_index) & exact, IGNORED, label)
    if out_of_range == "error":
        advice = "or pass ignore_index, out_of_range='off' or out_of_range='wrap'"

        def details() -> str:
            stray = index[label == OFF][0].to(indices.dtype).item()
            return f"{name}: index {stray:d} is out of range for depth {depth}; expected one in [0, {depth}), {advice}"

        refuse(label == OFF, f"{name}: an index is out of range; expected one in [0, depth), {advice}", details)
    return label.contiguous()


def largest_index(indices: Tensor, ignore_index: int | None) -> Tensor:
    index = indices.to(torch.int64).flatten()
    if ignore_index is not None:
        index = torch.where(index == ignore_index, _LOWEST, index)
    return torch.cat([index, index.new_full([1], _LOWEST)]).amax(0)


def label_depth(indices: Tensor, ignore_index: int | None) -> Tensor:
    largest = largest_index(indices, ignore_index)
    refuse(largest == _LOWEST, "one_hot: cannot infer depth, since indices is empty or all ignored; pass depth")
    return (largest + 1).clamp(min=0)


def _classes(label: Tensor, depth: int, axis: int) -> Tensor:
    return torch.arange(depth, device=label.device).view(depth, *[1] * (label.dim() - axis - 1))


def one_hot(*arguments: Any, labels: Labels = labels) -> Tensor:
    output = _C.describe_one_hot(*arguments)
    indices, depth, ignore_index, out_of_range, axis, dtype, on, off, on_number, off_number = arguments
    label = labels(indices, depth, ignore_index, out_of_range).unsqueeze(axis)
    hot, cold = (
        as_movable(torch.full((), number, dtype=dtype, device=label.device) if x is None else x.to(label.device, dtype))
        for x, number in ((on, on_number), (off, off_number))
    )
    result = torch.where(label == _classes(label, depth, axis % label.dim()), hot, cold)
    if ignore_index is not None:
        result = torch.where(label == IGNORED, torch.zeros_like(hot), result)
    return finish(result if result.dtype == dtype else result.view(dtype), output)


def _sum_hot(label: Tensor, depth: int, weights: Tensor, axis: int, dims: Sequence[int]) -> Tensor:
    """Gathers each position's weight and adds it to its class, so that nothing is as large as the one-hot."""
    shape = [1 if d == axis else size for d, size in enumerate(torch.broadcast_shapes(label.shape, weights.shape))]
    index = label.clamp(min=0).expand(shape)
    by_class = [depth if d == axis else size for d, size in enumerate(shape)]
    terms = torch.where(label >= 0, weights.expand(by_class).gather(axis, index), 0)
    if axis in dims:
        return terms.sum(list(dims), keepdim=True)
    kept = [d for d in range(len(shape)) if d != axis and d not in dims]
    index, terms = (x.permute(*kept, *dims, axis).flatten(len(kept)) for x in (index, terms))
    sums = terms.new_zeros([*(shape[d] for d in kept), depth]).scatter_add(-1, index, terms)
    return sums.movedim(-1, sum(d < axis for d in kept)).reshape(
        [1 if d in dims else n for d, n in enumerate(by_class)]
    )


def one_hot_sum(*arguments: Any) -> Tensor:
    output = _C.describe_one_hot_sum(*arguments)
    indices, depth, ignore_index, out_of_range, axis, dtype, weights, dims, _, rest = arguments
    label = labels(indices, depth, ignore_index, out_of_range, "one_hot_sum").unsqueeze(axis)
    axis, dims = axis % label.dim(), [d % label.dim() for d in dims]
    weights = label.new_ones([1] * label.dim()) if weights is None else weights
    # Adding one term at a time needs more precision than a sum in blocks.
    real = weights.is_floating_point() or dtype.is_floating_point
    total = (torch.float32 if label.is_mps else torch.float64) if real else torch.int64
    if not rest and not (isinstance(depth, int) and depth <= 1):
        return finish(_sum_hot(label, depth, weights.to(total), axis, dims).reshape(output[0]), output)
    hot = label == _classes(label, depth, axis)
    weights = weights.to(total) if weights.dtype in BARE_UNSIGNED else weights
    masks = (hot, ~hot & (label != IGNORED)) if rest else (hot,)
    sums = [sum_over(torch.where(mask, weights, 0), dims, True, total) for mask in masks]
    return finish(torch.stack(sums).reshape(output[0]), output)
