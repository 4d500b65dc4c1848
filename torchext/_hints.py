"""Decorators that give a function its `Blocked` overloads in `_hints.pyi`. At run time they change nothing."""

from typing import Any

from torch import Tensor

Operand = Tensor | float | complex
Out = Tensor | None


def _unchanged(function: Any) -> Any:
    return function


unary = binary = on_codes = fused_reduction = to_shape = reduction_method = _unchanged
