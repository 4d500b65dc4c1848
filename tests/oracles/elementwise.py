"""Elementwise ops: IEEE arithmetic in the compute type for floats, Python integers for the rest."""

import operator
from functools import partial

import numpy as np
import torch

from .arrays import compute_type, is_float, quietly, to_array, to_integers, to_tensor, widen

COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "gt", "ge", "lt", "le")}


def float_maximum(a, b):
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))


def float_pow(a, b):
    # A scalar exponent of 0.5 would send NumPy to sqrt, whose special values are not C99's.
    a, b = (np.array(x) for x in np.broadcast_arrays(a, b))
    # glibc's powl takes the wrong side of zero for -inf to a power near -2**63.
    return np.where(np.isinf(a), np.power(a, b), np.power(widen(a), widen(b)))


def float_floor(a, b):
    """The exact floor, or the rounded quotient where that is too large for its floor to be representable."""
    too_large = np.isfinite(a) & (np.abs(a / b) > 2 / np.finfo(a.dtype).eps)
    return np.where(too_large, a / b, np.floor_divide(widen(a), widen(b)).astype(a.dtype))


def integer_pow(a, b):
    if b >= 0:
        return a**b if b < 2 else int.__pow__(a, b, 2**64)
    return a ** (b % 2) if abs(a) == 1 else 0


ON_FLOATS = {
    "maximum": float_maximum,
    "minimum": lambda a, b: -float_maximum(-a, -b),
    "squared_difference": lambda a, b: (a - b) * (a - b),
    "abs_difference": lambda a, b: np.abs(a - b),
    "pow": float_pow,
    "div": operator.truediv,
    "floor": float_floor,
    "trunc": lambda a, b: np.trunc(a / b),
}
ON_INTEGERS = {
    "maximum": max,
    "minimum": min,
    "squared_difference": lambda a, b: (a - b) ** 2,
    "abs_difference": lambda a, b: abs((a - b + 2**63) % 2**64 - 2**63),  # `(a - b).abs()` in int64
    "pow": integer_pow,
    "floor": operator.floordiv,
    "trunc": lambda a, b: a // b if (a < 0) == (b < 0) else -(-a // b),
}


def result_dtype(name, a, b):
    """`name` is an op or a rounding mode. Raises where torch cannot promote the two."""
    if name in COMPARISONS:
        return torch.bool
    if not (is_float(a) or is_float(b)) and name in ("squared_difference", "abs_difference", "div"):
        return torch.get_default_dtype() if name == "div" else torch.int64
    return torch.result_type(a, b)


@quietly
def unrounded(name, a, b):
    """The op's values before they are rounded or wrapped to the result's dtype."""
    if name in COMPARISONS:
        if is_float(a) or is_float(b):
            common = torch.result_type(a, b)
            return np.asarray(COMPARISONS[name](*(to_array(to_tensor(to_array(x), common)) for x in (a, b))))
        return np.asarray(COMPARISONS[name](to_integers(a), to_integers(b)), dtype=bool)
    dtype = result_dtype(name, a, b)
    if dtype.is_floating_point:
        return np.asarray(ON_FLOATS[name](*(to_array(x).astype(compute_type(dtype)) for x in (a, b))))
    return np.asarray(np.frompyfunc(ON_INTEGERS[name], 2, 1)(to_integers(a), to_integers(b)), dtype=object)


def binary(name, a, b, *, dtype=None, rounding_mode=None, ties=None):
    name = rounding_mode or name
    return to_tensor(unrounded(name, a, b), dtype or result_dtype(name, a, b))


maximum, minimum, squared_difference, abs_difference, pow, div = (
    partial(binary, name) for name in ("maximum", "minimum", "squared_difference", "abs_difference", "pow", "div")
)
eq, ne, gt, ge, lt, le = (partial(binary, name) for name in COMPARISONS)


def unary_dtype(x):
    return x.dtype if x.is_floating_point() else torch.get_default_dtype()


@quietly
def exact_unary(name, x, exponent=1.0, base=None, scale=1.0, shift=0.0):
    """`power`, `exp` or `log` in a wider type, of an argument that is rounded twice in the compute type."""
    real = compute_type(unary_dtype(x))
    argument = to_array(x).astype(real) * real(scale)
    argument = np.asarray(argument + real(shift) if shift else argument)
    if name == "power":
        return float_pow(argument, np.asarray(real(exponent)))
    if base in (None, -1):
        return getattr(np, name)(widen(argument))
    base = np.asarray(real(base))
    return float_pow(base, argument) if name == "exp" else np.log(widen(argument)) / np.log(widen(base))


def unary(name, x, **parameters):
    return to_tensor(exact_unary(name, x, **parameters), unary_dtype(x))


power, exp, log = (partial(unary, name) for name in ("power", "exp", "log"))
