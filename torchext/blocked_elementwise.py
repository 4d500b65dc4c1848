"""The elementwise functions on NC1HWC0 storage."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from torchext.blocked_storage import Grid, Stored
from torchext.shapes import ShapeError


def apply_elementwise(func: Callable[..., Tensor], args: Sequence[object], options: dict[str, Any]) -> Stored:
    """Run `func` once over the whole storage, padding included, then zero the padding."""
    name, out = func.__name__, options.get("out")
    blocked = any(isinstance(arg, Stored) for arg in args)
    grid = Grid.spanning(name, args if blocked else [*args, out])
    if out is not None:
        options = {**options, "out": _checked_out(name, out, grid)}
    return grid.adopt(func(*align_operands(name, args, grid), **options))


def align_operands(op: str, args: Sequence[object], grid: Grid) -> list[Any]:
    """`args` lined up on `grid`, with no zero in an integer divisor's padding, since that would raise."""
    aligned = [grid.align(arg) for arg in args]
    if op == "div" and isinstance(aligned[1], Tensor) and not aligned[1].is_floating_point():
        aligned[1] = grid.with_padding(aligned[1], 1)
    return aligned


def _checked_out(caller: str, out: object, grid: Grid) -> Tensor:
    if not isinstance(out, Stored):
        raise TypeError(f"{caller}: out must be a Blocked when an operand is, got {type(out).__name__}")
    desc, like = out.desc, grid.like
    if (desc.shape, desc.format, desc.origin, desc.c0) != (grid.shape, like.format, like.origin, like.c0):
        raise ShapeError(
            f"{caller}: out is {desc}, but the result has shape {grid.shape} in {like.format.name} "
            f"with origin {like.origin.name} and c0={like.c0}"
        )
    return out.data
