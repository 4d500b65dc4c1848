"""The reference for `_elementwise`."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchext import _C
from torchext.reference import floats, integers
from torchext.reference.common import finish, sum_over, widen_long_columns

COMPARISONS = ("eq", "ne", "gt", "ge", "lt", "le")


class Call(NamedTuple):
    """The primitive's arguments."""

    op: str
    a: Tensor | None
    b: Tensor | None
    number: Any
    dtype: torch.dtype | None
    dims: Sequence[int] | None
    keepdim: bool
    mean: bool
    scale: float
    shift: float

    @property
    def function(self) -> str:
        """The op, whoever gets the gradient of a tie."""
        return self.op.removesuffix("_first").removesuffix("_second")

    def operands(self, number: Any) -> tuple[Any, Any]:
        return number if self.a is None else self.a, number if self.b is None else self.b

    def scaled(self, x: Any) -> Any:
        return x if self.scale == 1 else x * self.scale

    def affine(self, x: Any) -> Any:
        x = self.scaled(x)
        return x if self.shift == 0 else x + self.shift

    def count(self, shape: Sequence[int]) -> int:
        """How many terms each sum has."""
        return math.prod(shape[d] for d in self.dims or ()) if shape else 1


class Described:
    """A checked call, and the steps before and after its op."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.output, self.shape, self.common, self.result, self.device, self.number = _C.describe_elementwise(*call)
        self.compute = torch.promote_types(self.common, torch.float32) if self.common.is_floating_point else torch.int64

    def float_operands(self) -> tuple[Any, Any]:
        # As in torch, a comparison sees both operands as the half type.
        first = self.common if self.call.op in COMPARISONS else self.compute
        a, b = (
            x.to(self.device, first).to(self.compute) if isinstance(x, Tensor) else x
            for x in self.call.operands(self.number)
        )
        return self.call.affine(a), b

    def reduce(self, terms: Tensor) -> Tensor:
        call, dtype = self.call, self.output[2]
        if call.dims is None:
            return terms
        terms = widen_long_columns(terms.expand(self.shape), call.dims)
        if terms.is_floating_point():
            total = torch.promote_types(terms.dtype, dtype)
        else:
            total = torch.float64 if dtype.is_floating_point and not terms.is_mps else torch.int64
        sums = sum_over(terms, call.dims, call.keepdim, total)
        return sums / call.count(self.shape) if call.mean else sums


def forward(*arguments: Any, arrange: Callable[[Any, Any], tuple[Any, Any]] = lambda a, b: (a, b)) -> Tensor:
    """`arrange` may give float operands other strides."""
    call = Call(*arguments)
    described = Described(call)
    if described.common.is_floating_point:
        terms = floats.VALUES[call.function](*arrange(*described.float_operands()))
    elif 0 in described.shape:
        terms = torch.zeros(described.shape, dtype=described.result, device=described.device)
    else:
        widen = call.function not in integers.NARROW
        operands = integers.operands(*call.operands(call.number), described.device, widen)
        terms = integers.VALUES[call.function](*operands).to(described.result)
    return finish(described.reduce(terms), described.output, call.a, call.b)


def of_complex(*arguments: Any) -> Tensor:
    """Complex operands take torch's own ops, and their gradients."""
    call = Call(*arguments)
    a, b = call.operands(call.number)
    a = call.affine(a)
    match call.function:
        case "sum":
            terms = a
        case "squared_difference":
            terms = torch.square(a - b)
        case "abs_difference":
            terms = torch.abs(a - b)
        case "exp":
            terms = torch.exp(a) if b is None else torch.pow(b, a)
        case "log":
            terms = torch.log(a)
            if b is not None:
                # A complex division would turn an infinite part into NaN.
                terms = torch.complex(terms.real / math.log(b), terms.imag / math.log(b))
        case "pow" | "power":
            terms = torch.pow(a, b)
        case "div" | "div_trunc" | "div_floor":
            terms = torch.div(a, b, rounding_mode=call.op[4:] or None)
        case name if name in floats.VALUES:
            terms = getattr(torch, name)(*(torch.as_tensor(x) for x in (a, b)))
        case _:
            raise ValueError(f"op is {call.op!r}, but must be one of {', '.join(floats.VALUES)}")
    if call.dims:
        terms = (torch.mean if call.mean else torch.sum)(terms, list(call.dims), call.keepdim, dtype=call.dtype)
    result: Tensor = terms.to(call.dtype or terms.dtype)
    return result
