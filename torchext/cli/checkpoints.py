"""Named tensors with their metadata, and the .safetensors files that hold them."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from torchext.cli.errors import explained
from torchext.cli.record import Packing, read_record, with_record
from torchext.shapes import Shape


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """Tensors to be loaded one at a time. `packings` has an entry for each that is recorded as packed."""

    shapes: Mapping[str, Shape]
    load: Callable[[str], Tensor]
    metadata: Mapping[str, str]
    packings: Mapping[str, Packing]

    @classmethod
    def of_one(cls, name: str, tensor: Tensor) -> "Checkpoint":
        """The contents of an array file."""
        return cls({name: tuple(tensor.shape)}, lambda _: tensor, {}, {})


@contextlib.contextmanager
def open_checkpoint(path: Path) -> Iterator[Checkpoint]:
    """Open a .safetensors file, reading its header alone."""
    with contextlib.ExitStack() as stack:
        with explained(f"cannot read {path}"):
            # A memory map would keep the whole input resident beside the output.
            file = stack.enter_context(safe_open(path, framework="pt", backend="pread"))
            metadata = file.metadata() or {}
            shapes = {name: tuple(file.get_slice(name).get_shape()) for name in file.offset_keys()}
            packings = read_record(metadata)

        def load(name: str) -> Tensor:
            dtype = file.get_slice(name).get_dtype()
            if dtype.startswith(("F4", "F6")):
                raise ValueError(f"it holds {dtype}; expected elements of one byte or more")
            tensor: Tensor = file.get_tensor(name)
            return tensor

        yield Checkpoint(shapes, load, metadata, packings)


def write_checkpoint(
    path: Path, tensors: dict[str, Tensor], metadata: Mapping[str, str], packings: Mapping[str, Packing]
) -> None:
    """Write `tensors` with `metadata` and the record of `packings`."""
    if "__metadata__" in tensors:  # The library would write a file that it cannot read.
        raise ValueError(".safetensors reserves the name __metadata__; rename the input file")
    if any(tensor.dtype == torch.complex128 for tensor in tensors.values()):
        raise ValueError(".safetensors cannot hold complex128; write a .npy or .bin file, or pass --cast complex64")
    save_file(tensors, path, metadata=with_record(metadata, packings) or None)
