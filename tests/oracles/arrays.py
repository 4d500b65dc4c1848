"""Between tensors and NumPy arrays, and the rounding that each dtype implies."""

import numpy as np
import torch

quietly = np.errstate(all="ignore")


def to_array(x):
    """The same values, from a tensor or a number. NumPy has no bfloat16, so half types become float32."""
    if not isinstance(x, torch.Tensor):
        return np.asarray(x)
    x = x.detach().cpu()
    return (x.float() if x.dtype in (torch.float16, torch.bfloat16) else x).numpy(force=True)


def to_integers(x):
    """Python integers, which neither wrap nor round."""
    array = to_array(x)
    return (array.astype(np.uint8) if array.dtype == bool else array).astype(object)


def is_float(x):
    return x.is_floating_point() if isinstance(x, torch.Tensor) else isinstance(x, float)


def compute_type(dtype):
    return np.float64 if dtype == torch.float64 else np.float32


def widen(array):
    """To a type in which the rounding error is negligible beside the array's own."""
    return array.astype(np.longdouble if array.dtype == np.float64 else np.float64)


@quietly
def to_tensor(values, dtype):
    """Floats round to `dtype`; integers wrap."""
    values = np.asarray(values)
    if dtype.is_floating_point:
        values = values.astype(compute_type(dtype))
    elif values.dtype == object:
        values = np.asarray(values % 2**64, dtype=object).astype(np.uint64).view(np.int64)
    return torch.from_numpy(values.copy()).to(dtype)


def to_bytes(x):
    """An array of `x`'s shape and one more axis, which holds each element's bytes."""
    flat = torch.empty(x.numel(), dtype=x.dtype, device="cpu")
    flat.view(x.shape).copy_(x.detach())
    return flat.view(torch.uint8).numpy().reshape(*x.shape, x.element_size())


def from_bytes(array, dtype):
    flat = torch.empty(array.size, dtype=torch.uint8, device="cpu")
    flat.numpy()[:] = array.reshape(-1)
    return flat.view(dtype).reshape(array.shape[:-1])


@quietly
def ulp_error(actual, exact):
    """Each element's distance from `exact`, in units in the last place of its dtype there.

    Infinity counts as the power of two after the largest finite number; a misplaced NaN is infinitely wrong.
    """
    info = torch.finfo(actual.dtype)
    exact = np.asarray(exact)
    one = exact.dtype.type(1)
    limit = np.ldexp(one, np.frexp(info.max)[1])
    got, wanted = np.clip(to_array(actual).astype(exact.dtype), -limit, limit), np.clip(exact, -limit, limit)
    binade = np.frexp(np.clip(np.abs(wanted), info.smallest_normal, info.max))[1] - 1
    error = np.abs(got - wanted) / np.ldexp(one * info.eps, binade)
    return np.where(np.isnan(got) & np.isnan(wanted), 0, np.where(np.isnan(error), np.inf, error))
