"""Prints the worst error of `pow` in each hard region, for docs/numerics.md. Takes the millions of pairs to draw."""

import sys

import numpy as np
import torch
from ops.pow_pairs import REGIONS, pow_pairs

import torchext


@np.errstate(all="ignore")
def worst(dtype, region, seed):
    a, b = pow_pairs(region, 10**6, dtype, seed)
    wide, info = np.longdouble if dtype == torch.float64 else np.float64, torch.finfo(dtype)
    exact = a.numpy().astype(wide) ** b.numpy().astype(wide)
    ulp = np.ldexp(wide(info.eps), np.frexp(np.maximum(abs(exact), info.tiny))[1] - 1)
    errors = np.where(abs(exact) < info.max, abs(torchext.pow(a, b).numpy() - exact) / ulp, 0)
    at = errors.argmax()
    return float(errors[at]), a[at].item(), b[at].item()


if __name__ == "__main__":
    for dtype, millions in zip((torch.float32, torch.float64), map(int, sys.argv[1:]), strict=True):
        for region in REGIONS:
            error, a, b = max(worst(dtype, region, seed) for seed in range(-(-millions // len(REGIONS))))
            print(f"{dtype} {region}: {error:.3f} ULP at {a!r} ** {b!r}")
