"""`torchext convert`: read, convert and write."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path

from torch import Tensor

from torchext.cli import array_files
from torchext.cli.checkpoints import Checkpoint, open_checkpoint, write_checkpoint
from torchext.cli.errors import explained
from torchext.cli.plan import Request, plan_array, plan_checkpoint
from torchext.cli.progress import progress
from torchext.cli.record import Packing
from torchext.cli.safe_write import check_destination, replacing
from torchext.descriptor import TensorDesc, dtype_name
from torchext.layouts import transdata

_NPY, _RAW, _CHECKPOINT = ".npy", ".bin", ".safetensors"


def convert_file(source: Path, target: Path, request: Request, force: bool) -> str:
    """Convert `source` into `target`, and return a line that says what was done."""
    source_kind, target_kind = _kind(source), _kind(target)
    check_destination(target, force)
    if source_kind == _CHECKPOINT:
        with open_checkpoint(source) as checkpoint:
            plan = plan_checkpoint(checkpoint, request)
            if target_kind != _CHECKPOINT and len(plan) != 1:
                raise ValueError(f"{target} holds one tensor, but {len(plan)} are selected; choose one with --match")
            tensors = _convert_all(checkpoint, plan, request, copy_the_rest=target_kind == _CHECKPOINT)
    else:
        with progress(f"Reading {source.name}"):
            checkpoint, plan = _read_array(source, request)
        tensors = _convert_all(checkpoint, plan, request, copy_the_rest=False)

    with progress(f"Writing {target.name}"), replacing(target, force) as draft:
        if target_kind == _CHECKPOINT:
            packings = {name: packing for name, packing in checkpoint.packings.items() if name not in plan}
            if not request.dst.is_plain:
                packings |= {name: dataclasses.replace(plan[name], c0=tensors[name].shape[-1]) for name in plan}
            write_checkpoint(draft, tensors, checkpoint.metadata, packings)
            return f"{target}: {len(plan)} converted to {request.dst.name}, {len(tensors) - len(plan)} copied"
        (tensor,) = tensors.values()
        (array_files.write_npy if target_kind == _NPY else array_files.write_raw)(draft, tensor)
        return f"{target}: {request.dst.name}, {dtype_name(tensor.dtype)}, shape {tuple(tensor.shape)}"


def _kind(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix not in (_NPY, _RAW, _CHECKPOINT):
        raise ValueError(f"{path} must end in {_NPY}, {_RAW} (raw elements) or {_CHECKPOINT}")
    return suffix


def _read_array(path: Path, request: Request) -> tuple[Checkpoint, dict[str, Packing]]:
    name = path.stem
    if _kind(path) == _NPY:
        with explained(f"cannot read {path}"):
            tensor = array_files.read_npy(path)
        packing = plan_array(name, tuple(tensor.shape), request)
    else:
        if request.shape is None or request.dtype is None:
            raise ValueError(f"{path} is raw, so it needs --shape (the plain shape) and --dtype")
        packing = plan_array(name, None, request)
        if request.src.is_plain:
            desc = TensorDesc(packing.shape, request.dtype, request.src, origin=request.src)
        else:
            desc = packing.describe(request.dtype)
        with explained(f"cannot read {path}"):
            tensor = array_files.read_raw(path, desc)
    return Checkpoint.of_one(name, tensor), {name: packing}


def _convert_all(
    checkpoint: Checkpoint, plan: Mapping[str, Packing], request: Request, copy_the_rest: bool
) -> dict[str, Tensor]:
    sizes = {name: math.prod(shape) for name, shape in checkpoint.shapes.items() if copy_the_rest or name in plan}
    tensors = {}
    with progress("Converting", total=sum(sizes.values())) as advance:
        # Largest first: the allocator can then reuse each freed input, and the last ones add little to the peak.
        for name in sorted(sizes, key=sizes.__getitem__, reverse=True):
            with explained(f"tensor {name!r}"):
                # No variable holds the input, so it is freed before the next one is read.
                tensors[name] = (
                    _convert(checkpoint.load(name), plan[name], request) if name in plan else checkpoint.load(name)
                )
            advance(sizes[name])
    return tensors


def _convert(tensor: Tensor, packing: Packing, request: Request) -> Tensor:
    if request.dtype not in (None, tensor.dtype):
        raise ValueError(
            f"it holds {dtype_name(tensor.dtype)}, which is not --dtype; "
            "--dtype describes a raw input, and --cast changes the element type"
        )
    return transdata(
        tensor,
        request.src,
        request.dst,
        shape=None if request.src.is_plain else packing.shape,
        c0=packing.c0,
        groups=packing.groups,
        dtype=request.cast,
        scale=request.scale,
        zero_point=request.zero_point,
    )
