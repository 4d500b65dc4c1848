"""Files that hold one array: .npy and raw .bin."""

from pathlib import Path
from tokenize import TokenError

import numpy as np
import torch
from numpy.lib import format as npy
from torch import Tensor

from torchext.descriptor import TensorDesc, dtype_name


def read_npy(path: Path) -> Tensor:
    """A .npy file in any byte and axis order. Pickled objects are refused."""
    with path.open("rb") as file:
        try:
            array = npy.read_array(file, allow_pickle=False)
        except (SyntaxError, TokenError):  # NumPy reads the header as Python, and lets these through.
            raise ValueError("its header is damaged; expected a dictionary as np.save writes it") from None
        if file.read(1):
            raise ValueError(f"more data follows its array of shape {array.shape}; expected one array in a .npy file")
    if not array.dtype.isnative:
        array = array.byteswap(inplace=True).view(array.dtype.newbyteorder())
    return torch.from_numpy(array)


def read_raw(path: Path, desc: TensorDesc) -> Tensor:
    """The storage of `desc` from a file of row-major, little-endian elements with no header."""
    size = path.stat().st_size
    if size != desc.nbytes:
        raise ValueError(
            f"it has {size} bytes, but {dtype_name(desc.dtype)} of shape {desc.shape} in {desc.format.name} "
            f"needs {desc.nbytes}"
        )
    tensor = torch.empty(desc.storage_shape, dtype=desc.dtype)
    with path.open("rb") as file:
        if file.readinto(_bytes_of(tensor)) != size:
            raise ValueError("it was cut short while being read")
    return tensor


def write_npy(path: Path, tensor: Tensor) -> None:
    """Write a contiguous tensor as .npy."""
    try:
        array = tensor.numpy()
    except TypeError:
        raise ValueError(
            f".npy cannot hold {dtype_name(tensor.dtype)}; write a .safetensors or .bin file, or pass --cast float32"
        ) from None
    with path.open("wb") as file:
        # np.save writes through C's stdio, and so does not say that a disk is full.
        npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(array))
        file.write(_bytes_of(tensor))


def write_raw(path: Path, tensor: Tensor) -> None:
    """Write the elements of a contiguous tensor, and nothing else."""
    path.write_bytes(_bytes_of(tensor))


def _bytes_of(tensor: Tensor) -> memoryview:
    array: np.typing.NDArray[np.uint8] = tensor.view(-1).view(torch.uint8).numpy()
    return array.data
