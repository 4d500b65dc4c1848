"""vmap rules. Each moves the batch to axis 0, and calls its primitive once."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from torchext.formats import Format
from torchext.reference import gradients
from torchext.reference.elementwise import COMPARISONS, Call, Described

_ops = torch.ops.torchext
_library = torch.library.Library("torchext", "IMPL")

InDims = Sequence[int | None]
Batched = tuple[Tensor, int | None]


def _rank(x: Tensor | None, dim: int | None) -> int:
    """Of one sample."""
    return 0 if x is None else x.dim() - (dim is not None)


def _front(x: Tensor, dim: int | None, rank: int) -> Tensor:
    """The batch, or an axis of size 1, and then a sample padded to `rank` axes."""
    x = x.unsqueeze(0) if dim is None else x.movedim(dim, 0)
    return x[(slice(None), *[None] * (rank + 1 - x.dim()))]


def _full(x: Tensor, dim: int | None, size: int) -> Tensor:
    return x.expand(size, *x.shape) if dim is None else x.movedim(dim, 0)


def _shifted(dims: Sequence[int], rank: int) -> list[int]:
    return [d % rank + 1 for d in dims] if rank else []


def _sample(x: Tensor | None, dim: int | None) -> Tensor | None:
    if x is None or dim is None:
        return x
    return torch.empty([n for d, n in enumerate(x.shape) if d != dim], dtype=x.dtype, device=x.device)


def _elementwise(info: Any, in_dims: InDims, *arguments: Any) -> Batched:
    call = Call(*arguments)
    pairs = ((call.a, in_dims[1]), (call.b, in_dims[2]))
    rank = max(_rank(*pair) for pair in pairs)
    sample = Described(call._replace(a=_sample(*pairs[0]), b=_sample(*pairs[1])))
    # A batch of 0-dim tensors would have more say in type promotion than each has.
    gains_rank = [x.dtype for x, dim in pairs if x is not None and dim is not None and _rank(x, dim) == 0 < rank]
    whole = not sample.common.is_floating_point and call.op not in COMPARISONS
    widens = whole and any(dtype != sample.common for dtype in gains_rank)

    def operand(x: Tensor | None, dim: int | None) -> Tensor | None:
        if x is not None and widens and x.dtype != torch.uint64:
            x = x.long()
        if x is None or (dim is None and rank > 0):
            return x
        if _rank(x, dim) == 0 and sample.common.is_floating_point:
            x = x.to(sample.common if call.op in COMPARISONS else sample.compute)
        return _front(x, dim, rank)

    dims = None if call.dims is None else _shifted(call.dims, rank)
    call = call._replace(a=operand(*pairs[0]), b=operand(*pairs[1]), dims=dims)
    if widens and dims is not None:
        # Each term wraps before the sum.
        terms = _ops._elementwise(*call._replace(dtype=None, dims=None, mean=False)).to(sample.result)
        call = call._replace(op="sum", a=terms, b=None)
    return _ops._elementwise(*call).to(sample.output[2]), 0


def _quantized(info: Any, in_dims: InDims, *arguments: Any) -> Batched:
    rank = max(_rank(x, dim) for x, dim in zip(arguments, in_dims, strict=True) if isinstance(x, Tensor))
    moved = (x if dim is None else _front(x, dim, rank) for x, dim in zip(arguments, in_dims, strict=True))
    return _ops._quantized(*moved), 0


def _labels(info: Any, in_dims: InDims, *arguments: Any) -> Batched:
    return _ops._labels(*arguments), in_dims[0]


def _label_depth(info: Any, in_dims: InDims, *arguments: Any) -> Batched:
    """Samples must agree in shape, so the whole batch decides."""
    return _ops._label_depth(*arguments), None


def _one_hot(info: Any, in_dims: InDims, *arguments: Any) -> Batched:
    indices, *rule, axis, dtype, on, off, on_number, off_number = arguments
    indices = _full(indices, in_dims[0], info.batch_size)
    rank = indices.dim()
    torch._check_index(-rank <= axis < rank, lambda: f"one_hot: axis {axis} is not in [{-rank}, {rank - 1}]")
    values = (x if dim is None else _front(x, dim, rank) for x, dim in zip((on, off), in_dims[6:8], strict=True))
    return _ops._one_hot(indices, *rule, axis % rank + 1, dtype, *values, on_number, off_number), 0


def _one_hot_sum(info: Any, in_dims: InDims, *arguments: Any) -> Batched:
    indices, *rule, axis, dtype, weights, dims, keepdim, rest = arguments
    indices = _full(indices, in_dims[0], info.batch_size)
    weights = None if weights is None else _full(weights, in_dims[6], info.batch_size)
    rank = indices.dim()
    torch._check_index(
        all(-rank <= d < rank for d in dims), lambda: f"one_hot_sum: dim {dims} is not in [{-rank}, {rank - 1}]"
    )
    sums = _ops._one_hot_sum(indices, *rule, axis % rank + 1, dtype, weights, _shifted(dims, rank), keepdim, rest)
    return sums, int(rest)


def _transdata(info: Any, in_dims: InDims, *arguments: Any) -> Batched:
    x, src, dst, shape, c0, groups, dtype, scale, zero_point, batch_axes = arguments
    rank = _rank(x, in_dims[0]) if shape is None or Format.parse(src).is_plain else len(shape)
    parameters = (
        p if p is None or (dim is None and p.dim() == 0) else _front(p, dim, _rank(p, dim) or rank)
        for p, dim in zip((scale, zero_point), in_dims[7:9], strict=True)
    )
    shape = None if shape is None else [info.batch_size, *shape]
    x = _full(x, in_dims[0], info.batch_size)
    return _ops._transdata(x, src, dst, shape, c0, groups, dtype, *parameters, batch_axes + 1), 0


def register() -> None:
    rule: Callable[..., Batched]
    rules: list[Callable[..., Batched]]
    rules = [_elementwise, _quantized, _labels, _label_depth, _one_hot, _one_hot_sum, _transdata]
    for rule in rules:
        torch.library.register_vmap(f"torchext::{rule.__name__}", rule, lib=_library)
    # The second key is that of `is_grads_batched`.
    for key in ("FuncTorchBatchedDecomposition", "Batched"):
        _library.impl("_elementwise_backward", gradients.vjp, key)
