"""The partial derivatives of the binary ops, in extended precision, where nothing overflows on the way."""

import numpy as np

from .arrays import compute_type, quietly, to_array
from .elementwise import result_dtype

FIRST_SHARE_OF_A_TIE = {"split": 0.5, "first": 1.0, "second": 0.0}


@quietly
def slopes(name, a, b, ties="split"):
    """`(d/da, d/db)`, each of the broadcast shape, at the operands as the compute type holds them."""
    real = compute_type(result_dtype(name, a, b))
    a, b = np.broadcast_arrays(*(to_array(x).astype(real).astype(np.longdouble) for x in (a, b)))
    match name:
        case "maximum" | "minimum":
            wins, loses = (a > b, a < b) if name == "maximum" else (a < b, a > b)
            share = np.where(wins, 1.0, np.where(loses, 0.0, FIRST_SHARE_OF_A_TIE[ties]))
            return share, 1 - share
        case "squared_difference":
            return 2 * (a - b), 2 * (b - a)
        case "abs_difference":
            return np.sign(a - b), np.sign(b - a)
        case "div":
            return 1 / b, -a / (b * b)
        case "pow":
            # As in torch, a ** 0 is constant in a, and 0 ** b is constant in b from 0 up.
            return np.where(b == 0, 0, b * a ** (b - 1)), np.where((a == 0) & (b >= 0), 0, a**b * np.log(a))


@quietly
def gradient_terms(name, a, b, upstream, **options):
    """Each element's share of the two gradients, before the sums. A zero upstream gives 0 whatever the slope."""
    upstream = to_array(upstream).astype(np.longdouble)
    return [np.where(upstream == 0, 0, upstream * slope) for slope in slopes(name, a, b, **options)]
