"""Layouts as formulas: for each element of the plain tensor, its index in the storage."""

from math import gcd, lcm

import numpy as np
import torch

from .arrays import from_bytes, to_array, to_bytes, to_tensor
from .quantized import dequantize, quantize

PLAIN_4D = ("NCHW", "NHWC", "HWCN", "CHWN")
PLAIN_5D = ("NCDHW", "NDHWC", "DHWCN")
PLAIN = (*PLAIN_4D, *PLAIN_5D, "ND")
SOURCES = {
    "NC1HWC0": PLAIN_4D,
    "NC1HWC0_C04": PLAIN_4D,
    "NDC1HWC0": PLAIN_5D,
    "FRACTAL_Z": PLAIN_4D,
    "FRACTAL_Z_3D": PLAIN_5D,
    "FRACTAL_Z_C04": PLAIN_4D,
    "FRACTAL_NZ": PLAIN,
    "FRACTAL_ZZ": PLAIN,
    "C1HWNCoC0": PLAIN_4D,
}
AXES_BELOW_RANK_4 = {
    "NCHW": ("C", "CH", "CHW"),
    "NHWC": ("C", "HW", "HWC"),
    "HWCN": ("C", "CN", "WCN"),
    "CHWN": ("C", "WN", "HWN"),
}


def cd(a, b):
    return -(-a // b)


def place_matrices(shape, layout, C0):
    index = list(np.indices(shape))
    *batch, r, k = index if len(shape) > 1 else [0, *index]
    *Batch, R, K = shape if len(shape) > 1 else (1, *shape)
    if layout == "FRACTAL_NZ":
        return (*Batch, cd(K, C0), cd(R, 16), 16, C0), (*batch, k // C0, r // 16, r % 16, k % C0)
    return (*Batch, cd(R, C0), cd(K, C0), C0, C0), (*batch, r // C0, k // C0, r % C0, k % C0)


def place(shape, plain, layout, C0, groups):
    """The storage's shape, and the index in it of every element."""
    if layout in ("FRACTAL_NZ", "FRACTAL_ZZ"):
        return place_matrices(shape, layout, C0)
    axes = plain if len(shape) == len(plain) else AXES_BELOW_RANK_4[plain][len(shape) - 1]
    N, C, D, H, W = (dict(zip(axes, shape, strict=True)).get(axis, 1) for axis in "NCDHW")
    n, c, d, h, w = (dict(zip(axes, np.indices(shape), strict=True)).get(axis, 0) for axis in "NCDHW")
    match layout:
        case "NC1HWC0":
            return (N, cd(C, C0), H, W, C0), (n, c // C0, h, w, c % C0)
        case "NC1HWC0_C04":
            return (N, cd(C, 4), H, W, 4), (n, c // 4, h, w, c % 4)
        case "NDC1HWC0":
            return (N, D, cd(C, C0), H, W, C0), (n, d, c // C0, h, w, c % C0)
        case "C1HWNCoC0":
            return (cd(C, C0), H, W, N, C0, C0), (c // C0, h, w, n, c % C0, c % C0)
        case "FRACTAL_Z_C04":
            k = (h * W + w) * 4 + c
            return (cd(4 * H * W, C0), cd(N, 16), 16, C0), (k // C0, n // 16, n % 16, k % C0)
        case "FRACTAL_Z" | "FRACTAL_Z_3D":
            Ng = N // groups
            E = min(lcm(C0 // gcd(C, C0), 16 // gcd(Ng, 16)), groups)
            C1 = cd(E * C, C0)
            g = n // max(Ng, 1)
            ci, co = (g % E) * C + c, (g % E) * Ng + n % max(Ng, 1)
            row = ((((g // E) * D + d) * C1 + ci // C0) * H + h) * W + w
            return (cd(groups, E) * D * C1 * H * W, cd(E * Ng, 16), 16, C0), (row, co // 16, co % 16, ci % C0)


def cast(x, dtype, scale, zero_point):
    if scale is None:
        return x.to(dtype or x.dtype)
    scale = to_array(scale).astype(np.float32)
    if x.is_floating_point():
        return quantize(to_array(x), scale, zero_point, dtype)
    return to_tensor(dequantize(x, scale, zero_point), dtype or torch.float32)


def transdata(x, src, dst, *, shape=None, c0=None, groups=1, dtype=None, scale=None, zero_point=0):
    if src not in PLAIN:
        _, index = place(tuple(shape), dst, src, x.shape[-1], groups)
        return cast(from_bytes(to_bytes(x)[index], x.dtype), dtype, scale, zero_point)
    x = cast(x, dtype, scale, zero_point)
    if dst in PLAIN:
        return from_bytes(to_bytes(x).transpose(*map(src.index, dst), x.ndim), x.dtype)
    storage_shape, index = place(tuple(x.shape), src, dst, c0 or (32 if x.element_size() == 1 else 16), groups)
    storage = np.zeros((*storage_shape, x.element_size()), np.uint8)
    storage[index] = to_bytes(x)
    return from_bytes(storage, x.dtype)
