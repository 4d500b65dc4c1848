"""`torchext explain`: a layout in words."""

import math
from collections.abc import Sequence

from torchext.descriptor import TensorDesc, dtype_name
from torchext.shapes import Shape


def storage_index(desc: TensorDesc, index: Sequence[int]) -> Shape:
    """The index in the storage of the plain element at `index`."""
    offset = desc.offset(index)
    return tuple(offset // stride % size for stride, size in zip(desc.strides, desc.storage_shape, strict=True))


def describe(desc: TensorDesc, index: Sequence[int] | None) -> dict[str, str]:
    """The facts about `desc`, and about the element at `index`, by their labels."""
    stored = math.prod(desc.storage_shape)
    padding = stored - math.prod(desc.shape)
    c0 = "" if desc.c0 is None else f", C0 = {desc.c0}"
    groups = "" if desc.groups == 1 else f", {desc.groups} groups"
    facts = {
        "plain shape": f"{desc.shape} {desc.origin.name}, {dtype_name(desc.dtype)}",
        "storage shape": f"{desc.storage_shape} {desc.format.name}{c0}{groups}",
        "strides": f"{desc.strides} elements",
        "bytes": f"{desc.nbytes} ({desc.aligned_nbytes} aligned to 32)",
        "padding": f"{padding / max(stored, 1):.1%} ({padding} of {stored} elements)",
    }
    if index is not None:
        offset = desc.offset(index)
        facts["index"] = (
            f"{tuple(index)} -> {storage_index(desc, index)}, element {offset}, byte {offset * desc.dtype.itemsize}"
        )
    return facts
