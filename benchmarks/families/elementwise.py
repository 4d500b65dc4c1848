"""Binary ops, forward."""

from collections.abc import Iterator
from functools import partial

import torch

from ..case import Case
from .binary import SHORTCUT_EXPONENTS, binary_case
from .operands import TensorSpec

MILLION = 1_000_000

_case = partial(binary_case, "elementwise")


def _same(name: str, elements: int, dtype: torch.dtype = torch.float32, *, inductor: bool = True) -> Case:
    return _case(name, TensorSpec((elements,), dtype), TensorSpec((elements,), dtype), inductor=inductor)


def cases() -> Iterator[Case]:
    # Inductor's guards alone take longer than a small eager call. One case shows that; the rest save the compile.
    yield _same("maximum", 64)
    for name in ("pow", "div", "lt", "squared_difference"):
        yield _same(name, 64, inductor=False)
    yield _case("div", TensorSpec((64,)), 1.75, inductor=False)
    yield _case("maximum", TensorSpec((8, 8)), TensorSpec((8,)), inductor=False)
    for name in ("maximum", "pow", "div", "lt"):
        yield _same(name, 4096, inductor=False)

    million = TensorSpec((MILLION,))
    for elements in (100_000, MILLION, 16 * MILLION):
        yield _same("pow", elements)
    for dtype in (torch.float16, torch.bfloat16, torch.float64):
        yield _same("pow", MILLION, dtype)
    for exponent in (2.2, *SHORTCUT_EXPONENTS):
        yield _case("pow", million, exponent)

    yield _same("lt", 100_000)
    yield _same("eq", MILLION)
    yield _case("ge", million, 1.25)
    yield _same("gt", 16 * MILLION)

    for elements in (16_384, MILLION, 64 * MILLION):
        yield _same("maximum", elements)
    yield _same("div", MILLION)
    yield _same("squared_difference", 100_000)
    yield _same("squared_difference", 16 * MILLION)
    yield _case("minimum", million, 1.25)
    yield _case("div", 1.75, million)

    yield _same("maximum", MILLION, torch.int8)
    yield _same("ne", MILLION, torch.int64)
    yield _same("floor_div", MILLION, torch.int32)
    yield _same("abs_difference", MILLION, torch.uint8)
    yield _same("div", MILLION, torch.float16)
    yield _case("maximum", TensorSpec((MILLION,), torch.bfloat16), million)

    yield _case("div", TensorSpec((512, 512, 3)), TensorSpec((3,)))
    yield _case("maximum", TensorSpec((700, 1, 2)), TensorSpec((700, 2)))
    yield _case("squared_difference", TensorSpec((32, 512, 7, 7)), TensorSpec((512, 1, 1)))
    yield _case("maximum", TensorSpec((8, 64, 56, 56), view="channels_last"), TensorSpec((64, 1, 1)))
    yield _case("div", TensorSpec((1000, 1000)), TensorSpec((1000, 1000), view="transposed"))
