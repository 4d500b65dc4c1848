"""transdata against the pad, reshape and permute recipe: every blocked layout, both ways, and casts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import torch

from ..case import Aside, Case, Function, Work, both_interfaces
from ..results import WIDE, Tag
from .operands import Shape, dtype_name, random_tensor, shape_name
from .recipes import Recipe, packing_recipe

SCALE = 1 / 32


@dataclass(frozen=True)
class Conversion:
    plain: str
    blocked: str
    shape: Shape
    dtype: torch.dtype  # of the blocked side
    groups: int = 1

    @property
    def c0(self) -> int:
        return 4 if self.blocked == "NC1HWC0_C04" else 32 if self.dtype.itemsize == 1 else 16

    @property
    def recipe(self) -> Recipe:
        return packing_recipe(self.shape, self.plain, self.blocked, self.c0, self.groups)

    def name(self, unpack: bool) -> str:
        formats = f"{self.blocked}-to-{self.plain}" if unpack else f"{self.plain}-to-{self.blocked}"
        groups = f".groups{self.groups}" if self.groups > 1 else ""
        return f"{formats}/{dtype_name(self.dtype)}.{shape_name(self.shape)}{groups}"

    def ours(self, unpack: bool, **options: Any) -> dict[str, Function]:
        if unpack:
            options |= {"src": self.blocked, "dst": self.plain, "shape": self.shape}
        else:
            options |= {"src": self.plain, "dst": self.blocked}
        return both_interfaces("transdata", groups=self.groups, **options)

    def work(self, unpack: bool) -> Work:
        x, recipe = random_tensor(self.shape, self.dtype), self.recipe
        if unpack:
            x, recipe = recipe.eager(x), recipe.inverse(self.shape)
        return Work(
            (x,),
            self.ours(unpack),
            recipe.eager,
            array=lambda xp: partial(recipe.array, xp),
            onnx=recipe.onnx,
            nchw16c=unpack and (self.plain, self.blocked, self.dtype) == ("NCHW", "NC1HWC0", torch.float32),
            tolerance=0,
        )

    def case(self, family: str, unpack: bool) -> Case:
        return Case(f"{family}/{self.name(unpack)}", partial(self.work, unpack), [Tag.MEMORY_BOUND])


def _narrowing(conversion: Conversion) -> Work:
    """Packs float32. The peers cast first, so that they move fewer bytes."""
    recipe, dtype = conversion.recipe, conversion.dtype
    quantizes = dtype == torch.int8

    def eager(x: torch.Tensor) -> torch.Tensor:
        return recipe.eager(((x * (1 / SCALE)).round_().clamp_(-128, 127) if quantizes else x).to(dtype))

    def array(xp: ModuleType, x: Any) -> Any:
        return recipe.array(
            xp, (xp.rint(x * (1 / SCALE)).clip(-128, 127) if quantizes else x).astype(dtype_name(dtype))
        )

    def onnx(graph: Any, x: Any) -> Any:
        narrow = graph.QuantizeLinear(x, np.float32(SCALE), np.int8(0)) if quantizes else graph.cast(x, dtype)
        return recipe.onnx(graph, narrow)

    return Work(
        (random_tensor(conversion.shape),),
        conversion.ours(False, dtype=dtype, scale=SCALE) if quantizes else conversion.ours(False, dtype=dtype),
        eager,
        array=lambda xp: partial(array, xp),
        onnx=onnx,
        asides={WIDE: Aside(conversion.ours(False, c0=conversion.c0)["api"])},
        tolerance=0,
    )


def _widening(conversion: Conversion) -> Work:
    """Unpacks to float32. The peers cast last."""
    packed = conversion.recipe.eager(random_tensor(conversion.shape, conversion.dtype))
    recipe = conversion.recipe.inverse(conversion.shape)
    return Work(
        (packed,),
        conversion.ours(True, dtype=torch.float32),
        lambda x: recipe.eager(x).float(),
        array=lambda xp: lambda x: recipe.array(xp, x).astype("float32"),
        onnx=lambda graph, x: graph.cast(recipe.onnx(graph, x), torch.float32),
        asides={WIDE: Aside(conversion.ours(True)["api"], inputs=(packed.float(),))},
        tolerance=0,
    )


ACTIVATIONS = (
    Conversion("NCHW", "NC1HWC0", (8, 64, 56, 56), torch.int8),
    Conversion("NCHW", "NC1HWC0", (8, 64, 56, 56), torch.float16),
    Conversion("NCHW", "NC1HWC0", (8, 64, 56, 56), torch.float32),
    Conversion("NCHW", "NC1HWC0", (32, 500, 7, 7), torch.float32),
    Conversion("NCHW", "NC1HWC0", (32, 3, 224, 224), torch.float32),
    Conversion("NHWC", "NC1HWC0", (8, 56, 56, 64), torch.float16),
)
OTHER_LAYOUTS = (
    Conversion("NCHW", "NC1HWC0_C04", (8, 3, 224, 224), torch.int8),
    Conversion("NCDHW", "NDC1HWC0", (2, 32, 16, 32, 32), torch.float16),
    Conversion("NCHW", "FRACTAL_Z", (2048, 512, 1, 1), torch.int8),
    Conversion("NCHW", "FRACTAL_Z", (512, 512, 3, 3), torch.float16),
    Conversion("NCHW", "FRACTAL_Z", (128, 100, 7, 7), torch.float32),
    Conversion("NCHW", "FRACTAL_Z", (1024, 8, 3, 3), torch.float16, groups=128),
    Conversion("NCDHW", "FRACTAL_Z_3D", (128, 128, 3, 3, 3), torch.float32),
    Conversion("NCHW", "FRACTAL_Z_C04", (128, 3, 7, 7), torch.float16),
    Conversion("ND", "FRACTAL_NZ", (11008, 4096), torch.float16),
    Conversion("ND", "FRACTAL_NZ", (1000, 2000), torch.int8),
    Conversion("ND", "FRACTAL_ZZ", (1024, 1024), torch.float32),
    Conversion("NCHW", "C1HWNCoC0", (1, 960, 7, 7), torch.float16),
)


def cases() -> Iterator[Case]:
    for family, conversions in (("nc1hwc0", ACTIVATIONS), ("layout", OTHER_LAYOUTS)):
        for conversion in conversions:
            yield conversion.case(family, unpack=False)
            yield conversion.case(family, unpack=True)
    half_map = Conversion("NCHW", "NC1HWC0", (8, 64, 56, 56), torch.float16)
    for conversion in (half_map, Conversion("ND", "FRACTAL_NZ", (2048, 2048), torch.int8)):
        yield Case(f"cast/float32.{conversion.name(False)}", partial(_narrowing, conversion))
    yield Case(f"cast/{half_map.name(True)}.to-float32", partial(_widening, half_map))
