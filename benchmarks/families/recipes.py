"""Blocked layouts as people write them by hand: pad, reshape and permute.

A recipe is a list of steps. Each step knows its inverse and its spelling in every library, so a layout is written
once for both directions and all peers.
"""

import math
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from .operands import Shape

FRACTAL_ROWS = 16


@dataclass(frozen=True)
class Reshape:
    before: Shape
    after: Shape

    def inverse(self) -> "Reshape":
        return Reshape(self.after, self.before)

    def eager(self, x: torch.Tensor) -> torch.Tensor:
        return x.reshape(self.after)

    def array(self, xp: ModuleType, x: Any) -> Any:
        return x.reshape(self.after)

    def onnx(self, graph: Any, x: Any) -> Any:
        return graph.Reshape(x, list(self.after))


@dataclass(frozen=True)
class Permute:
    order: tuple[int, ...]

    def inverse(self) -> "Permute":
        return Permute(tuple(np.argsort(self.order).tolist()))

    def eager(self, x: torch.Tensor) -> torch.Tensor:
        return x.permute(self.order)

    def array(self, xp: ModuleType, x: Any) -> Any:
        return x.transpose(self.order)

    def onnx(self, graph: Any, x: Any) -> Any:
        return graph.Transpose(x, perm=self.order)


@dataclass(frozen=True)
class Pad:
    before: Shape
    added: Shape

    def inverse(self) -> "Crop":
        return Crop(self.before)

    def eager(self, x: torch.Tensor) -> torch.Tensor:
        return F.pad(x, [side for added in reversed(self.added) for side in (0, added)])

    def array(self, xp: ModuleType, x: Any) -> Any:
        return xp.pad(x, [(0, added) for added in self.added])

    def onnx(self, graph: Any, x: Any) -> Any:
        return graph.Pad(x, [0] * len(self.added) + list(self.added))


@dataclass(frozen=True)
class Crop:
    after: Shape

    def eager(self, x: Any) -> Any:
        return x[tuple(slice(extent) for extent in self.after)]

    def array(self, xp: ModuleType, x: Any) -> Any:
        return self.eager(x)

    def onnx(self, graph: Any, x: Any) -> Any:
        return graph.Slice(x, [0] * len(self.after), list(self.after))


@dataclass(frozen=True)
class SpreadDiagonal:
    """Lays the last axis along the diagonal of two axes of the result."""

    axes: tuple[int, int]
    after: Shape

    def inverse(self) -> "TakeDiagonal":
        return TakeDiagonal(self.axes, len(self.after))

    def eager(self, x: torch.Tensor) -> torch.Tensor:
        return torch.diag_embed(x, 0, *self.axes)

    def array(self, xp: ModuleType, x: Any) -> Any:
        if xp is np:
            result = np.full(self.after, 0, x.dtype)
            np.einsum(self.inverse().equation, result)[...] = x
            return result
        return xp.where(self._mask(), xp.expand_dims(xp.moveaxis(x, -1, self.axes[0]), self.axes[1]), 0)

    def onnx(self, graph: Any, x: Any) -> Any:
        order = list(range(len(self.after) - 2))
        order.insert(self.axes[0], len(order))
        rows = graph.Unsqueeze(graph.Transpose(x, perm=order), [self.axes[1]])
        return graph.Mul(rows, graph.CastLike(self._mask(), x))

    def _mask(self) -> np.ndarray:
        shape = [extent if axis in self.axes else 1 for axis, extent in enumerate(self.after)]
        return np.eye(self.after[self.axes[0]], dtype=bool).reshape(shape)


@dataclass(frozen=True)
class TakeDiagonal:
    axes: tuple[int, int]
    rank: int

    @property
    def equation(self) -> str:
        letters = "".join("z" if axis in self.axes else chr(ord("a") + axis) for axis in range(self.rank))
        return f"{letters}->{letters.replace('z', '')}z"

    def eager(self, x: Any) -> Any:
        return x.diagonal(0, *self.axes)

    def array(self, xp: ModuleType, x: Any) -> Any:
        return self.eager(x)

    def onnx(self, graph: Any, x: Any) -> Any:
        return graph.Einsum(x, equation=self.equation)


class Recipe:
    def __init__(self, shape: Shape, steps: tuple[Any, ...] = ()) -> None:
        self.shape = shape  # of the result
        self.steps = steps

    def reshape(self, *shape: int) -> "Recipe":
        after = tuple(math.prod(self.shape) // -math.prod(shape) if extent == -1 else extent for extent in shape)
        return self._then(Reshape(self.shape, after), after)

    def permute(self, *order: int) -> "Recipe":
        return self._then(Permute(order), tuple(self.shape[axis] for axis in order))

    def align(self, *multiples: int) -> "Recipe":
        """Pads the leading axes to these multiples."""
        multiples += (1,) * (len(self.shape) - len(multiples))
        added = tuple(-extent % multiple for extent, multiple in zip(self.shape, multiples, strict=True))
        after = tuple(map(sum, zip(self.shape, added, strict=True)))
        return self._then(Pad(self.shape, added), after) if any(added) else self

    def spread_diagonal(self, first: int, second: int) -> "Recipe":
        *after, extent = self.shape
        after.insert(first, extent)
        after.insert(second, extent)
        return self._then(SpreadDiagonal((first, second), tuple(after)), tuple(after))

    def inverse(self, plain_shape: Shape) -> "Recipe":
        return Recipe(plain_shape, tuple(step.inverse() for step in reversed(self.steps)))

    def eager(self, x: torch.Tensor) -> torch.Tensor:
        for step in self.steps:
            x = step.eager(x)
        return x.contiguous()

    def array(self, xp: ModuleType, x: Any) -> Any:
        for step in self.steps:
            x = step.array(xp, x)
        return np.ascontiguousarray(x) if xp is np else x

    def onnx(self, graph: Any, x: Any) -> Any:
        for step in self.steps:
            x = step.onnx(graph, x)
        return x

    def _then(self, step: Any, shape: Shape) -> "Recipe":
        return Recipe(shape, (*self.steps, step))


def packing_recipe(shape: Shape, plain: str, blocked: str, c0: int, groups: int = 1) -> Recipe:
    start, rows = Recipe(shape), FRACTAL_ROWS
    match plain, blocked, shape:
        case "NCHW", "NC1HWC0" | "NC1HWC0_C04", (n, c, h, w) if c < c0:  # padding last saves a pass
            return start.permute(0, 2, 3, 1).align(1, 1, 1, c0).reshape(n, 1, h, w, c0)
        case "NCHW", "NC1HWC0" | "NC1HWC0_C04", (n, _, h, w):
            return start.align(1, c0).reshape(n, -1, c0, h * w).permute(0, 1, 3, 2).reshape(n, -1, h, w, c0)
        case "NHWC", "NC1HWC0", (n, h, w, _):
            return start.align(1, 1, 1, c0).reshape(n, h * w, -1, c0).permute(0, 2, 1, 3).reshape(n, -1, h, w, c0)
        case "NCDHW", "NDC1HWC0", (n, _, d, h, w):
            return start.align(1, c0).reshape(n, -1, c0, d, h * w).permute(0, 3, 1, 4, 2).reshape(n, d, -1, h, w, c0)
        case "NCHW", "FRACTAL_Z", (n, c, h, w) if groups > 1:
            shared, per_group = c0 // c, n // groups
            if c0 % c or groups % shared or shared * per_group % rows:
                raise ValueError(f"the grouped recipe needs groups that fill their blocks, got {shape} in {groups}")
            diagonals = start.reshape(-1, shared, per_group, c, h * w).permute(0, 4, 2, 3, 1).spread_diagonal(2, 4)
            return diagonals.reshape(-1, shared * per_group // rows, rows, c0)
        case ("NCHW", "FRACTAL_Z", (n, _, *window)) | ("NCDHW", "FRACTAL_Z_3D", (n, _, *window)):
            n1, area = math.ceil(n / rows), math.prod(window[-2:])
            split = start.align(rows, c0).reshape(n1 * rows, -1, c0, math.prod(window) // area, area)
            return split.permute(3, 1, 4, 0, 2).reshape(-1, n1, rows, c0)
        case "NCHW", "FRACTAL_Z_C04", (n, _, _, _):
            return _fractal_nz(start.permute(0, 2, 3, 1).align(1, 1, 1, 4).reshape(n, -1), c0)
        case "ND", "FRACTAL_NZ", (_, _):
            return _fractal_nz(start, c0)
        case "ND", "FRACTAL_ZZ", (r, _):
            return start.align(c0, c0).reshape(math.ceil(r / c0), c0, -1, c0).permute(0, 2, 1, 3)
        case "NCHW", "C1HWNCoC0", (n, _, h, w):
            return start.align(1, c0).reshape(n, -1, c0, h, w).permute(1, 3, 4, 0, 2).spread_diagonal(4, 5)
    raise ValueError(f"no recipe packs {plain} {shape} to {blocked}")


def _fractal_nz(matrix: Recipe, c0: int) -> Recipe:
    padded = matrix.align(FRACTAL_ROWS, c0)
    rows = padded.shape[0]
    return padded.reshape(rows, -1, c0).permute(1, 0, 2).reshape(-1, rows // FRACTAL_ROWS, FRACTAL_ROWS, c0)
