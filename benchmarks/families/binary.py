"""The binary ops as each library spells them, and a case for any pair of operands."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import ModuleType
from typing import Any

import torch

from ..case import Case, Function, Operand, Work, both_interfaces
from ..results import Tag
from .operands import TensorSpec, dtype_name

OperandSpec = TensorSpec | int | float
SHORTCUT_EXPONENTS = (2, 3, 0.5, -1)


@dataclass(frozen=True)
class BinaryOp:
    eager: Function
    array: Callable[[ModuleType], Function]
    onnx: Function
    function: str = ""  # torchext's name, where it is not the table's
    options: Mapping[str, Any] = field(default_factory=dict)
    eager_with_number: Function | None = None


def _node(op_type: str) -> Function:
    return lambda graph, a, b: getattr(graph, op_type)(a, b)


def _onnx_squared_difference(graph: Any, a: Any, b: Any) -> Any:
    difference = graph.Sub(a, b)
    return graph.Mul(difference, difference)


COMPARISONS = {
    "eq": BinaryOp(torch.eq, lambda xp: xp.equal, _node("Equal")),
    "ne": BinaryOp(torch.ne, lambda xp: xp.not_equal, lambda graph, a, b: graph.Not(graph.Equal(a, b))),
    "gt": BinaryOp(torch.gt, lambda xp: xp.greater, _node("Greater")),
    "ge": BinaryOp(torch.ge, lambda xp: xp.greater_equal, _node("GreaterOrEqual")),
    "lt": BinaryOp(torch.lt, lambda xp: xp.less, _node("Less")),
    "le": BinaryOp(torch.le, lambda xp: xp.less_equal, _node("LessOrEqual")),
}
DIFFERENCES = {
    "squared_difference": BinaryOp(
        lambda a, b: (a - b).square_(), lambda xp: lambda a, b: (a - b) ** 2, _onnx_squared_difference
    ),
    "abs_difference": BinaryOp(
        lambda a, b: (a - b).abs_(),
        lambda xp: lambda a, b: abs(a - b),
        lambda graph, a, b: graph.Abs(graph.Sub(a, b)),
    ),
}
OPS = {
    "maximum": BinaryOp(torch.maximum, lambda xp: xp.maximum, _node("Max"), eager_with_number=torch.clamp_min),
    "minimum": BinaryOp(torch.minimum, lambda xp: xp.minimum, _node("Min"), eager_with_number=torch.clamp_max),
    "pow": BinaryOp(torch.pow, lambda xp: operator.pow, _node("Pow")),  # NumPy's operator has shortcuts
    "div": BinaryOp(torch.div, lambda xp: xp.divide, _node("Div")),
    "floor_div": BinaryOp(
        partial(torch.div, rounding_mode="floor"),
        lambda xp: xp.floor_divide,
        lambda graph, a, b: graph.Div(graph.Sub(a, graph.Mod(a, b)), b),
        function="div",
        options={"rounding_mode": "floor"},
    ),
    **DIFFERENCES,
    **COMPARISONS,
}
# Autograd would copy what an in-place step overwrites.
_DIFFERENTIABLE = {"squared_difference": lambda a, b: (a - b).square(), "abs_difference": lambda a, b: (a - b).abs()}


def binary_case(family: str, name: str, a: OperandSpec, b: OperandSpec, *, inductor: bool = True) -> Case:
    operands = str(a) if a == b else f"{a},{b}"
    return Case(f"{family}/{name}/{operands}", partial(binary_work, name, a, b, inductor=inductor), _tags(name, a, b))


def binary_work(name: str, a_spec: OperandSpec, b_spec: OperandSpec, *, inductor: bool = True) -> Work:
    op = OPS[name]
    a, b = (spec.create() if isinstance(spec, TensorSpec) else spec for spec in (a_spec, b_spec))
    dtype = _compute_dtype(name, a, b)
    mixed = [isinstance(x, torch.Tensor) and x.dtype != dtype for x in (a, b)]

    def promoting(function: Function, cast: Function) -> Function:
        """Other libraries promote by other rules, or not at all."""
        if not any(mixed):
            return function
        return lambda *pair: function(*(cast(x) if casts else x for x, casts in zip(pair, mixed, strict=True)))

    return Work(
        (a, b),
        both_interfaces(op.function or name, **op.options),
        _eager(name, a, b),
        array=lambda xp: promoting(op.array(xp), lambda x: x.astype(dtype_name(dtype))),
        onnx=lambda graph, *pair: promoting(partial(op.onnx, graph), lambda x: graph.cast(x, dtype))(*pair),
        without=() if inductor else ("inductor",),
    )


def _compute_dtype(name: str, a: Operand, b: Operand) -> torch.dtype:
    dtype = torch.result_type(a, b)
    if dtype.is_floating_point:
        return dtype
    return torch.int64 if name in DIFFERENCES else torch.float32 if name == "div" else dtype


def _eager(name: str, a: Operand, b: Operand) -> Function:
    op = OPS[name]
    if name in DIFFERENCES and any(isinstance(x, torch.Tensor) and x.requires_grad for x in (a, b)):
        return _DIFFERENTIABLE[name]
    if name in DIFFERENCES and _compute_dtype(name, a, b) != torch.result_type(a, b):
        # torch would wrap. A wider 0-dim tensor does not promote, so the other operand is the one to widen.
        return (lambda a, b: op.eager(a.long(), b)) if a.ndim else (lambda a, b: op.eager(a, b.long()))
    if op.eager_with_number and not isinstance(b, torch.Tensor):
        return op.eager_with_number
    return op.eager


def _tags(name: str, a: OperandSpec, b: OperandSpec) -> list[Tag]:
    tensors = [x for x in (a, b) if isinstance(x, TensorSpec)]
    forward = not any(x.requires_grad for x in tensors)
    floating = all(x.dtype.is_floating_point for x in tensors)
    float32 = all(x.dtype == torch.float32 for x in tensors)
    shortcut = name == "pow" and b in SHORTCUT_EXPONENTS
    general_pow = forward and name == "pow" and not shortcut
    applies = {
        Tag.FLOAT32_POW: general_pow and float32,
        Tag.OTHER_FLOAT_POW: general_pow and floating and not float32,
        Tag.SHORTCUT_POW: forward and shortcut and float32,
        Tag.FLOAT32_COMPARISON: name in COMPARISONS and float32,
        Tag.MEMORY_BOUND: forward and name not in ("pow", "floor_div"),
        Tag.BUILT_IN: name not in DIFFERENCES,
        Tag.BACKWARD: not forward,
        Tag.BROADCAST: len({x.shape for x in tensors}) > 1,
    }
    return [tag for tag, holds in applies.items() if holds]
