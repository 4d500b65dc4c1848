"""Each op on integers. They are exact for any pair of dtypes, and emulate the unsigned ones in int64."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import is_fake

from torchext.reference.common import BARE_UNSIGNED, constant, refuse

_INT64_MAX = 2**63 - 1


class Whole(NamedTuple):
    """An integer operand. Where `unsigned`, a negative value stands for itself plus 2^64."""

    value: Tensor
    unsigned: bool
    bits: int  # that its magnitude needs at most

    def is_huge(self) -> Tensor:
        return self.value < 0 if self.unsigned else torch.zeros_like(self.value, dtype=torch.bool)

    def is_negative(self) -> Tensor:
        return (self.value < 0) & ~self.is_huge()


def operands(a: Tensor | int, b: Tensor | int | None, device: torch.device, widen: bool) -> tuple[Whole, Whole]:
    """Both in one signed dtype, or else in their own where that holds them and `widen` is not set."""
    dtypes = {x.dtype for x in (a, b) if isinstance(x, Tensor)}
    dtype = dtypes.pop()
    if widen or dtypes or dtype in (torch.bool, *BARE_UNSIGNED) or not all(_fits(x, dtype) for x in (a, b)):
        dtype = torch.int64

    def convert(x: Tensor | int | None) -> Whole:
        if isinstance(x, Tensor):
            return Whole(x.to(device, dtype), x.dtype == torch.uint64, 8 * x.itemsize)
        if not isinstance(x, int):
            return Whole(constant(0 if x is None else x, dtype, device), False, 64)
        return Whole(constant(x - 2**64 if x > _INT64_MAX else x, dtype, device), x > _INT64_MAX, x.bit_length())

    return convert(a), convert(b)


def _fits(x: object, dtype: torch.dtype) -> bool:
    return isinstance(x, Tensor) or (isinstance(x, int) and torch.iinfo(dtype).min <= x <= torch.iinfo(dtype).max)


def _less(a: Whole, b: Whole) -> Tensor:
    if not (a.unsigned or b.unsigned):
        return a.value < b.value
    return torch.where(a.is_huge() == b.is_huge(), a.value < b.value, b.is_huge())


def _equal(a: Whole, b: Whole) -> Tensor:
    return (a.value == b.value) & (a.value >= 0) if a.unsigned != b.unsigned else a.value == b.value


def _unsigned_quotient(x: Tensor, y: Tensor) -> Tensor:
    """Divides half of x, which is not negative, and then looks at what remains."""
    doubled = torch.where(y < 0, 0, ((x >> 1) & _INT64_MAX) // y * 2)
    return doubled + ~_less(Whole(x - doubled * y, True, 64), Whole(y, True, 64))


def _divide(a: Whole, b: Whole, floor: bool) -> Tensor:
    refuse(b.value == 0, "ZeroDivisionError: div: b holds a zero, and integers cannot be divided by it")
    x, y = a.value, torch.where(b.value == 0, 1, b.value)
    if a.unsigned or b.unsigned:
        x, y = torch.where(a.is_negative(), -x, x), torch.where(b.is_negative(), -y, y)
        size = _unsigned_quotient(x, y)
        return torch.where(a.is_negative() ^ b.is_negative(), -(size + (size * y != x)) if floor else -size, size)
    # The lowest value over -1 would trap.
    safe = torch.where(y == -1, 1, y)
    quotient = x // safe
    if not floor:
        # ONNX takes `torch.div` in floating point, but not `//`.
        quotient = quotient + ((quotient < 0) & (quotient * safe != x))
    return torch.where(y == -1, -x, quotient)


def _pow(a: Whole, b: Whole) -> Tensor:
    base, exponent = a.value, b.value
    if b.unsigned:
        # Modulo 2^64, powers repeat every 2^62 steps.
        exponent = torch.where(exponent < 0, (exponent & (2**62 - 1)) + 2**62, exponent)
    vanishes = (exponent < 0) & (base != 1) & ((base != -1) | a.is_huge())
    exponent = torch.where(exponent < 0, exponent & 1, exponent)
    if not is_fake(base):
        return torch.where(vanishes, 0, base**exponent)
    # Compilers and runtimes take powers in floating point, which is not exact.
    result = torch.ones_like(base)
    for bit in range(min(b.bits, 63)):
        result, base = torch.where((exponent & (1 << bit)) != 0, result * base, result), base * base
    return torch.where(vanishes, 0, result)


# These run in the operands' own dtype if they can.
NARROW: dict[str, Callable[[Whole, Whole], Tensor]] = {
    "maximum": lambda a, b: torch.where(_less(a, b), b.value, a.value),
    "minimum": lambda a, b: torch.where(_less(b, a), b.value, a.value),
    "eq": _equal,
    "ne": lambda a, b: ~_equal(a, b),
    "lt": _less,
    "gt": lambda a, b: _less(b, a),
    "le": lambda a, b: ~_less(b, a),
    "ge": lambda a, b: ~_less(a, b),
}
VALUES: dict[str, Callable[[Whole, Whole], Tensor]] = {
    **NARROW,
    "squared_difference": lambda a, b: (a.value - b.value) * (a.value - b.value),
    "abs_difference": lambda a, b: torch.abs(a.value - b.value),
    "div_trunc": lambda a, b: _divide(a, b, floor=False),
    "div_floor": lambda a, b: _divide(a, b, floor=True),
    "pow": _pow,
    "sum": lambda x, _: x.value,
}
