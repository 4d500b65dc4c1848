"""NC1HWC0 storage as an operand: where its plain axes lie, its padding, and lining it up with other operands."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from torchext.descriptor import TensorDesc
from torchext.formats import Format
from torchext.layouts import transdata
from torchext.shapes import Shape, ShapeError, broadcast

BLOCK_AXIS = 1  # C1
LANE_AXIS = 4  # C0


class Stored(NamedTuple):
    """The two fields of a `Blocked`."""

    data: Tensor
    desc: TensorDesc


def _find_storage_axes(origin: Format, rank: int) -> Shape:
    sizes = (2, 3, 4, 5)[:rank]
    storage_shape = TensorDesc(sizes, torch.uint8, Format.NC1HWC0, origin=origin, c0=1).storage_shape
    return tuple(storage_shape.index(size) for size in sizes)


# Asked of the layout table once, because torch.compile cannot trace into it.
_STORAGE_AXES = {
    (origin.name, rank): _find_storage_axes(origin, rank)
    for origin in Format
    if origin.is_plain and origin.rank == 4
    for rank in range(5)
}


class Grid:
    """How a plain shape lies in `[N, C1, H, W, C0]`, in the format, origin and C0 of the descriptor `like`."""

    def __init__(self, caller: str, shape: Shape, like: TensorDesc) -> None:
        _check_format(caller, like)
        if len(shape) > 4:
            raise ShapeError(
                f"{caller}: the operands broadcast to {shape}, but {like.format.name} holds 4 axes at most"
            )
        assert like.c0 is not None
        self.shape = shape
        self.like = like
        self.c0 = like.c0
        self.storage_axes = _STORAGE_AXES[like.origin.name, len(shape)]
        self.channels = self._channels_of(shape)
        self.tail = self.channels % self.c0  # Channels in a last, partly filled block.

    @classmethod
    def spanning(cls, caller: str, operands: Sequence[object]) -> "Grid":
        """The grid of the operands' broadcast shape, laid out like the first `Stored` among them."""
        descs = [operand.desc for operand in operands if isinstance(operand, Stored)]
        shape = descs[0].shape
        for desc in descs[1:]:
            _check_format(caller, desc)
            if desc.origin != descs[0].origin:
                raise ValueError(
                    f"{caller}: Blocked operands must have the same origin, got {descs[0].origin.name} and "
                    f"{desc.origin.name}"
                )
        for other in [desc.shape for desc in descs[1:]] + [x.shape for x in operands if isinstance(x, Tensor)]:
            if other != shape:
                try:
                    shape = broadcast(shape, other)
                except ShapeError:
                    raise ShapeError(
                        f"{caller}: plain shapes {shape} and {tuple(other)} do not broadcast: "
                        "aligned at the right, sizes must be equal or 1"
                    ) from None
        return cls(caller, shape, descs[0])

    def align(self, operand: object) -> object:
        """`operand` as storage that broadcasts against this grid's. Its padding may hold anything."""
        if isinstance(operand, Stored):
            data, desc = operand
            own_axes = _STORAGE_AXES[desc.origin.name, desc.real_ndim]
            if own_axes and own_axes == self.storage_axes[len(self.shape) - desc.real_ndim :]:
                if self._channels_of(desc.shape) != self.channels:
                    return data[..., :1]  # One channel, which broadcasts over blocks and lanes alike.
                return data if desc.c0 == self.c0 else self._reblock(data)
            # A lower rank can name its axes differently: NCHW's rank 1 is C, yet it broadcasts along W.
            operand = transdata(data, desc.format, desc.origin, shape=desc.shape)
        if not isinstance(operand, Tensor) or (operand.dim() == 0 and self.shape):
            return operand  # A 0-dim tensor has its own rules of type promotion.
        plain = operand[(None,) * (len(self.shape) - operand.dim())]
        c0 = self.c0 if self._channels_of(plain.shape) == self.channels else 1
        return transdata(plain, self.like.origin, Format.NC1HWC0, c0=c0)

    def padding(self, storage: Tensor) -> Tensor:
        """A view of the lanes that hold no channel. Only for a grid with a tail."""
        return storage[:, -1, :, :, self.tail :]

    def with_padding(self, storage: Tensor, value: float) -> Tensor:
        """`storage` with `value` in its padding: a copy, unless there is no padding."""
        if not self.tail or storage.dim() == 0 or storage.shape[LANE_AXIS] != self.c0:
            return storage
        return self._fill_padding(storage.clone(), value)

    def _fill_padding(self, storage: Tensor, value: float) -> Tensor:
        if torch.compiler.is_compiling():
            # A mask fuses, and torch 2.11 cannot compile the write into a slice of integers.
            channel = torch.arange(storage.shape[BLOCK_AXIS] * self.c0, device=storage.device).view(-1, 1, 1, self.c0)
            return storage.masked_fill_(channel >= self.channels, value)
        self.padding(storage).fill_(value)
        return storage

    def adopt(self, result: Tensor) -> Stored:
        """Zero the padding of a `result` that nothing else refers to, and describe it.

        The padding then sends back a zero gradient, which stays zero whatever an operand's padding held.
        """
        if self.tail:
            self._fill_padding(result, 0)
        like = self.like
        if like.shape == self.shape and like.dtype == result.dtype:
            return Stored(result, like)
        return Stored(result, TensorDesc(self.shape, result.dtype, like.format, origin=like.origin, c0=self.c0))

    def _channels_of(self, shape: Sequence[int]) -> int:
        axes = self.storage_axes[len(self.storage_axes) - len(shape) :]
        return shape[axes.index(BLOCK_AXIS)] if BLOCK_AXIS in axes else 1

    def _reblock(self, storage: Tensor) -> Tensor:
        """Storage of another C0 in this grid's: cut its blocks into pieces that divide both, and join those."""
        own = storage.shape[LANE_AXIS]
        piece = self.c0 if own % self.c0 == 0 else own if self.c0 % own == 0 else 1
        pieces = storage.unflatten(4, (own // piece, piece)).movedim(4, 2).flatten(1, 2)
        blocks, per_block = (self.channels + self.c0 - 1) // self.c0, self.c0 // piece
        missing = blocks * per_block - pieces.shape[1]
        if missing > 0:
            pieces = torch.nn.functional.pad(pieces, (0, 0, 0, 0, 0, 0, 0, missing))
        grouped: Tensor = pieces[:, : blocks * per_block].unflatten(1, (blocks, per_block))
        return grouped.movedim(2, 4).flatten(4).contiguous()


def _check_format(caller: str, desc: TensorDesc) -> None:
    if desc.format not in (Format.NC1HWC0, Format.NC1HWC0_C04):
        raise ValueError(f"{caller}: a Blocked operand must be NC1HWC0, got {desc.format.name}; unpack() it first")
