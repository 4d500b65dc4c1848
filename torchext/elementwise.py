"""Elementwise functions and their fused reductions.

Each tries the direct call first, and writes that out itself, since one more Python frame would show on small tensors.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling as _tracing

from torchext._C import fast_call
from torchext._call import call, check_operands
from torchext._hints import Operand, Out, binary, fused_reduction, to_shape, unary
from torchext.shapes import Dims

Ties = Literal["split", "first", "second"]

_maximum = fast_call("maximum")
_minimum = fast_call("minimum")
_squared_difference = fast_call("squared_difference")
_abs_difference = fast_call("abs_difference")
_pow = fast_call("pow")
_div = fast_call("div")
_eq = fast_call("eq")
_ne = fast_call("ne")
_gt = fast_call("gt")
_ge = fast_call("ge")
_lt = fast_call("lt")
_le = fast_call("le")
_power = fast_call("power")
_exp = fast_call("exp")
_log = fast_call("log")
_sum_of = fast_call("sum_of")
_mean_of = fast_call("mean_of")
_sum_to_shape = fast_call("sum_to_shape")


def _binary(function: Callable[..., Tensor], a: Operand, b: Operand, **options: Any) -> Tensor:
    check_operands(function.__name__, a, b)
    return call(function, function.__name__, a, b, **options)


@binary
def maximum(a: Operand, b: Operand, *, ties: Ties = "split", out: Out = None) -> Tensor:
    """The larger of `a` and `b`. NaN propagates, and `ties` says who gets the gradient where they are equal."""
    if _tracing() or (result := _maximum(a, b, ties, out)) is None:
        return _binary(maximum, a, b, ties=ties, out=out)
    return result


@binary
def minimum(a: Operand, b: Operand, *, ties: Ties = "split", out: Out = None) -> Tensor:
    """The smaller of `a` and `b`. NaN propagates, and `ties` says who gets the gradient where they are equal."""
    if _tracing() or (result := _minimum(a, b, ties, out)) is None:
        return _binary(minimum, a, b, ties=ties, out=out)
    return result


@binary
def squared_difference(a: Operand, b: Operand, *, out: Out = None) -> Tensor:
    """`(a - b) ** 2`. Integers give int64."""
    if _tracing() or (result := _squared_difference(a, b, out)) is None:
        return _binary(squared_difference, a, b, out=out)
    return result


@binary
def abs_difference(a: Operand, b: Operand, *, out: Out = None) -> Tensor:
    """`abs(a - b)`. Integers give int64."""
    if _tracing() or (result := _abs_difference(a, b, out)) is None:
        return _binary(abs_difference, a, b, out=out)
    return result


@binary
def pow(a: Operand, b: Operand, *, out: Out = None) -> Tensor:
    """`a ** b`, within 1 ULP and with C99's special values."""
    if _tracing() or (result := _pow(a, b, out)) is None:
        return _binary(pow, a, b, out=out)
    return result


@binary
def div(a: Operand, b: Operand, *, rounding_mode: Literal["trunc", "floor"] | None = None, out: Out = None) -> Tensor:
    """`a / b`, rounded to a whole number if `rounding_mode` says how."""
    if _tracing() or (result := _div(a, b, rounding_mode, out)) is None:
        return _binary(div, a, b, rounding_mode=rounding_mode, out=out)
    return result


@binary
def eq(a: Operand, b: Operand, *, dtype: torch.dtype = torch.bool, out: Out = None) -> Tensor:
    """`a == b`, as 1 and 0 in `dtype`. Integers compare exactly."""
    if _tracing() or (result := _eq(a, b, dtype, out)) is None:
        return _binary(eq, a, b, dtype=dtype, out=out)
    return result


@binary
def ne(a: Operand, b: Operand, *, dtype: torch.dtype = torch.bool, out: Out = None) -> Tensor:
    """`a != b`, as 1 and 0 in `dtype`. Integers compare exactly."""
    if _tracing() or (result := _ne(a, b, dtype, out)) is None:
        return _binary(ne, a, b, dtype=dtype, out=out)
    return result


@binary
def gt(a: Operand, b: Operand, *, dtype: torch.dtype = torch.bool, out: Out = None) -> Tensor:
    """`a > b`, as 1 and 0 in `dtype`. Integers compare exactly."""
    if _tracing() or (result := _gt(a, b, dtype, out)) is None:
        return _binary(gt, a, b, dtype=dtype, out=out)
    return result


@binary
def ge(a: Operand, b: Operand, *, dtype: torch.dtype = torch.bool, out: Out = None) -> Tensor:
    """`a >= b`, as 1 and 0 in `dtype`. Integers compare exactly."""
    if _tracing() or (result := _ge(a, b, dtype, out)) is None:
        return _binary(ge, a, b, dtype=dtype, out=out)
    return result


@binary
def lt(a: Operand, b: Operand, *, dtype: torch.dtype = torch.bool, out: Out = None) -> Tensor:
    """`a < b`, as 1 and 0 in `dtype`. Integers compare exactly."""
    if _tracing() or (result := _lt(a, b, dtype, out)) is None:
        return _binary(lt, a, b, dtype=dtype, out=out)
    return result


@binary
def le(a: Operand, b: Operand, *, dtype: torch.dtype = torch.bool, out: Out = None) -> Tensor:
    """`a <= b`, as 1 and 0 in `dtype`. Integers compare exactly."""
    if _tracing() or (result := _le(a, b, dtype, out)) is None:
        return _binary(le, a, b, dtype=dtype, out=out)
    return result


_COMPARISONS: dict[str, Callable[..., Tensor]] = {
    "eq": eq, "ne": ne, "gt": gt, "ge": ge, "lt": lt, "le": le,
    "==": eq, "!=": ne, ">": gt, ">=": ge, "<": lt, "<=": le,
}  # fmt: skip


@binary
def compare(a: Operand, b: Operand, op: str, *, dtype: torch.dtype = torch.bool, out: Out = None) -> Tensor:
    """The comparison that `op` names, such as "lt" or "<"."""
    if op not in _COMPARISONS:
        raise ValueError(f"compare: op is {op!r}, but must be one of {', '.join(_COMPARISONS)}")
    return _COMPARISONS[op](a, b, dtype=dtype, out=out)


@unary
def power(x: Tensor, exponent: float = 1.0, scale: float = 1.0, shift: float = 0.0) -> Tensor:
    """`(scale * x + shift) ** exponent`, in one pass."""
    if _tracing() or (result := _power(x, exponent, scale, shift)) is None:
        return call(power, "power", x, exponent, scale, shift)
    return result


@unary
def exp(x: Tensor, base: float | None = None, scale: float = 1.0, shift: float = 0.0) -> Tensor:
    """`base ** (scale * x + shift)`, in one pass. A base of None or -1 means e."""
    if _tracing() or (result := _exp(x, base, scale, shift)) is None:
        return call(exp, "exp", x, base, scale, shift)
    return result


@unary
def log(x: Tensor, base: float | None = None, scale: float = 1.0, shift: float = 0.0) -> Tensor:
    """The logarithm of `scale * x + shift`, in one pass. A base of None or -1 means e."""
    if _tracing() or (result := _log(x, base, scale, shift)) is None:
        return call(log, "log", x, base, scale, shift)
    return result


@fused_reduction
def sum_of(
    op: str | Callable[..., Tensor],
    a: Operand,
    b: Operand,
    dim: Dims,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """`op(a, b).sum(dim)`, with no broadcast-sized temporary. `dim=None` takes every axis, and `()` none."""
    name = op if isinstance(op, str) else _name_of("sum_of", op)
    if _tracing() or (result := _sum_of(name, a, b, dim, keepdim, dtype)) is None:
        check_operands("sum_of", a, b)
        return call(sum_of, "sum_of", name, a, b, dim, keepdim, dtype=dtype)
    return result


@fused_reduction
def mean_of(
    op: str | Callable[..., Tensor],
    a: Operand,
    b: Operand,
    dim: Dims,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """`op(a, b).mean(dim)`, with no broadcast-sized temporary. `dim=None` takes every axis, and `()` none."""
    name = op if isinstance(op, str) else _name_of("mean_of", op)
    if _tracing() or (result := _mean_of(name, a, b, dim, keepdim, dtype)) is None:
        check_operands("mean_of", a, b)
        return call(mean_of, "mean_of", name, a, b, dim, keepdim, dtype=dtype)
    return result


@to_shape
def sum_to_shape(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Sum `x` to a shape that broadcasts to its own, as `Tensor.sum_to_size` does."""
    if _tracing() or (result := _sum_to_shape(x, shape)) is None:
        return call(sum_to_shape, "sum_to_shape", x, shape)
    return result


def _name_of(function: str, op: Callable[..., Tensor]) -> str:
    if getattr(op, "__module__", None) != __name__:
        raise TypeError(f"{function}: op is {op!r}, but must be one of torchext's binary functions, or its name")
    return op.__name__
