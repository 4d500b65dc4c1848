"""Random cases for the sweep. A case depends only on the seed, its index and the size limit."""

import math
from dataclasses import replace
from random import Random

import torch

from ..case import Case
from .binary import COMPARISONS, OPS, SHORTCUT_EXPONENTS, binary_case
from .layouts import Conversion
from .one_hot import one_hot_case
from .operands import Shape, TensorSpec
from .reductions import sum_to_shape_case

FLOATS = (torch.float32, torch.float32, torch.float32, torch.float64, torch.float16, torch.bfloat16)
INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
PATTERNS = ("same", "same", "row", "column", "channel", "outer", "scalar", "number")
NUMBER = 1.75  # exact in every float dtype, so torch's early rounding makes no difference


def draw_case(seed: int, index: int, max_elements: int) -> Case:
    random = Random(f"{seed}/{index}")
    elements = _log_uniform(random, 1, max_elements)
    (draw,) = random.choices((_forward, _backward, _layout, _one_hot, _sum), weights=(13, 3, 2, 1, 1))
    return draw(random, f"sweep/{index}", elements)


def _log_uniform(random: Random, low: float, high: float) -> int:
    return max(1, round(low * (high / low) ** random.random()))


def _shape(random: Random, elements: int, rank: int) -> Shape:
    extents = [random.randint(1, min(7, elements))] if rank > 1 and random.random() < 0.35 else []
    while (left := rank - len(extents)) > 1:
        even_share = (elements / math.prod(extents)) ** (1 / left)
        extents.append(_log_uniform(random, even_share**0.5, even_share**1.5))
    extents.append(max(1, elements // math.prod(extents)))
    return tuple(reversed(extents))


def _operand_shapes(shape: Shape, pattern: str) -> tuple[Shape, Shape]:
    match pattern:
        case "row":
            return shape, shape[-1:]
        case "column":
            return shape, (*shape[:-1], 1)
        case "channel" if len(shape) > 2:
            return shape, (shape[1], *[1] * (len(shape) - 2))
        case "outer" if len(shape) > 1:
            return (shape[0], 1, *shape[2:]), shape[1:]
        case "scalar":
            return shape, ()
    return shape, shape


def _view(random: Random, shape: Shape) -> str:
    views = {"sliced": 1, "transposed": 2, "expanded": 2, "channels_last": 4}  # the least rank of each
    possible = [view for view, rank in views.items() if len(shape) >= rank]
    return random.choice(possible) if possible and random.random() < 0.35 else ""


def _operands(random: Random, elements: int, dtype: torch.dtype, pattern: str) -> list[TensorSpec]:
    shapes = _operand_shapes(_shape(random, elements, random.randint(1, 5)), pattern)
    return [TensorSpec(shape, dtype, _view(random, shape)) for shape in shapes]


def _forward(random: Random, family: str, elements: int) -> Case:
    name, pattern = random.choice([*OPS, "pow", "div", "maximum"]), random.choice(PATTERNS)
    dtypes = {"floor_div": INTEGERS, "pow": FLOATS}.get(name, (*FLOATS, *FLOATS, *INTEGERS))
    dtype = random.choice(dtypes)
    a, b = _operands(random, elements, dtype, pattern)
    if a.shape and b.shape and random.random() < 0.2:
        b = replace(b, dtype=random.choice(dtypes))
    # An integer division by zero raises, and torch's pow has special values of its own at the shortcut exponents.
    if name != "floor_div" and (name, pattern) != ("pow", "number") and random.random() < 0.3:
        a, b = (replace(x, special_values=True) for x in (a, b))

    if pattern == "number":
        numbers = (NUMBER, *SHORTCUT_EXPONENTS) if name == "pow" else (NUMBER,)
        return binary_case(family, name, a, random.choice(numbers) if dtype.is_floating_point else 7)
    return binary_case(family, name, *((b, a) if random.random() < 0.25 else (a, b)))


def _backward(random: Random, family: str, elements: int) -> Case:
    name = random.choice([name for name in OPS if name not in (*COMPARISONS, "floor_div")])
    # Half types are left out: torch rounds their terms before it sums them, so it is no reference.
    dtype = random.choice((torch.float32, torch.float32, torch.float64))
    a, b = _operands(random, max(1, elements // 4), dtype, random.choice(PATTERNS[:-1]))
    return binary_case(f"{family}/backward", name, replace(a, requires_grad=True), replace(b, requires_grad=True))


def _layout(random: Random, family: str, elements: int) -> Case:
    dtype = random.choice((torch.int8, torch.float16, torch.float32))
    channels = _log_uniform(random, 3, max(3, min(512, elements**0.4)))
    side = _log_uniform(random, 2, max(2, min(224, (elements / channels) ** 0.5)))
    window = random.choice((1, 3, 5, 7))
    wide = channels + 32  # more than one block, or the recipe would be a view

    def batch(area: int) -> int:
        return max(1, elements // (wide * area))

    conversion = random.choice(
        (
            Conversion("NCHW", "NC1HWC0", (batch(side**2), channels, side, side), dtype),
            Conversion("NHWC", "NC1HWC0", (batch(side**2), side, side, wide), dtype),
            Conversion("NCHW", "FRACTAL_Z", (16 + batch(window**2), wide, window, window), dtype),
            Conversion("ND", "FRACTAL_NZ", (16 + batch(8), 8 * channels + random.randint(9, 16)), dtype),
        )
    )
    return conversion.case(family, unpack=random.random() < 0.5)


def _one_hot(random: Random, family: str, elements: int) -> Case:
    depth, rank = _log_uniform(random, 2, min(elements + 1, 50_000)), random.randint(1, 3)
    dtype = random.choice((torch.float32, torch.float16, torch.int64, torch.uint8))
    shape = _shape(random, max(1, elements // depth), rank)
    return one_hot_case(f"{family}/one_hot", shape, depth, dtype, random.choice((-1, -1, 1, 0)))


def _sum(random: Random, family: str, elements: int) -> Case:
    shape = _shape(random, elements, random.randint(1, 4))
    summed = random.sample(range(len(shape)), random.randint(1, len(shape)))
    target = tuple(1 if axis in summed else extent for axis, extent in enumerate(shape))
    return sum_to_shape_case(f"{family}/sum_to_shape", shape, target)
