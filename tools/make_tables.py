"""Prints csrc/core/math/tables.h, before clang-format. See Note [Paired logarithm]."""

import struct
from collections.abc import Callable, Iterable
from decimal import Decimal, getcontext

SIZE = 32
getcontext().prec = 60
LOG2 = Decimal(2).ln()


def to_single(x: Decimal) -> Decimal:
    return Decimal(struct.unpack("f", struct.pack("f", float(x)))[0])


def to_double(x: Decimal) -> Decimal:
    return Decimal(float(x))


def interval(index: int) -> tuple[Decimal, Decimal]:
    """The mantissas that share an entry: steps are 1/64 below 1, and 1/32 above."""
    low, high = (Decimal(2 * (index - 16) + side) / 2 for side in (-1, 1))
    return 1 + low / (64 if low < 0 else 32), 1 + high / (64 if high < 0 else 32)


def inverse(index: int) -> Decimal:
    """The c that makes r = m*c - 1 smallest, among those with so few bits that r is exact."""
    low, high = interval(index)
    if low < 1 < high:
        return Decimal(1)
    candidates = []
    for bits in range(4, 9):
        c = (2 / (low + high) * 2**bits).to_integral_value() / 2**bits
        reach = max(abs(low * c - 1), abs(high * c - 1))
        if reach * 2**bits <= (1 if low < 1 else 2):
            candidates.append((reach, c))
    return min(candidates)[1]


def literal(x: Decimal) -> str:
    mantissa, exponent = float(x).hex().split("p")
    return f"{mantissa.rstrip('0').rstrip('.')}p{exponent}"


def tables(name: str, rounded: Callable[[Decimal], Decimal], coarse_bits: int) -> str:
    def coarse(x: Decimal) -> Decimal:
        """Short enough that k * coarse(log 2) + coarse(log c) is exact for every exponent k."""
        return (x * 2**coarse_bits).to_integral_value() / 2**coarse_bits

    def array(function: str, values: Iterable[Decimal]) -> str:
        return (
            f"static TX_INLINE const {name}* {function}() {{ alignas(64) static constexpr {name} table[] = "
            f"{{{', '.join(literal(rounded(x)) for x in values)}}}; return table; }}\n"
        )

    step = LOG2 / SIZE
    constants = {
        "kLog2High": coarse(LOG2),
        "kLog2Low": LOG2 - coarse(LOG2),
        "kStepsPerUnit": 1 / step,
        "kStepHigh": step,
        "kStepLow": step - rounded(step),
    }
    inverses = [inverse(index) for index in range(SIZE)]
    logs = [-c.ln() for c in inverses]
    powers = [(index * step).exp() for index in range(SIZE)]
    return (
        f"template <> struct Tables<{name}> {{\n"
        + "".join(f"static constexpr {name} {key} = {literal(rounded(x))};\n" for key, x in constants.items())
        + array("inverse", inverses)
        + array("log_high", map(coarse, logs))
        + array("log_low", (x - coarse(x) for x in logs))
        + array("exp", powers)
        + array("exp_error", (x / rounded(x) - 1 for x in powers))
        + "};\n"
    )


print(f"""#pragma once

// Written by tools/make_tables.py.

#include "core/portable.h"

namespace torchext {{

template <class T> struct Tables;

{tables("float", to_single, 16)}
{tables("double", to_double, 42)}
}}  // namespace torchext""")
