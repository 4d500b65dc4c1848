"""Conversions between plain and blocked formats."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling as _tracing

from torchext._C import fast_call
from torchext._call import call
from torchext.formats import Format, FormatLike

_transdata = fast_call("transdata")


def transdata(
    x: Tensor,
    src: FormatLike,
    dst: FormatLike,
    *,
    shape: Sequence[int] | None = None,
    c0: int | None = None,
    groups: int = 1,
    dtype: torch.dtype | None = None,
    scale: Tensor | float | None = None,
    zero_point: Tensor | int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Convert `x` from format `src` to `dst`, at least one of which is plain.

    Unpacking needs `shape`, the plain shape in `dst` order. `dtype` casts in the same pass; with `scale`, it quantizes
    to int8 or uint8, or dequantizes from them.
    """
    if not isinstance(src, str):
        src = _name_of("src", src)
    if not isinstance(dst, str):
        dst = _name_of("dst", dst)
    if _tracing() or (result := _transdata(x, src, dst, shape, c0, groups, dtype, scale, zero_point, out)) is None:
        return call(
            transdata, "transdata", x, src, dst,
            shape=shape, c0=c0, groups=groups, dtype=dtype, scale=scale, zero_point=zero_point, out=out,
        )  # fmt: skip
    return result


def _name_of(argument: str, format: FormatLike) -> str:
    try:
        return Format.parse(format).name
    except ValueError as error:
        raise ValueError(f"transdata: {argument}: {error}") from None


def to_nc1hwc0(x: Tensor, c0: int | None = None) -> Tensor:
    """Pack an NCHW tensor of rank 4."""
    if x.dim() != 4:
        raise RuntimeError(f"to_nc1hwc0: x has shape {list(x.shape)}, but must have rank 4, [N, C, H, W]")
    return transdata(x, "NCHW", "NC1HWC0", c0=c0)


def from_nc1hwc0(y: Tensor, channels: int) -> Tensor:
    """Unpack to an NCHW tensor with that many channels."""
    if y.dim() != 5:
        raise RuntimeError(f"from_nc1hwc0: y has shape {list(y.shape)}, but must have rank 5, [N, C1, H, W, C0]")
    n, _, h, w, _ = y.shape
    return transdata(y, "NC1HWC0", "NCHW", shape=(n, channels, h, w))
