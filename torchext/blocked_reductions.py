"""Reductions over plain axes, on NC1HWC0 storage. Padding never counts."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from torchext import elementwise, shapes
from torchext.blocked_elementwise import align_operands
from torchext.blocked_storage import BLOCK_AXIS, LANE_AXIS, Grid, Stored
from torchext.formats import Format
from torchext.layouts import transdata
from torchext.reference.common import BARE_UNSIGNED, as_movable, round_once


class _Reduction:
    """Plain axes to reduce, and the storage axes that they stand for."""

    def __init__(self, caller: str, operands: Sequence[object], dim: shapes.Dims) -> None:
        self.caller = caller
        self.grid = grid = Grid.spanning(caller, operands)
        self.axes = shapes.as_axes(caller, dim, len(grid.shape))
        self.count = math.prod([grid.shape[axis] for axis in self.axes])
        dims = [grid.storage_axes[axis] for axis in self.axes]
        self.over_channels = BLOCK_AXIS in dims
        self.dims = [*dims, LANE_AXIS] if self.over_channels else dims
        self.meets_padding = self.over_channels and grid.tail != 0

    def run(self, reducer: Callable[..., Tensor], storage: Tensor, **options: object) -> Tensor:
        """One of torch's reductions. It would read no dims as all of them, so it always gets one more, of size 1."""
        return reducer(storage.unsqueeze(5), [*self.dims, 5], keepdim=True, **options).squeeze(5)

    def finish(self, reduced: Tensor, keepdim: bool) -> Stored | Tensor:
        """The result, from storage whose reduced axes have size 1."""
        like = self.grid.like
        kept = tuple([1 if axis in self.axes else size for axis, size in enumerate(self.grid.shape)])
        if not keepdim:
            return transdata(reduced, Format.NC1HWC0, like.origin, shape=kept).squeeze(self.axes)
        if self.over_channels:
            reduced = torch.nn.functional.pad(reduced, (0, self.grid.c0 - 1))
        return Grid(self.caller, kept, like).adopt(reduced)


def total(x: Stored, dim: shapes.Dims, keepdim: bool) -> Stored | Tensor:
    """`Tensor.sum`."""
    reduction = _Reduction("Blocked.sum", [x], dim)
    storage = reduction.grid.with_padding(x.data, 0) if reduction.meets_padding else x.data
    return reduction.finish(reduction.run(torch.sum, storage), keepdim)


def mean(x: Stored, dim: shapes.Dims, keepdim: bool) -> Stored | Tensor:
    """`Tensor.mean`."""
    reduction, dtype = _Reduction("Blocked.mean", [x], dim), x.data.dtype
    if not (dtype.is_floating_point or dtype.is_complex):
        raise RuntimeError(f"Blocked.mean: expected a floating point or complex dtype, got {dtype}")
    if not reduction.meets_padding:
        return reduction.finish(reduction.run(torch.mean, x.data), keepdim)
    summed = reduction.run(torch.sum, reduction.grid.with_padding(x.data, 0), dtype=_accumulator(dtype))
    return reduction.finish((summed / reduction.count).to(dtype), keepdim)


def extreme(x: Stored, dim: shapes.Dims, keepdim: bool, *, largest: bool) -> Stored | Tensor:
    """`Tensor.amax` or `Tensor.amin`."""
    reduction = _Reduction("Blocked.amax" if largest else "Blocked.amin", [x], dim)
    grid, storage, dtype = reduction.grid, x.data, x.data.dtype
    if reduction.count == 0:
        raise IndexError(f"{reduction.caller}: dim {dim} of shape {grid.shape} is empty; it needs at least one element")
    if dtype in BARE_UNSIGNED:  # torch has no amax for these. Flipping the top bit keeps their order.
        storage = as_movable(storage)
        storage = storage ^ torch.iinfo(storage.dtype).min
    loser = _range_of(storage.dtype)[0 if largest else 1]
    # Filled even if the channels stay: torch gives a NaN gradient to a lane that holds NaN.
    reduced = reduction.run(torch.amax if largest else torch.amin, grid.with_padding(storage, loser))
    if dtype in BARE_UNSIGNED:
        reduced = (reduced ^ torch.iinfo(storage.dtype).min).view(dtype)
    elif reduction.meets_padding and dtype.is_floating_point:
        # Where every element is that infinity, the padding ties and takes a share of the gradient. Scaling an
        # infinity gives the share back and keeps the value.
        lanes = storage.shape[BLOCK_AXIS] * grid.c0
        reduced = torch.where(reduced == loser, reduced * (lanes / grid.channels), reduced)
    elif grid.tail:
        reduced = reduced.clone()  # Its padding is about to be zeroed, and torch's backward reads it.
    return reduction.finish(reduced, keepdim)


def sum_to_shape(x: Stored, shape: Sequence[int]) -> Stored | Tensor:
    """`torchext.sum_to_shape`. A lower rank drops axes, so it gives a plain tensor, as `keepdim=False` does."""
    try:
        axes = shapes.reduction_axes(shape, x.desc.shape)
    except shapes.ShapeError:
        raise shapes.ShapeError(
            f"sum_to_shape: shape {tuple(shape)} must broadcast to the plain shape of x, {x.desc.shape}"
        ) from None
    reduction = _Reduction("sum_to_shape", [x], axes)
    storage = reduction.grid.with_padding(x.data, 0) if reduction.meets_padding else x.data
    reduced = elementwise.sum_to_shape(storage, shapes.reduce(storage.shape, reduction.dims, keepdim=True))
    result = reduction.finish(reduced, keepdim=len(shape) == x.desc.real_ndim)
    return result.reshape(shape) if isinstance(result, Tensor) else result


def fused(
    func: Callable[..., Tensor],
    op: str,
    a: object,
    b: object,
    dim: shapes.Dims,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Stored | Tensor:
    """`func`, which is `sum_of` or `mean_of`, still without a temporary of the broadcast size."""
    reduction = _Reduction(func.__name__, [a, b], dim)
    grid, dims = reduction.grid, reduction.dims
    if not reduction.meets_padding:
        operands = align_operands(op, [a, b], grid)
        return reduction.finish(func(op, *operands, dims, True, dtype=dtype), keepdim)

    # No value in the padding makes every op give 0, so the full blocks and the tail are summed apart.
    operands = [grid.align(a), grid.align(b)]
    tail = [_part(operand, grid, slice(-1, None), grid.tail) for operand in operands]
    if grid.channels < grid.c0:
        return reduction.finish(func(op, *tail, dims, True, dtype=dtype), keepdim)
    body = [_part(operand, grid, slice(0, -1), grid.c0) for operand in operands]
    # Empty calls give the dtypes, and refuse what the plain function refuses.
    nothing = [_part(operand, grid, slice(0, 0), 1) for operand in operands]
    natural = func(op, *nothing, (), True).dtype
    dtype = natural if dtype is None else func(op, *nothing, (), True, dtype=dtype).dtype
    # The parts may cancel, so a narrow `dtype` must not round them.
    wide = torch.promote_types(_accumulator(natural), _accumulator(dtype))
    sums = [elementwise.sum_of(op, x, y, dims, True, dtype=wide) for x, y in (body, tail)]
    summed = sums[0] + sums[1]
    result = summed / reduction.count if func is elementwise.mean_of else summed
    return reduction.finish(round_once(result, dtype), keepdim)


def _part(operand: Any, grid: Grid, blocks: slice, lanes: int) -> Any:
    """Some blocks and lanes of an aligned operand; all of one that broadcasts over them."""
    if isinstance(operand, Tensor) and operand.dim() != 0 and operand.shape[LANE_AXIS] == grid.c0:
        return operand[:, blocks, :, :, :lanes]
    return operand


def _accumulator(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32) if dtype.is_floating_point or dtype.is_complex else torch.int64


def _range_of(dtype: torch.dtype) -> tuple[float, float]:
    if dtype == torch.bool:
        return False, True
    if dtype.is_floating_point or dtype.is_complex:
        return -math.inf, math.inf
    return torch.iinfo(dtype).min, torch.iinfo(dtype).max
