"""Fast one-hot, elementwise and blocked-layout operators for PyTorch."""

from torchext._library import build_info

# isort: split
from torchext import nn, quantized, shapes
from torchext.blocked import Blocked
from torchext.descriptor import TensorDesc
from torchext.elementwise import (
    abs_difference,
    compare,
    div,
    eq,
    exp,
    ge,
    gt,
    le,
    log,
    lt,
    maximum,
    mean_of,
    minimum,
    ne,
    pow,
    power,
    squared_difference,
    sum_of,
    sum_to_shape,
)
from torchext.encoding import one_hot, one_hot_sum
from torchext.formats import Format
from torchext.heads import concat_five2four, split_four2five
from torchext.integration import decompositions
from torchext.layouts import from_nc1hwc0, to_nc1hwc0, transdata
from torchext.quantized import QParams

__all__ = [
    "Blocked",
    "Format",
    "QParams",
    "TensorDesc",
    "abs_difference",
    "build_info",
    "compare",
    "concat_five2four",
    "decompositions",
    "div",
    "eq",
    "exp",
    "from_nc1hwc0",
    "ge",
    "gt",
    "le",
    "log",
    "lt",
    "maximum",
    "mean_of",
    "minimum",
    "ne",
    "nn",
    "one_hot",
    "one_hot_sum",
    "pow",
    "power",
    "quantized",
    "shapes",
    "split_four2five",
    "squared_difference",
    "sum_of",
    "sum_to_shape",
    "to_nc1hwc0",
    "transdata",
]
