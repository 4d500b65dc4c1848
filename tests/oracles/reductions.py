"""Sums, taken in extended precision or in Python integers."""

import math

import numpy as np
import torch

from .arrays import quietly, to_array, to_integers, to_tensor
from .elementwise import result_dtype, unrounded


def axes_of(dim, ndim):
    if dim is None:
        return tuple(range(ndim))
    return tuple(axis % ndim for axis in ([dim] if isinstance(dim, int) else dim))


@quietly
def total(terms, dim, keepdim=False):
    wide = np.longdouble if terms.dtype.kind == "f" else object
    return np.asarray(terms.astype(wide).sum(axes_of(dim, terms.ndim), keepdims=keepdim), dtype=wide)


def total_to_shape(terms, shape):
    padded = (1,) * (terms.ndim - len(shape)) + tuple(shape)
    return total(terms, [axis for axis, size in enumerate(padded) if size == 1]).reshape(tuple(shape))


def sum_dtype(dtype):
    return dtype if dtype.is_floating_point else torch.int64


def terms_of(op, a, b):
    dtype = result_dtype(op, a, b)
    terms = unrounded(op, a, b)
    return terms if dtype.is_floating_point else to_integers(to_tensor(terms, dtype))


def sum_of(op, a, b, dim, keepdim=False, *, dtype=None):
    return to_tensor(total(terms_of(op, a, b), dim, keepdim), dtype or sum_dtype(result_dtype(op, a, b)))


@quietly
def mean_of(op, a, b, dim, keepdim=False, *, dtype=None):
    terms, natural = terms_of(op, a, b), result_dtype(op, a, b)
    count = math.prod(terms.shape[axis] for axis in axes_of(dim, terms.ndim))
    mean = total(terms, dim, keepdim).astype(np.longdouble) / count
    return to_tensor(mean, dtype or (natural if natural.is_floating_point else torch.get_default_dtype()))


def sum_to_shape(x, shape):
    if x.ndim and tuple(shape) == x.shape:  # only then does torch keep a narrow integer dtype
        return x.detach().cpu().clone()
    terms = to_array(x) if x.is_floating_point() else to_integers(x)
    return to_tensor(total_to_shape(terms, shape), sum_dtype(x.dtype))
