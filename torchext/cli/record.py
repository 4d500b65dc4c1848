"""The record of packed tensors in a checkpoint's metadata. It is a stored format: see docs/command-line.md."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

import torch

from torchext.cli.errors import explained
from torchext.descriptor import TensorDesc
from torchext.formats import Format
from torchext.shapes import Shape

KEY = "torchext.layouts"
VERSION = 1


@dataclasses.dataclass(frozen=True)
class Packing:
    """How one tensor was packed: all that unpacking needs. `c0` is `None` until the element type settles it."""

    format: Format
    origin: Format
    shape: Shape
    c0: int | None
    groups: int

    def describe(self, dtype: torch.dtype) -> TensorDesc:
        """The descriptor of this packing for elements of `dtype`. Raises if the format cannot hold it."""
        return TensorDesc(self.shape, dtype, self.format, origin=self.origin, c0=self.c0, groups=self.groups)


def read_record(metadata: Mapping[str, str]) -> dict[str, Packing]:
    """The packing of each recorded tensor."""
    if KEY not in metadata:
        return {}
    with explained(f"its {KEY} record is unreadable"):
        record = json.loads(metadata[KEY])
        version = _field(record, "version", int)
        if version != VERSION:
            raise ValueError(f"it has version {version}, and this torchext reads version {VERSION}; upgrade torchext")
        return {name: _read_entry(name, entry) for name, entry in _field(record, "tensors", dict).items()}


def with_record(metadata: Mapping[str, str], packings: Mapping[str, Packing]) -> dict[str, str]:
    """`metadata` with a record of exactly `packings`, and with none if nothing is packed."""
    others = {key: value for key, value in metadata.items() if key != KEY}
    if not packings:
        return others
    tensors = {
        name: {**dataclasses.asdict(packing), "format": packing.format.name, "origin": packing.origin.name}
        for name, packing in sorted(packings.items())
    }
    return {**others, KEY: json.dumps({"version": VERSION, "tensors": tensors}, separators=(",", ":"))}


def _read_entry(name: str, entry: object) -> Packing:
    with explained(f"tensor {name!r}"):
        packing = Packing(
            format=Format.parse(_field(entry, "format", str)),
            origin=Format.parse(_field(entry, "origin", str)),
            shape=tuple(_field(entry, "shape", list)),
            c0=_field(entry, "c0", int),
            groups=_field(entry, "groups", int),
        )
        packing.describe(torch.uint8)
        return packing


def _field(parent: object, key: str, kind: type) -> Any:
    value = parent.get(key) if isinstance(parent, dict) else None
    if not isinstance(value, kind):
        raise ValueError(f"{key!r} must be of type {kind.__name__}, got {value!r}")
    return value
