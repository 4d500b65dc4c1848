"""One-hot encoding, one index at a time."""

import numpy as np
import torch

from .arrays import is_float, to_array, to_integers, to_tensor
from .reductions import sum_dtype, total

OFF, ON, IGNORED = range(3)


def states(indices, depth, axis, ignore_index, out_of_range):
    result = np.full((*indices.shape, depth), OFF)
    for position, index in np.ndenumerate(to_integers(indices)):
        if index == ignore_index:
            result[position] = IGNORED
        elif (-depth if out_of_range == "wrap" else 0) <= index < depth:
            result[(*position, index)] = ON
        elif out_of_range == "error":
            raise RuntimeError(f"index {index} is outside [0, {depth})")
    return np.moveaxis(result, -1, axis)


def values_dtype(on_value, off_value):
    values = [x.reshape(1) if isinstance(x, torch.Tensor) else x for x in (on_value, off_value)]
    if any(isinstance(x, torch.Tensor) for x in values):
        return torch.result_type(*values)
    return torch.get_default_dtype() if any(map(is_float, values)) else torch.int64


def one_hot(indices, depth, on_value=1, off_value=0, axis=-1, *, dtype=None, ignore_index=None, out_of_range="error"):
    values = np.array([to_array(x).item() for x in (off_value, on_value, 0)], dtype=object)
    chosen = values[states(indices, depth, axis, ignore_index, out_of_range)]
    return to_tensor(chosen, dtype or values_dtype(on_value, off_value))


def one_hot_sum(
    indices,
    depth,
    weights=None,
    axis=-1,
    *,
    dim=None,
    keepdim=False,
    dtype=None,
    ignore_index=None,
    out_of_range="error",
):
    hot = states(indices, depth, axis, ignore_index, out_of_range) == ON
    if weights is None:
        weights = torch.tensor(1)
    terms = np.where(hot, to_array(weights) if weights.is_floating_point() else to_integers(weights), 0)
    if dim is None:
        dim = [other for other in range(hot.ndim) if other != axis % hot.ndim]
    return to_tensor(total(terms, dim, keepdim), dtype or sum_dtype(weights.dtype))
