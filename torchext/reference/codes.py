"""8-bit codes, and the reference for `_quantized`."""

from typing import Any

import torch
from torch import Tensor

from torchext import _C
from torchext.reference import floats
from torchext.reference.common import finish


def dequantize(codes: Tensor, scale: Tensor | float, zero_point: Tensor | int) -> Tensor:
    return (codes.float() - zero_point) * scale


def quantize(x: Tensor, inverse_scale: Tensor | float, zero_point: Tensor | int, dtype: torch.dtype) -> Tensor:
    steps = torch.round(x.float() * inverse_scale)
    limits = torch.iinfo(dtype)
    return (torch.where(steps.isnan(), 0, steps) + zero_point).clamp(limits.min, limits.max).to(dtype)


def quantized(*arguments: Any) -> Tensor:
    output = _C.describe_quantized(*arguments)
    op, a, a_scale, a_zero_point, b, b_scale, b_zero_point, out_scale, out_zero_point = arguments
    result = floats.VALUES[op](dequantize(a, a_scale, a_zero_point), dequantize(b, b_scale, b_zero_point))
    if result.is_floating_point():
        result = quantize(result, 1 / out_scale, out_zero_point, a.dtype)
    return finish(result, output)
