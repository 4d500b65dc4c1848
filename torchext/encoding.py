"""One-hot encoding, and sums that need no one-hot."""

from typing import Literal

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling as _tracing

from torchext._C import fast_call
from torchext._call import call
from torchext.shapes import Dims

OutOfRange = Literal["error", "off", "wrap"]

_one_hot = fast_call("one_hot")
_one_hot_sum = fast_call("one_hot_sum")


def one_hot(
    indices: Tensor,
    depth: int | Tensor | None = None,
    on_value: Tensor | float = 1,
    off_value: Tensor | float = 0,
    axis: int = -1,
    *,
    dtype: torch.dtype | None = None,
    ignore_index: int | None = None,
    out_of_range: OutOfRange = "error",
    out: Tensor | None = None,
) -> Tensor:
    """`on_value` at each index's class along a new `axis` of size `depth`, and `off_value` elsewhere.

    A `depth` of None or -1 is inferred from the largest index. An index equal to `ignore_index` gives zeros. Other
    indices outside `[0, depth)` raise, give `off_value` ("off"), or count from the end if they can ("wrap").
    """
    if not _tracing():
        result = _one_hot(indices, depth, on_value, off_value, axis, dtype, ignore_index, out_of_range, out)
        if result is not None:
            return result
    arguments = (indices, _as_size("one_hot", depth), on_value, off_value, axis)
    return call(
        one_hot, "one_hot", *arguments, dtype=dtype, ignore_index=ignore_index, out_of_range=out_of_range, out=out
    )


def one_hot_sum(
    indices: Tensor,
    depth: int | Tensor | None,
    weights: Tensor | None = None,
    axis: int = -1,
    *,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
    ignore_index: int | None = None,
    out_of_range: OutOfRange = "error",
) -> Tensor:
    """`(one_hot(indices, depth, axis=axis) * weights).sum(dim, keepdim)`, without the one-hot.

    `weights` has the one-hot's rank, and is read only at hot positions. `dim=None` sums every axis but the classes.
    """
    if not _tracing():
        result = _one_hot_sum(indices, depth, weights, axis, dim, keepdim, dtype, ignore_index, out_of_range)
        if result is not None:
            return result
    return call(
        one_hot_sum, "one_hot_sum", indices, _as_size("one_hot_sum", depth), weights, axis,
        dim=dim, keepdim=keepdim, dtype=dtype, ignore_index=ignore_index, out_of_range=out_of_range,
    )  # fmt: skip


def class_sums(labels: Tensor, weights: Tensor, ignore_index: int | None) -> Tensor:
    """For `[N, C, ...]` weights, `[3, N, C]` sums: at the labelled class, at every class, and of the labels themselves.

    Ignored positions count in none. The first two share one pass and one dense gradient.
    """
    depth, axis = weights.shape[1], 1
    if not weights.is_contiguous() and weights.movedim(1, -1).is_contiguous():
        # The gradient is contiguous, so channels_last weights get a channels_last one this way.
        weights, axis = weights.movedim(1, -1), weights.dim() - 1
    dims = [d for d in range(1, weights.dim()) if d != axis]
    dtype = torch.promote_types(weights.dtype, torch.float32)
    sums = torch.ops.torchext._one_hot_sum(
        labels, depth, ignore_index, "error", axis, dtype, weights, dims, False, True
    )
    counts = one_hot_sum(labels, depth, axis=axis, dim=dims, dtype=dtype, ignore_index=ignore_index)
    return torch.stack([sums[0], sums[0] + sums[1], counts])


def _as_size(function: str, depth: int | Tensor | None) -> int | float | None:
    if isinstance(depth, float):
        raise TypeError(f"{function}: depth is the float {depth}, but must be an integer")
    if not isinstance(depth, Tensor):
        return depth
    if depth.numel() != 1 or depth.is_floating_point() or depth.is_complex():
        raise RuntimeError(
            f"{function}: depth is a {depth.dtype} tensor of shape {list(depth.shape)}, but must hold one integer"
        )
    return depth.item()
