"""Seeded operands from the regions where `pow` is hard."""

import numpy as np
import torch
from oracles.arrays import quietly, to_array, to_tensor

from .tensors import on_device, random_bits

REGIONS = ("ordinary", "any_base", "subnormal_base", "base_near_1", "near_overflow", "near_underflow", "negative_base")


@quietly
def pow_pairs(region, count, dtype, seed=0):
    generator, info = np.random.default_rng(seed), torch.finfo(dtype)
    top, bottom = np.log2(info.max), np.log2(info.tiny * info.eps)

    def between(low, high):
        return generator.uniform(low, high, count)

    def aimed(bases, low, high):
        """With exponents that put the result between 2**low and 2**high."""
        bases = to_array(to_tensor(bases, dtype)).astype(np.float64)
        return bases, between(low, high) / np.log2(bases)

    match region:
        case "ordinary":
            pair = between(0, 10), between(-5, 5)
        case "any_base":
            pair = aimed(np.abs(to_array(random_bits((count,), dtype, seed))), bottom, top)
        case "subnormal_base":
            pair = aimed(between(0, 1) * info.tiny, bottom, top)
        case "base_near_1":
            pair = aimed(1 + between(-0.5, 0.5) * info.eps ** between(0, 1), bottom, top)
        case "near_overflow":
            pair = aimed(2 ** between(-4, 4), top - 1, top + 0.1)
        case "near_underflow":
            pair = aimed(2 ** between(-4, 4), bottom - 2, np.log2(info.tiny) + 1)
        case "negative_base":
            pair = between(-4, 0), np.rint(between(-40, 40))
    return [on_device(to_tensor(values, dtype)) for values in pair]
