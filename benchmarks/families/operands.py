"""Random tensors, and short names for them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

Shape = tuple[int, ...]


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def shape_name(shape: Sequence[int]) -> str:
    return "x".join(map(_extent_name, shape)) or "0d"


def _extent_name(extent: int) -> str:
    for unit, suffix in ((10**6, "M"), (1 << 20, "Mi")):
        if extent % unit == 0:
            return f"{extent // unit}{suffix}"
    return "100k" if extent == 100_000 else str(extent)


def random_tensor(shape: Shape, dtype: torch.dtype = torch.float32, low: float = 0.5, high: float = 2) -> torch.Tensor:
    """Floats are uniform in [low, high). Integers lie in [1, 100), which suits every op and dtype."""
    if dtype.is_floating_point:
        return torch.empty(shape, dtype=dtype).uniform_(low, high)
    return torch.randint(1, 100, shape, dtype=dtype)


def leaf(shape: Shape, low: float = 0.5, high: float = 2) -> torch.Tensor:
    return random_tensor(shape, low=low, high=high).requires_grad_()


@dataclass(frozen=True)
class TensorSpec:
    """A tensor that has a name before it has memory."""

    shape: Shape
    dtype: torch.dtype = torch.float32
    view: str = ""  # or channels_last, transposed, sliced, expanded
    special_values: bool = False  # zeros, negatives and NaN
    requires_grad: bool = False

    def __str__(self) -> str:
        notes = (self.view, "special" if self.special_values else "")
        return ".".join(filter(None, (dtype_name(self.dtype), shape_name(self.shape), *notes)))

    def create(self) -> torch.Tensor:
        shape = self.shape
        match self.view:
            case "channels_last":
                x = self._values((shape[0], *shape[2:], shape[1])).movedim(-1, 1)
            case "transposed":
                x = self._values((*shape[:-2], shape[-1], shape[-2])).mT
            case "sliced":
                x = self._values((*shape[:-1], 2 * shape[-1]))[..., ::2]
            case "expanded":
                x = self._values((1, *shape[1:])).expand(shape)
            case _:
                x = self._values(shape)
        return x.requires_grad_(self.requires_grad)

    def _values(self, shape: Shape) -> torch.Tensor:
        x = random_tensor(shape, self.dtype)
        if self.special_values:
            kind = torch.randint(32, shape, dtype=torch.uint8)
            if self.dtype.is_signed:
                x = torch.where(kind < 8, -x, x)
            x.masked_fill_(kind == 8, 0)
            if self.dtype.is_floating_point:
                x.masked_fill_(kind == 9, torch.nan)
        return x
