"""Each op's upstream times its slopes, written so that it can be differentiated again.

The formulas multiply, divide and raise through `run`. Given torchext's own ops, every further derivative keeps the
zero rule: a zero upstream times a non-finite slope is 0.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from torchext.reference.floats import Operand, tensors

Run = Callable[[str, Any, Any], Tensor]
Slope = Callable[[Run, Tensor, Any, Any], Tensor]


def _extremum(sign: int, share: float) -> Slope:
    """For the first operand, which wins where it is larger (sign 1) or smaller (-1)."""

    def slope(run: Run, g: Tensor, a: Operand, b: Operand) -> Tensor:
        x, y = tensors(a, b) if sign > 0 else tensors(b, a)
        if share == 0.5:
            return torch.where(x < y, 0, torch.where(y < x, g, g / 2))
        return torch.where(x < y, 0, g) if share else torch.where(x > y, g, 0)

    return slope


def _swapped(slope: Slope) -> Slope:
    return lambda run, g, a, b: slope(run, g, b, a)


def _squared_difference(run: Run, g: Tensor, a: Tensor, b: Operand) -> Tensor:
    return run("mul", g, a - b) * 2


def _abs_difference(run: Run, g: Tensor, a: Tensor, b: Operand) -> Tensor:
    return torch.where(a > b, g, torch.where(a < b, -g, 0))


def _divisor(run: Run, g: Tensor, a: Operand, b: Operand) -> Tensor:
    """-(a/b) * (g/b). Where either quotient is out of range, its division goes last."""
    x, y = tensors(a, b)
    limits = torch.finfo(g.dtype)

    def is_lost(z: Tensor) -> Tensor:
        return ((z.abs() * (0.25 / limits.tiny) < y.abs()) & (z != 0)) | (y.abs() * limits.max <= z.abs())

    swap, upstream_lost = is_lost(x), is_lost(g)
    late = swap | upstream_lost
    both = swap & upstream_lost & y.isfinite() & (y != 0)
    first = run("div", torch.where(swap, g, x), torch.where(both, 1, y))
    second = run("div", torch.where(swap, x, g), torch.where(late, 1, y))
    return -run("div", run("div", run("mul", first, second), torch.where(both, y, 1)), torch.where(late, y, 1))


def divisor_in_doubles(run: Run, g: Tensor, a: Operand, b: Operand) -> Tensor:
    """The same for float32, whose products float64 always holds. It has no masks for Inductor to store."""
    x, y = (v.double() for v in tensors(a, b))
    return (-(g.double() * x) / (y * y)).float()


def _unsigned(a: Tensor) -> Tensor:
    """The base for the whole parts of a fractional power, which must not bring in the sign of -0 or -infinity."""
    return torch.where(a.signbit(), -a, a)


def _times_power(run: Run, g: Tensor, a: Tensor, exponent: Operand, factor: Operand) -> Tensor:
    """g * a**exponent * factor. The power is taken in up to three parts, since g may bring it back into range."""
    part: Operand
    if isinstance(exponent, Tensor):
        with torch.no_grad():
            finite = torch.where(exponent.isfinite(), exponent, 0)
            twice = finite.abs() >= 2
            part = torch.where(twice, finite / 3, finite / 2).round()
        power = run("pow", torch.where(finite == finite.round(), a, _unsigned(a)), part)
        g = run("mul", run("mul", g, power), torch.where(twice, power, 1))
        exponent = exponent - torch.where(twice, 2 * part, part)
    elif math.isfinite(exponent) and abs(exponent) > 1:
        count = 2 if abs(exponent) >= 2 else 1
        part = round(exponent / (count + 1))
        power = run("pow", a if exponent == int(exponent) else _unsigned(a), part)
        for _ in range(count):
            g, exponent = run("mul", g, power), exponent - part
    power = run("pow", a, exponent)
    if isinstance(factor, int | float) and abs(factor) > 1:
        return run("mul", run("mul", g, power), factor)
    return run("mul", g, run("mul", power, factor))


def _base(run: Run, g: Tensor, a: Tensor, b: Operand) -> Tensor:
    if not isinstance(b, Tensor):
        return torch.zeros_like(g) if b == 0 else _times_power(run, g, a, b - 1, b)
    # a**0 is 1 for every a.
    return _times_power(run, g, torch.where((b == 0) & ~a.reciprocal().isfinite(), 1, a), b - 1, b)


def _exponent(run: Run, g: Tensor, a: Operand, b: Operand) -> Tensor:
    x, y = tensors(a, b)
    x = torch.where((x == 0) & (y >= 0), 1, x)
    return _times_power(run, g, x, y, run("log", x, None))


def _exp(run: Run, g: Tensor, x: Tensor, base: float | None) -> Tensor:
    return run("mul", g, run("exp", x, None)) if base is None else _exponent(run, g, base, x)


def _log(run: Run, g: Tensor, x: Tensor, base: float | None) -> Tensor:
    return run("div", g, x) / (1 if base is None else math.log(base))


def _flat(run: Run, g: Tensor, a: Operand, b: Operand) -> Tensor:
    return torch.zeros_like(g)


# One for each operand. These slopes are always finite.
FINITE: dict[str, tuple[Slope, ...]] = {
    "abs_difference": (_abs_difference, _swapped(_abs_difference)),
    "div_trunc": (_flat, _flat),
    "div_floor": (_flat, _flat),
    "sum": (lambda run, g, x, _: g,),
    **{
        name + ties: (_extremum(sign, share), _swapped(_extremum(sign, 1 - share)))
        for name, sign in (("maximum", 1), ("minimum", -1))
        for ties, share in (("", 0.5), ("_first", 1), ("_second", 0))
    },
}
SLOPES: dict[str, tuple[Slope, ...]] = {
    **FINITE,
    "squared_difference": (_squared_difference, _swapped(_squared_difference)),
    "mul": (lambda run, g, a, b: run("mul", g, b), lambda run, g, a, b: run("mul", g, a)),
    "div": (lambda run, g, a, b: run("div", g, b), _divisor),
    "pow": (_base, _exponent),
    "power": (_base,),
    "exp": (_exp,),
    "log": (_log,),
}
