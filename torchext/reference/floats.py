"""Each op on floats of the compute dtype. An operand may be a Python number."""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import is_fake

from torchext.reference.common import constant

Operand = Tensor | float

# torch rounds these correctly.
_EXACT_EXPONENTS = (0, 1, 2, 0.5, -1)


def tensors(a: Operand, b: Operand) -> tuple[Tensor, Tensor]:
    like = a if isinstance(a, Tensor) else b
    assert isinstance(like, Tensor)
    x, y = (v if isinstance(v, Tensor) else constant(v, like.dtype, like.device) for v in (a, b))
    return x, y


def _extremum(a: Operand, b: Operand, sign: int) -> Tensor:
    x, y = tensors(*((a, b) if isinstance(a, Tensor) else (b, a)))
    number = b if isinstance(a, Tensor) else a
    if isinstance(number, int | float) and not math.isnan(number):
        # Of two zeros, the number wins if it has the winning sign.
        wins = number == 0 and math.copysign(1, number) == sign
        compare = (torch.le if wins else torch.lt) if sign > 0 else (torch.ge if wins else torch.gt)
        return torch.where(compare(x, number), y, x)
    # torch.maximum leaves the sign open where two zeros meet. A sum settles that, and passes NaN on.
    # With `x > y` in its place, the partitioner saves that mask, which Inductor's CPU code is slow to write.
    ordinary = x.abs() + y.abs() > 0
    if sign > 0:
        return torch.where(ordinary, torch.maximum(x, y), x + y)
    return torch.where(ordinary, torch.minimum(x, y), -(-x - y))


def _exact_floor(x: Tensor, y: Tensor) -> Tensor:
    """torch's floor can be one off where the quotient has few fraction bits. `fmod` is exact, and gives its parity."""
    quotient = x / y
    whole = torch.floor(quotient)
    odd = torch.fmod(x, 2 * y).abs() >= y.abs()
    odd = odd ^ ((quotient < 0) & (torch.fmod(x, y) != 0))
    all_whole = quotient.abs() > 2 / torch.finfo(x.dtype).eps
    whole = torch.where(all_whole | (odd == (torch.fmod(whole, 2) != 0)), whole, whole - 1)
    return torch.where(x.isfinite() & (quotient.abs() > 1), whole, torch.div(x, y, rounding_mode="floor"))


def _div_floor(a: Operand, b: Operand) -> Tensor:
    x, y = tensors(a, b)
    if not is_fake(x):
        return _exact_floor(x, y)
    # Compilers and runtimes take floor(x / y), which is one too many where the quotient was rounded up.
    remainder = torch.fmod(x, y)
    whole = torch.round((x - remainder) / y)
    whole = torch.where((remainder != 0) & ((remainder < 0) != (y < 0)), whole - 1, whole)
    return torch.where((y == 0) | (whole == 0), torch.trunc(x / y), whole)


def pow(a: Operand, b: Operand) -> Tensor:
    x, y = tensors(a, b)
    # torch takes a square root for these exponents, which differs from pow at -0 and -inf.
    if isinstance(b, Tensor) or b in (0.5, -0.5):
        x = torch.where((y.abs() == 0.5) & ((x == 0) | (x == -torch.inf)), x.abs(), x)
    if isinstance(b, int | float) and (b in _EXACT_EXPONENTS or is_fake(x)):
        return x**b
    if is_fake(x) or x.is_mps:
        return x**y
    # Neither torch's shortcuts for a lone exponent nor a GPU's float32 pow are within 1 ULP.
    return torch.pow(x.double(), y.double().expand(torch.broadcast_shapes(x.shape, y.shape)).contiguous()).to(x.dtype)


def _log(x: Tensor, base: float | None) -> Tensor:
    if base is None:
        return torch.log(x)
    if base in (2, 10):
        return torch.log2(x) if base == 2 else torch.log10(x)
    if is_fake(x) or x.is_mps:
        return torch.log(x) / math.log(base)
    # One float64 for 1/log(base) would cost up to 1 ULP. Its two parts share a sign, or an infinity would turn to NaN.
    factor = 1 / Decimal(base).ln()
    high = math.nextafter(float(factor), 0)
    natural = torch.log(x.double())
    return torch.add(natural * float(factor - Decimal(high)), natural, alpha=high).to(x.dtype)


def _on_tensors(function: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Operand, Operand], Tensor]:
    return lambda a, b: function(*tensors(a, b))


VALUES: dict[str, Callable[[Any, Any], Tensor]] = {
    "maximum": lambda a, b: _extremum(a, b, 1),
    "minimum": lambda a, b: _extremum(a, b, -1),
    "squared_difference": _on_tensors(lambda a, b: torch.square(a - b)),
    "abs_difference": _on_tensors(lambda a, b: torch.abs(a - b)),
    "mul": _on_tensors(torch.mul),
    "div": _on_tensors(torch.div),
    "div_trunc": _on_tensors(lambda a, b: torch.trunc(a / b)),
    "div_floor": _div_floor,
    "pow": pow,
    "power": pow,
    "exp": lambda x, base: torch.exp(x) if base is None else pow(base, x),
    "log": _log,
    "sum": lambda x, _: x,
    **{name: _on_tensors(getattr(torch, name)) for name in ("eq", "ne", "gt", "ge", "lt", "le")},
}
