"""`Blocked`: packed storage together with its descriptor."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree

from torchext import blocked_reductions, elementwise
from torchext._hints import reduction_method
from torchext.blocked_elementwise import apply_elementwise
from torchext.blocked_storage import Stored
from torchext.descriptor import TensorDesc, dtype_name
from torchext.formats import Format, FormatLike
from torchext.layouts import transdata
from torchext.shapes import Dims, ShapeError


class Blocked:
    """Storage `data` in the layout that `desc` describes.

    torchext's elementwise functions and the reductions below take an NC1HWC0 `Blocked` and work on its storage. They
    ignore what its padding holds, and zero the padding of their results. `dim` names plain axes: `None` is all of
    them and `()` none. A reduction gives a `Blocked` with `keepdim=True`, and otherwise a plain tensor.
    """

    data: Tensor
    desc: TensorDesc

    def __init__(self, data: Tensor, desc: TensorDesc) -> None:
        if not isinstance(data, Tensor) or not isinstance(desc, TensorDesc):
            raise TypeError(
                f"Blocked: expected a tensor and a TensorDesc, got {type(data).__name__} and {type(desc).__name__}"
            )
        if data.shape != desc.storage_shape or data.dtype != desc.dtype:
            raise ShapeError(
                f"Blocked: data is {data.dtype} of shape {tuple(data.shape)}, but {desc} is stored as "
                f"{desc.dtype} of shape {desc.storage_shape}"
            )
        self.data = data
        self.desc = desc

    @classmethod
    def pack(cls, x: Tensor, format: FormatLike = "NC1HWC0", origin: FormatLike = "NCHW", **options: Any) -> "Blocked":
        """Convert the plain tensor `x`. `options` are those of `transdata`, such as `c0`, `groups` and `dtype`."""
        data = transdata(x, origin, format, **options)
        c0 = None if Format.parse(format).is_plain else data.shape[-1]
        desc = TensorDesc(x.shape, data.dtype, format, origin=origin, c0=c0, groups=options.get("groups", 1))
        return _unchecked(data, desc)

    def unpack(self, **options: Any) -> Tensor:
        """The plain tensor, in the origin's order. `options` are those of `transdata`, such as `dtype` and `scale`."""
        desc = self.desc
        return transdata(self.data, desc.format, desc.origin, shape=desc.shape, groups=desc.groups, **options)

    @reduction_method
    def sum(self, dim: Dims = None, keepdim: bool = False) -> "Blocked | Tensor":
        """The sum over the plain axes `dim`."""
        return _wrap(blocked_reductions.total(Stored(self.data, self.desc), dim, keepdim))

    @reduction_method
    def mean(self, dim: Dims = None, keepdim: bool = False) -> "Blocked | Tensor":
        """The mean over the plain axes `dim`."""
        return _wrap(blocked_reductions.mean(Stored(self.data, self.desc), dim, keepdim))

    @reduction_method
    def amax(self, dim: Dims = None, keepdim: bool = False) -> "Blocked | Tensor":
        """The largest value over the plain axes `dim`."""
        return _wrap(blocked_reductions.extreme(Stored(self.data, self.desc), dim, keepdim, largest=True))

    @reduction_method
    def amin(self, dim: Dims = None, keepdim: bool = False) -> "Blocked | Tensor":
        """The smallest value over the plain axes `dim`."""
        return _wrap(blocked_reductions.extreme(Stored(self.data, self.desc), dim, keepdim, largest=False))

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func.__module__ not in ("torchext.elementwise", "torchext.quantized"):
            return NotImplemented
        operands = [_unwrap(arg) for arg in args]
        options = {name: _unwrap(value) for name, value in (kwargs or {}).items()}
        if func is elementwise.sum_to_shape:
            return _wrap(blocked_reductions.sum_to_shape(*operands, **options))
        if func is elementwise.sum_of or func is elementwise.mean_of:
            return _wrap(blocked_reductions.fused(func, *operands, **options))
        result = apply_elementwise(func, operands, options)
        return kwargs["out"] if kwargs and kwargs.get("out") is not None else _wrap(result)

    def __repr__(self) -> str:
        return f"Blocked({self.desc}, storage_shape={self.desc.storage_shape})"


def _unchecked(data: Tensor, desc: TensorDesc) -> Blocked:
    blocked = object.__new__(Blocked)
    blocked.data = data
    blocked.desc = desc
    return blocked


def _wrap(result: Stored | Tensor) -> Blocked | Tensor:
    return _unchecked(result.data, result.desc) if isinstance(result, Stored) else result


def _unwrap(value: Any) -> Any:
    return Stored(value.data, value.desc) if isinstance(value, Blocked) else value


def _unflatten(leaves: Iterable[Any], desc: TensorDesc) -> Blocked:
    # Transforms put anything in a leaf's place: a batch of storages, an axis number, None. So nothing is checked.
    (data,) = leaves
    if isinstance(data, Tensor) and data.dtype != desc.dtype:
        desc = TensorDesc(desc.shape, data.dtype, desc.format, origin=desc.origin, c0=desc.c0, groups=desc.groups)
    return _unchecked(data, desc)


def _dump_desc(desc: TensorDesc) -> list[Any]:
    return [desc.shape, dtype_name(desc.dtype), desc.format.name, desc.origin.name, desc.c0, desc.groups]


def _load_desc(fields: list[Any]) -> TensorDesc:
    shape, dtype, format, origin, c0, groups = fields
    return TensorDesc(shape, getattr(torch, dtype), format, origin=origin, c0=c0, groups=groups)


_pytree.register_pytree_node(
    Blocked,
    lambda blocked: ([blocked.data], blocked.desc),
    _unflatten,
    flatten_with_keys_fn=lambda blocked: ([(_pytree.GetAttrKey("data"), blocked.data)], blocked.desc),
    serialized_type_name="torchext.Blocked",
    to_dumpable_context=_dump_desc,
    from_dumpable_context=_load_desc,
)
