"""The cases. A case's family is the first part of its name."""

from ..case import Case
from . import (
    backward,
    blocked,
    compiled,
    elementwise,
    layers,
    layouts,
    one_hot,
    processes,
    quantized,
    reductions,
    scaling,
    unary,
)

_ANY_DEVICE = (elementwise, backward, one_hot, layouts, reductions, unary, quantized, compiled, layers, blocked)
_CPU_ONLY = (scaling, processes)


def all_cases(device: str) -> list[Case]:
    modules = _ANY_DEVICE + _CPU_ONLY if device == "cpu" else _ANY_DEVICE
    return [case for module in modules for case in module.cases()]
