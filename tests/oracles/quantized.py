"""8-bit asymmetric quantization, one float32 rounding at a time."""

from functools import partial

import numpy as np
import torch

from .arrays import quietly, to_array, to_tensor
from .elementwise import COMPARISONS, ON_FLOATS


@quietly
def dequantize(codes, scale, zero_point):
    steps = to_array(codes).astype(np.float32) - to_array(zero_point).astype(np.float32)
    return steps * to_array(scale).astype(np.float32)


@quietly
def quantize(reals, scale, zero_point, dtype):
    inverse = (1 / to_array(scale).astype(np.float64)).astype(np.float32)
    steps = np.rint(np.asarray(reals, np.float32) * inverse)
    codes = np.where(np.isnan(steps), 0, steps) + to_array(zero_point)
    return to_tensor(np.clip(codes, torch.iinfo(dtype).min, torch.iinfo(dtype).max), dtype)


@quietly
def binary(name, a, a_q, b, b_q, out_q=None):
    reals = dequantize(a, *a_q), dequantize(b, *b_q)
    if name in COMPARISONS:
        return to_tensor(COMPARISONS[name](*reals), torch.bool)
    return quantize(ON_FLOATS[name](*reals), *out_q, a.dtype)


maximum, minimum, squared_difference = (partial(binary, name) for name in ("maximum", "minimum", "squared_difference"))
eq, ne, gt, ge, lt, le = (partial(binary, name) for name in COMPARISONS)
