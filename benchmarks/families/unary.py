"""power, exp and log, with a scale and a shift."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..case import Case, Work, both_interfaces
from ..results import Tag
from .operands import leaf, random_tensor

SHAPE = (1_000_000,)
SCALE, SHIFT, EXPONENT = 0.75, 1.5, 1.7
AFFINE = {"scale": SCALE, "shift": SHIFT}


def _affine(graph: Any, x: Any) -> Any:
    return graph.Add(graph.Mul(x, SCALE), SHIFT)


def power() -> Work:
    return Work(
        (random_tensor(SHAPE),),
        both_interfaces("power", exponent=EXPONENT, **AFFINE),
        lambda x: (x * SCALE).add_(SHIFT).pow_(EXPONENT),
        array=lambda xp: lambda x: (x * SCALE + SHIFT) ** EXPONENT,
        onnx=lambda graph, x: graph.Pow(_affine(graph, x), EXPONENT),
    )


def _exp() -> Work:
    return Work(
        (random_tensor(SHAPE),),
        both_interfaces("exp", **AFFINE),
        lambda x: (x * SCALE).add_(SHIFT).exp_(),
        array=lambda xp: lambda x: xp.exp(x * SCALE + SHIFT),
        onnx=lambda graph, x: graph.Exp(_affine(graph, x)),
    )


def _log10() -> Work:
    return Work(
        (random_tensor(SHAPE),),
        both_interfaces("log", base=10.0, **AFFINE),
        lambda x: (x * SCALE).add_(SHIFT).log10_(),
        array=lambda xp: lambda x: xp.log10(x * SCALE + SHIFT),
        onnx=lambda graph, x: graph.Mul(graph.Log(_affine(graph, x)), 1 / math.log(10)),
    )


def _power_backward() -> Work:
    return replace(power(), inputs=(leaf(SHAPE),), eager=lambda x: (x * SCALE + SHIFT) ** EXPONENT)


def cases() -> Iterator[Case]:
    yield Case("unary/power/1M", power)
    yield Case("unary/exp/1M", _exp)
    yield Case("unary/log10/1M", _log10)
    yield Case("unary/power.backward/1M", _power_backward, [Tag.BACKWARD])
