"""Elementwise functions on 8-bit asymmetric codes, held in plain uint8 or int8 tensors.

Each equals, bit for bit: dequantize to float32, apply the op, multiply by `float32(1 / scale)`, round half to even,
add the zero point and saturate.
"""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor
from torch.compiler import is_dynamo_compiling as _tracing

from torchext._C import fast_call
from torchext._call import call, delegate
from torchext._hints import on_codes


class QParams(NamedTuple):
    """real = (code - zero_point) * scale"""

    scale: float
    zero_point: int


Pair = tuple[float, int]

_FAST = {
    name: fast_call(f"quantized_{name}")
    for name in ("maximum", "minimum", "squared_difference", "eq", "ne", "gt", "ge", "lt", "le")
}


def _run(function: Callable[..., Tensor], a: Tensor, a_q: Pair, b: Tensor, b_q: Pair, *out_q: Pair) -> Tensor:
    name = function.__name__
    try:
        (a_scale, a_zero), (b_scale, b_zero) = a_q, b_q
        flat = [a, a_scale, a_zero, b, b_scale, b_zero]
        for scale, zero_point in out_q:
            flat += [scale, zero_point]
    except (TypeError, ValueError):
        raise TypeError(f"quantized.{name}: expected (scale, zero_point) pairs, got {(a_q, b_q, *out_q)}") from None
    result = None if _tracing() else _FAST[name](*flat)
    if result is None:
        result = delegate(function, (a, a_q, b, b_q, *out_q), {})
    return call(function, f"quantized_{name}", *flat) if result is None else result


@on_codes
def maximum(a: Tensor, a_q: Pair, b: Tensor, b_q: Pair, out_q: Pair) -> Tensor:
    """The larger real value, as codes of `a`'s dtype."""
    return _run(maximum, a, a_q, b, b_q, out_q)


@on_codes
def minimum(a: Tensor, a_q: Pair, b: Tensor, b_q: Pair, out_q: Pair) -> Tensor:
    """The smaller real value, as codes of `a`'s dtype."""
    return _run(minimum, a, a_q, b, b_q, out_q)


@on_codes
def squared_difference(a: Tensor, a_q: Pair, b: Tensor, b_q: Pair, out_q: Pair) -> Tensor:
    """The squared difference of the real values, as codes of `a`'s dtype."""
    return _run(squared_difference, a, a_q, b, b_q, out_q)


@on_codes
def eq(a: Tensor, a_q: Pair, b: Tensor, b_q: Pair) -> Tensor:
    """`a == b` on the real values."""
    return _run(eq, a, a_q, b, b_q)


@on_codes
def ne(a: Tensor, a_q: Pair, b: Tensor, b_q: Pair) -> Tensor:
    """`a != b` on the real values."""
    return _run(ne, a, a_q, b, b_q)


@on_codes
def gt(a: Tensor, a_q: Pair, b: Tensor, b_q: Pair) -> Tensor:
    """`a > b` on the real values."""
    return _run(gt, a, a_q, b, b_q)


@on_codes
def ge(a: Tensor, a_q: Pair, b: Tensor, b_q: Pair) -> Tensor:
    """`a >= b` on the real values."""
    return _run(ge, a, a_q, b, b_q)


@on_codes
def lt(a: Tensor, a_q: Pair, b: Tensor, b_q: Pair) -> Tensor:
    """`a < b` on the real values."""
    return _run(lt, a, a_q, b, b_q)


@on_codes
def le(a: Tensor, a_q: Pair, b: Tensor, b_q: Pair) -> Tensor:
    """`a <= b` on the real values."""
    return _run(le, a, a_q, b, b_q)
