"""The reference for `_transdata`: pads, reshapes and permutes as the format's spelling says."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._subclasses.fake_tensor import is_fake

from torchext import _C
from torchext.formats import FOLDED, Format
from torchext.reference.codes import dequantize, quantize
from torchext.reference.common import as_movable, finish

_SPELLINGS = {name: axes.replace(",", "").replace("B", "") for name, _, _, _, _, axes, _ in _C.FORMATS}
_FOLDED_CHANNELS = 4
# Between the two forms, a tensor has one leading axis and then these.
_PLAIN, _BLOCKED = "NCDHW", "GNnCcDHW"


def _rearrange(x: Tensor, source: str, target: str) -> Tensor:
    """Reorders the last axes by letter, adding and dropping those of size 1."""
    leading = x.dim() - len(source)
    order = [source.index(letter) for letter in target if letter in source]
    order += [d for d in range(len(source)) if d not in order]
    sizes = [x.shape[leading + source.index(letter)] if letter in source else 1 for letter in target]
    return x.permute([*range(leading), *(leading + d for d in order)]).reshape([*x.shape[:leading], *sizes])


def _pad_to(x: Tensor, axis: int, size: int) -> Tensor:
    return F.pad(x, [0, 0] * (x.dim() - 1 - axis) + [0, size - x.shape[axis]])


def _diagonal_only(x: Tensor, first: int, second: int, size: int) -> Tensor:
    def positions(axis: int) -> Tensor:
        return torch.arange(size, device=x.device).view(size, *[1] * (x.dim() - 1 - axis))

    return torch.where(positions(first) == positions(second), x, x.new_zeros(()))


class _Blocking:
    def __init__(self, format: Format, extents: dict[str, int], groups: int, sharing: int) -> None:
        self.spelling = _SPELLINGS[format.name]
        self.diagonal = self.spelling.endswith("cc")
        self.spelling = self.spelling[:-1] if self.diagonal else self.spelling
        self.folded = format.name in FOLDED
        self.extents, self.groups, self.sharing = extents, groups, sharing
        self.sizes = [extents[letter] if letter in self.spelling else 1 for letter in _BLOCKED]

    def pack(self, x: Tensor) -> Tensor:
        batch, rows, channels, *pixels = x.shape
        matrices, row_blocks, row_block, channel_blocks, c0 = self.sizes[:5]
        if self.folded:
            x = _pad_to(x, 2, _FOLDED_CHANNELS).movedim(2, -1).flatten(2)
        if self.groups > 1:
            rows //= self.groups
            x = _pad_to(x, 1, matrices * self.sharing * rows)
            x = x.reshape(batch, matrices, self.sharing, rows, 1, channels, *pixels)
            x = _diagonal_only(x, 2, 4, self.sharing).flatten(4, 5).flatten(2, 3)
        else:
            x = x.unsqueeze(1)
        x = _pad_to(_pad_to(x, 2, row_blocks * row_block), 3, channel_blocks * c0).reshape(batch, *self.sizes)
        x = _rearrange(x, _BLOCKED, self.spelling)
        return _diagonal_only(x.unsqueeze(-1), x.dim() - 1, x.dim(), c0) if self.diagonal else x

    def unpack(self, x: Tensor, plain: Sequence[int]) -> Tensor:
        batch, rows, channels, *pixels = plain
        x = x.diagonal(dim1=-2, dim2=-1) if self.diagonal else x
        x = _rearrange(x.reshape(batch, *(self.extents[letter] for letter in self.spelling)), self.spelling, _BLOCKED)
        x = x.flatten(4, 5).flatten(2, 3)
        if self.folded:
            x = x.narrow(3, 0, pixels[1] * pixels[2] * _FOLDED_CHANNELS)
            x = x.reshape(*x.shape[:3], *pixels, _FOLDED_CHANNELS).movedim(-1, 3)
        if self.groups > 1:
            each = rows // self.groups
            x = x.narrow(2, 0, self.sharing * each).narrow(3, 0, self.sharing * channels)
            x = x.unflatten(3, (self.sharing, channels)).unflatten(2, (self.sharing, each))
            x = x.diagonal(dim1=2, dim2=4).movedim(-1, 2).flatten(2, 3)
        return x.flatten(1, 2).narrow(1, 0, rows).narrow(2, 0, channels)


def _cast(x: Tensor, dtype: torch.dtype, scale: Tensor | None, zero_point: Tensor | None) -> Tensor:
    if scale is None:
        return x.to(dtype)
    scale, zero = scale.to(x.device, torch.float32), 0 if zero_point is None else zero_point.to(x.device, torch.float32)
    return dequantize(x, scale, zero).to(dtype) if dtype.is_floating_point else quantize(x, 1 / scale, zero, dtype)


def transdata(*arguments: Any) -> Tensor:
    output, letters, extents, sharing = _C.describe_transdata(*arguments)
    x, src, dst, _, _, groups, _, scale, zero_point, _ = arguments
    sizes, _, dtype = output
    if scale is not None and not is_fake(x):
        _C.check_transdata_parameters(*arguments)
    source, target = Format.parse(src), Format.parse(dst)
    if 0 in sizes:
        return torch.zeros(sizes, dtype=dtype, device=x.device)

    if source.is_plain:
        moved = as_movable(_cast(x, dtype, scale, zero_point))
        if target.is_plain:
            moved = _rearrange(moved, letters, _SPELLINGS[target.name])
        else:
            moved = _rearrange(moved.reshape(-1, *x.shape[x.dim() - len(letters) :]), letters, _PLAIN)
            moved = _Blocking(target, extents, groups, sharing).pack(moved)
        return finish((moved if moved.dtype == dtype else moved.view(dtype)).reshape(sizes), output, x)

    leading = len(sizes) - len(letters)
    plain = [math.prod(sizes[:leading])]
    plain += [sizes[leading + letters.index(letter)] if letter in letters else 1 for letter in _PLAIN]
    moved = _Blocking(source, extents, groups, sharing).unpack(as_movable(x), plain)
    moved = _rearrange(moved, _PLAIN, letters).reshape(sizes)
    return finish(_cast(moved if moved.dtype == x.dtype else moved.view(x.dtype), dtype, scale, zero_point), output, x)
