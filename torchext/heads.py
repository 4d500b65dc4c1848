"""Detection heads: between NC1HWC0 feature maps and one `[N, priors, k]` tensor."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from torchext.layouts import transdata
from torchext.shapes import Shape, ShapeError


def concat_five2four(branches: Sequence[Tensor], channels: Sequence[int], k: int) -> Tensor:
    """Join NC1HWC0 `branches` into `[N, priors, k]`. `channels` holds each branch's channel count, `A * k`.

    Channel `a*k + j` at `(h, w)` becomes `[n, (h*W + w)*A + a, j]`, and the branches follow each other on axis 1.
    `k` is 4 for boxes and the class count for scores.
    """
    _check_branches(branches, channels, k)
    dtype = functools.reduce(torch.promote_types, [branch.dtype for branch in branches])
    branches = [branch.to(dtype) for branch in branches]
    if torch.compiler.is_compiling():  # Dynamo cannot trace a Function that has a forward-mode rule.
        maps = [
            transdata(branch, "NC1HWC0", "NHWC", shape=_nhwc_shape(branch, count))
            for branch, count in zip(branches, channels, strict=True)
        ]
        rows = torch.cat([feature_map.flatten(1) for feature_map in maps], dim=1)
    else:
        rows = _join_rows(channels, branches)
    return rows.view(rows.shape[0], rows.shape[1] // k, k)


def split_four2five(x: Tensor, shapes: Sequence[Sequence[int]], c0: int | None = None) -> list[Tensor]:
    """Split `[N, priors, k]` into NC1HWC0 branches, given their NCHW `shapes`: the inverse of `concat_five2four`."""
    if x.dim() != 3 or x.shape[2] == 0:
        raise ShapeError(f"split_four2five: x must be [N, priors, k] with k > 0, got shape {tuple(x.shape)}")
    if len(shapes) == 0:
        raise ShapeError("split_four2five: shapes is empty; give one NCHW shape for each branch")
    batch, priors, k = x.shape
    for position, shape in enumerate(shapes):
        if len(shape) != 4 or any(size < 0 for size in shape) or shape[0] != batch or shape[1] % k:
            raise ShapeError(
                f"split_four2five: shapes[{position}] is {tuple(shape)}; for x {tuple(x.shape)} it must be "
                f"(N, C, H, W) with N = {batch} and C a multiple of k = {k}"
            )
    needed = sum(c // k * h * w for _, c, h, w in shapes)
    if needed != priors:
        raise ShapeError(f"split_four2five: x {tuple(x.shape)} has {priors} priors, but shapes {shapes} hold {needed}")
    maps = _nhwc_views(x.flatten(1), [(n, h, w, c) for n, c, h, w in shapes])
    return [transdata(feature_map, "NHWC", "NC1HWC0", c0=c0) for feature_map in maps]


def _check_branches(branches: Sequence[Tensor], channels: Sequence[int], k: int) -> None:
    if len(branches) == 0 or len(branches) != len(channels):
        raise ShapeError(
            "concat_five2four: expected at least one branch and one channel count for each, "
            f"got {len(branches)} branches and {len(channels)} channel counts"
        )
    if k < 1:
        raise ShapeError(f"concat_five2four: k must be positive, got {k}")
    for position, (branch, count) in enumerate(zip(branches, channels, strict=True)):
        if not isinstance(branch, Tensor):
            raise TypeError(
                f"concat_five2four: branches[{position}] must be a tensor, such as the .data of a Blocked, "
                f"got {type(branch).__name__}"
            )
        if branch.dim() != 5 or branch.shape[0] != branches[0].shape[0] or branch.device != branches[0].device:
            raise ShapeError(
                f"concat_five2four: branches[{position}] is {tuple(branch.shape)} on {branch.device}; every branch "
                "must be [N, C1, H, W, C0] with the same N, on the same device"
            )
        if count < 0 or count % k:
            raise ShapeError(f"concat_five2four: channels[{position}] must be a multiple of k = {k}, got {count}")
        room, c0 = branch.shape[1] * branch.shape[4], branch.shape[4]
        if not room - c0 < count <= room:
            raise ShapeError(
                f"concat_five2four: channels[{position}] is {count}, but branches[{position}] of shape "
                f"{tuple(branch.shape)} holds {room - c0 + 1} to {room} channels"
            )


def _nhwc_shape(branch: Tensor, channels: int) -> Shape:
    return branch.shape[0], branch.shape[2], branch.shape[3], channels


def _nhwc_views(rows: Tensor, shapes: Sequence[Shape]) -> list[Tensor]:
    """Each branch's part of `[N, priors * k]`, which is that branch in NHWC order."""
    parts = rows.split([h * w * c for _, h, w, c in shapes], dim=1)
    return [part.unflatten(1, shape[1:]) for part, shape in zip(parts, shapes, strict=True)]


def _join_rows(channels: Sequence[int], branches: Sequence[Tensor]) -> Tensor:
    rows: Tensor = _JoinRows.apply(tuple(channels), *branches)  # type: ignore[no-untyped-call]
    return rows


class _JoinRows(torch.autograd.Function):
    """Unpacks every branch straight into its part of `[N, priors * k]`. `out=` has no derivatives, so they are here."""

    @staticmethod
    def forward(channels: Shape, *branches: Tensor) -> Tensor:
        shapes = list(map(_nhwc_shape, branches, channels))
        rows = branches[0].new_empty(shapes[0][0], sum(h * w * c for _, h, w, c in shapes))
        for branch, part in zip(branches, _nhwc_views(rows, shapes), strict=True):
            transdata(branch, "NC1HWC0", "NHWC", shape=part.shape, out=part)
        return rows

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.channels, *branches = inputs
        ctx.shapes = list(map(_nhwc_shape, branches, ctx.channels))
        ctx.c0s = [branch.shape[4] for branch in branches]

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        parts = zip(_nhwc_views(upstream, ctx.shapes), ctx.c0s, ctx.needs_input_grad[1:], strict=True)
        return None, *(transdata(part, "NHWC", "NC1HWC0", c0=c0) if needed else None for part, c0, needed in parts)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor) -> Tensor:
        return _join_rows(ctx.channels, tangents)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[Any, ...], channels: Shape, *branches: Tensor) -> tuple[Tensor, int]:
        stacked = [
            branch.expand(info.batch_size, *branch.shape) if dim is None else branch.movedim(dim, 0)
            for branch, dim in zip(branches, in_dims[1:], strict=True)
        ]
        rows = _join_rows(channels, [branch.flatten(0, 1) for branch in stacked])
        return rows.unflatten(0, stacked[0].shape[:2]), 0
