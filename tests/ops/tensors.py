"""Seeded test tensors, made on the default device."""

import math

import numpy as np
import torch
from oracles.arrays import from_bytes, to_tensor

HALVES = (torch.float16, torch.bfloat16)
FLOATS = (*HALVES, torch.float32, torch.float64)
INTEGERS = (torch.uint8, torch.int8, torch.uint16, torch.int16, torch.uint32, torch.int32, torch.uint64, torch.int64)
DTYPES = (torch.bool, *INTEGERS, *FLOATS)
INF, NAN = math.inf, math.nan


def on_device(x):
    return x.to(torch.get_default_device())


def tensor(values, dtype):
    return on_device(to_tensor(np.array(values, dtype=object), dtype))


def leaf(values, dtype=torch.float32):
    return tensor(values, dtype).requires_grad_()


def uniform(shape, dtype=torch.float32, low=-4, high=4, seed=0):
    """Integers are drawn from the part of the range that their dtype holds."""
    generator = np.random.default_rng(seed)
    if dtype.is_floating_point:
        values = generator.uniform(low, high, shape)
    elif dtype == torch.bool:
        values = generator.integers(0, 2, shape)
    else:
        values = generator.integers(max(math.ceil(low), torch.iinfo(dtype).min), high, shape)
    return on_device(to_tensor(values, dtype))


def operands(name, a_shape, b_shape, dtype=torch.float32, b_dtype=None):
    """Two tensors within the domain of the op or rounding mode `name`."""
    low = 0.5 if name in ("pow", "div", "floor", "trunc") else -4
    return uniform(a_shape, dtype, low, seed=1), uniform(b_shape, b_dtype or dtype, low, seed=2)


def random_bits(shape, dtype, seed=0):
    """Every bit pattern is as likely as any other: all exponents, subnormals and NaN payloads."""
    limit = 2 if dtype == torch.bool else 256
    return on_device(
        from_bytes(np.random.default_rng(seed).integers(0, limit, (*shape, dtype.itemsize), np.uint8), dtype)
    )


def every_value(dtype):
    count = 256**dtype.itemsize
    return torch.arange(count).to(torch.uint8 if count == 256 else torch.int16).view(dtype)


def edge_values(dtype):
    if dtype == torch.bool:
        return torch.tensor([False, True])
    if dtype.is_floating_point:
        info = torch.finfo(dtype)
        sizes = [0.0, info.tiny * info.eps, info.tiny, 0.1, 0.5, 1, 1 + info.eps, 2, 2.5, 3, 257, info.max, INF]
        return tensor([NAN, *sizes, *(-size for size in sizes)], dtype)
    info = torch.iinfo(dtype)
    sizes = [1, 2, 3, 7, 100, 156, 256, 2049, 2**24 + 1, 2**31, 2**53 + 1, 2**63, info.max - 1, info.max]
    values = {0, info.min, *sizes, *(-size for size in sizes)}
    return tensor(sorted(value for value in values if info.min <= value <= info.max), dtype)


def restride(x, order=None, step=1, offset=0):
    """The same values with the axes stored in `order`, outermost first, `step` elements apart and `offset` in."""
    strides, extent = [0] * x.ndim, step
    for axis in reversed(range(x.ndim) if order is None else order):
        strides[axis] = extent
        extent *= max(x.shape[axis], 1)
    return random_bits((offset + extent,), x.dtype).as_strided(x.shape, strides, offset).copy_(x)


def storage_of(x):
    return torch.empty(0, dtype=torch.uint8).set_(x.untyped_storage())


STORAGES = {
    "contiguous": lambda x: x,
    "offset": lambda x: restride(x, offset=3),
    "stepped": lambda x: restride(x, step=2, offset=1),
    "reversed_axes": lambda x: restride(x, order=range(x.ndim)[::-1]),
    "channels_last": lambda x: restride(x, order=sorted(range(x.ndim), key=lambda axis: axis == 1)),
    "padded_rows": lambda x: torch.cat([x, x[..., :1]], -1)[..., :-1] if x.ndim else x,
}
