"""The ops again, from their definitions, in NumPy and Python integers. Nothing here imports torchext.

Each function has the name and arguments of the one it checks, and returns a CPU tensor.
"""

from . import quantized
from .elementwise import (
    abs_difference,
    div,
    eq,
    exp,
    ge,
    gt,
    le,
    log,
    lt,
    maximum,
    minimum,
    ne,
    pow,
    power,
    squared_difference,
)
from .layouts import transdata
from .one_hots import one_hot, one_hot_sum
from .reductions import mean_of, sum_of, sum_to_shape

__all__ = [
    "abs_difference",
    "div",
    "eq",
    "exp",
    "ge",
    "gt",
    "le",
    "log",
    "lt",
    "maximum",
    "mean_of",
    "minimum",
    "ne",
    "one_hot",
    "one_hot_sum",
    "pow",
    "power",
    "quantized",
    "squared_difference",
    "sum_of",
    "sum_to_shape",
    "transdata",
]
