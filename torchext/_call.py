"""The way to an op for every call that `_C.fast_call` declines: while tracing, for subclasses, and for bad types."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

NUMBERS = (int, float, complex, torch.SymInt, torch.SymFloat)
_ORDINARY = (Tensor, *NUMBERS, str, tuple, list, torch.dtype, type(None))


def call(function: Callable[..., Any], op: str, *args: Any, **options: Any) -> Tensor:
    """Call `torch.ops.torchext.<op>` for `function`, which has the same arguments. Options of None are left out."""
    options = {name: value for name, value in options.items() if value is not None}
    result = delegate(function, args, options)
    if result is None:
        result = getattr(torch.ops.torchext, op)(*map(plain, args), **{k: plain(v) for k, v in options.items()})
    return result


def delegate(function: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]) -> Tensor | None:
    """Hand the call to an operand that is no tensor but has `__torch_function__`, such as a `Blocked`."""
    for value in (*args, *options.values()):
        if not isinstance(value, _ORDINARY) and hasattr(type(value), "__torch_function__"):
            result: Tensor = type(value).__torch_function__(function, (type(value),), args, options)
            if result is NotImplemented:
                raise TypeError(f"{function.__name__}: {type(value).__name__} is not supported; pass a tensor")
            return result
    return None


def plain(value: Any) -> Any:
    if isinstance(value, (list, tuple)) and torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        # The tracer fails on traced sizes in a SymInt[]. As constants they work, and it warns of them.
        return [int(size) for size in value]
    return value.item() if isinstance(value, np.generic) else value


def is_tensor_like(value: object) -> bool:
    return isinstance(value, Tensor) or hasattr(type(value), "__torch_function__")


def check_operands(function: str, a: object, b: object) -> None:
    for name, value in (("a", a), ("b", b)):
        if not isinstance(value, (*NUMBERS, np.number, np.bool_)) and not is_tensor_like(value):
            raise TypeError(f"{function}: {name} is a {type(value).__name__}, but must be a tensor or a number")
        if isinstance(value, int) and not -(2**63) <= value < 2**64:
            raise OverflowError(f"{function}: {name} is {value}, but a whole number must fit 64 bits")
    if not is_tensor_like(a) and not is_tensor_like(b):
        raise TypeError(f"{function}: a and b are both numbers, but one of them must be a tensor")
