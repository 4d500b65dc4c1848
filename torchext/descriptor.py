"""`TensorDesc`: what a tensor looks like in a layout, without its data."""

import dataclasses
import math
from collections.abc import Sequence

import torch

from torchext import _C
from torchext.formats import Format, FormatLike
from torchext.layouts import transdata
from torchext.shapes import Shape, as_shape

_ALIGNMENT = 32
# Read once, because torch.compile cannot trace into _C.
_DEFAULT_C0 = {
    (layout.name, itemsize): _C.default_c0(layout.name, itemsize)
    for layout in Format
    if not layout.is_plain
    for itemsize in (1, 2, 4, 8, 16)
}


def dtype_name(dtype: torch.dtype) -> str:
    """`float16` for `torch.float16`."""
    return str(dtype).removeprefix("torch.")


@dataclasses.dataclass(frozen=True, init=False, repr=False)
class TensorDesc:
    """A tensor of plain `shape`, in `origin`'s axis order, stored in `format`.

    `c0` defaults to what `dtype` takes in that format, and is `None` for a plain format.
    """

    shape: Shape
    dtype: torch.dtype
    format: Format
    origin: Format
    c0: int | None
    groups: int

    def __init__(
        self,
        shape: Sequence[int],
        dtype: torch.dtype,
        format: FormatLike,
        *,
        origin: FormatLike = "NCHW",
        c0: int | None = None,
        groups: int = 1,
    ) -> None:
        if not isinstance(dtype, torch.dtype):
            raise TypeError(f"TensorDesc: dtype must be a torch.dtype such as torch.float16, got {dtype!r}")
        format, origin = Format.parse(format), Format.parse(origin)
        if not origin.is_plain:
            raise ValueError(f"TensorDesc: origin must be a plain format such as NCHW, got {origin.name}")
        if format.is_plain and c0 is not None:
            raise ValueError(f"TensorDesc: c0 belongs to blocked formats; leave it out for {format.name}, got {c0}")
        if c0 is None and not format.is_plain:
            c0 = _DEFAULT_C0[format.name, dtype.itemsize]
        object.__setattr__(self, "shape", as_shape("TensorDesc", "shape", shape))
        object.__setattr__(self, "dtype", dtype)
        object.__setattr__(self, "format", format)
        object.__setattr__(self, "origin", origin)
        object.__setattr__(self, "c0", c0)
        object.__setattr__(self, "groups", groups)
        if not torch.compiler.is_compiling():
            _C.storage_shape(*self._layout_arguments())  # Raises for what the format cannot hold.

    @property
    def storage_shape(self) -> Shape:
        """The shape of the stored tensor, padding included."""
        if torch.compiler.is_compiling():
            plain = torch.empty(self.shape, dtype=self.dtype, device="meta")
            return tuple(transdata(plain, self.origin, self.format, c0=self.c0, groups=self.groups).shape)
        return tuple(_C.storage_shape(*self._layout_arguments()))

    @property
    def strides(self) -> Shape:
        """The strides of the row-major storage, in elements."""
        sizes = [max(size, 1) for size in self.storage_shape]
        return tuple(math.prod(sizes[axis + 1 :]) for axis in range(len(sizes)))

    @property
    def nbytes(self) -> int:
        """The size of the storage, padding included."""
        return math.prod(self.storage_shape) * self.dtype.itemsize

    @property
    def aligned_nbytes(self) -> int:
        """`nbytes` rounded up to a multiple of 32."""
        return -(-self.nbytes // _ALIGNMENT) * _ALIGNMENT

    @property
    def real_ndim(self) -> int:
        """The rank of `shape`, before a format fills in missing axes."""
        return len(self.shape)

    def offset(self, index: Sequence[int]) -> int:
        """Where the plain element at `index` lies in the flattened storage. Negative entries count from the end."""
        if len(index) != self.real_ndim or not all(-n <= i < n for i, n in zip(index, self.shape, strict=True)):
            raise IndexError(
                f"TensorDesc.offset: index {tuple(index)} does not fit shape {self.shape}; "
                f"expected {self.real_ndim} entries, each below the size of its axis"
            )
        return _C.storage_offset([i % n for i, n in zip(index, self.shape, strict=True)], *self._layout_arguments())

    def __repr__(self) -> str:
        c0 = "" if self.c0 is None else f", c0={self.c0}"
        groups = "" if self.groups == 1 else f", groups={self.groups}"
        return f"TensorDesc({self.shape}, {self.dtype}, {self.format.name!r}, origin={self.origin.name!r}{c0}{groups})"

    def _layout_arguments(self) -> tuple[Shape, str, str, int, int]:
        return self.shape, self.origin.name, self.format.name, 1 if self.c0 is None else self.c0, self.groups
