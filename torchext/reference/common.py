"""What the references share."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import is_fake

# Sizes, strides (empty if contiguous) and dtype, as the `describe` functions give them.
Output = tuple[list[int], list[int], torch.dtype]

# ATen has few ops for these.
BARE_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)
_SIGNED_OF_SIZE = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_MOST_SERIAL_TERMS = 4096
_LANES = 16


def finish(result: Tensor, output: Output, *inputs: Tensor | None) -> Tensor:
    """Give `result` the dtype and strides that a kernel would, in memory that no input shares."""
    sizes, strides, dtype = output
    result = round_once(result, dtype)
    if list(result.shape) != sizes:
        # Never a view: functionalization would turn a later write into it into arithmetic on its base.
        result = result.expand(sizes).clone()
    shared = any(x is not None and torch._C._is_alias_of(result, x) for x in inputs)  # type: ignore[attr-defined]
    if not strides:
        return (result.clone(memory_format=torch.contiguous_format) if shared else result.contiguous()).detach()
    if list(result.stride()) == strides and not shared:
        return result.detach()
    return torch.empty_strided(sizes, strides, dtype=dtype, device=result.device).copy_(result)


def _through_float32(x: Tensor) -> Tensor:
    # With nothing between the two conversions, torch 2.11's compiler drops both.
    return -(-x.float()).double()


def round_once(x: Tensor, dtype: torch.dtype) -> Tensor:
    """`x.to(dtype)`, except that torch takes float64 to a half type through float32, which can land on a false tie."""
    if x.dtype == torch.float64 and dtype in (torch.float16, torch.bfloat16):
        single = _through_float32(x.detach())
        # Towards x, and short of the next tie. The product fits float32 only if `single` has as few bits as a tie.
        nudged = single * (1 + (x.detach().abs() - single.abs()).sign() * 2**-12)
        x = torch.where((_through_float32(nudged) == nudged) & (nudged != single), x + (nudged - x.detach()), x)
    return x.to(dtype)


def as_movable(x: Tensor) -> Tensor:
    """The same bits, in a dtype that ATen can select and pad."""
    bare = x.dtype in BARE_UNSIGNED or (x.is_floating_point() and x.itemsize == 1)
    return x.view(_SIGNED_OF_SIZE[x.itemsize]) if bare else x


def constant(value: float, dtype: torch.dtype, device: torch.device) -> Tensor:
    """A 0-dim tensor. A value beyond a float dtype's range becomes infinite."""
    if dtype.is_floating_point and isinstance(value, int | float) and abs(value) > torch.finfo(dtype).max:
        value = value * torch.inf
    return torch.scalar_tensor(value, dtype=dtype, device=device)


def known(condition: bool) -> bool:
    """True only if it holds for every value of the symbolic sizes. It adds no guard."""
    if isinstance(condition, bool):
        return condition
    # This module takes long to import, and whoever made the symbols has done so.
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    return statically_known_true(condition)


def widen_long_columns(terms: Tensor, dims: Sequence[int]) -> Tensor:
    """Inductor's CPU code may add the columns after the last whole vector term by term, and so lose digits."""
    if terms.dtype != torch.float32 or not is_fake(terms) or not terms.is_cpu or torch.compiler.is_exporting():
        return terms
    summed = {d % max(terms.dim(), 1) for d in dims}
    sizes = list(enumerate(terms.shape))
    short = known(math.prod(size for d, size in sizes if d in summed) <= _MOST_SERIAL_TERMS)
    ragged = any(
        d not in summed and known(terms.stride(d) == 1) and not known(size == 1) and not known(size % _LANES == 0)
        for d, size in sizes
    )
    return terms.double() if ragged and not short else terms


def sum_over(x: Tensor, dims: Sequence[int], keepdim: bool, dtype: torch.dtype) -> Tensor:
    """Unlike in torch, no `dims` means no sum."""
    return x.sum(list(dims), keepdim, dtype=dtype) if dims else x.to(dtype)


def refuse(bad: Tensor, summary: str, details: Callable[[], str] | None = None) -> None:
    """Raise if any of `bad` is set. Where values cannot be read, the check goes into the graph or the stream."""
    if is_fake(bad) or bad.is_meta or (bad.is_cuda and torch.cuda.is_current_stream_capturing()):
        torch._assert_async(~bad.any(), summary)
    elif bad.any():
        raise RuntimeError(details() if details else summary)
