"""Decides which tensors `convert` converts and how, from their shapes alone: a refusal comes before the work."""

import dataclasses
from collections.abc import Sequence

import torch

from torchext.cli.checkpoints import Checkpoint
from torchext.cli.errors import explained
from torchext.cli.groups import GroupsRules, filter_channels
from torchext.cli.record import Packing
from torchext.cli.values import GroupsRule, name_matches
from torchext.descriptor import TensorDesc
from torchext.formats import Format
from torchext.shapes import Shape


@dataclasses.dataclass(frozen=True)
class Request:
    """The options of `convert`."""

    src: Format
    dst: Format
    shape: Shape | None
    dtype: torch.dtype | None
    cast: torch.dtype | None
    scale: float | None
    zero_point: int | None
    c0: int | None
    groups: Sequence[GroupsRule]
    match: Sequence[str]

    def __post_init__(self) -> None:
        if not (self.src.is_plain or self.dst.is_plain):
            raise ValueError(
                f"--from {self.src.name} and --to {self.dst.name} are both blocked; convert to a plain format first"
            )
        if self.zero_point is not None and self.scale is None:
            raise ValueError("--zero-point needs --scale")


def plan_array(name: str, stored_shape: Shape | None, request: Request) -> Packing:
    """The packing to apply or undo for the one tensor of an array file. A raw file has no `stored_shape`."""
    if request.match:
        raise ValueError("--match selects tensors of a .safetensors input; leave it out for an array file")
    rules = GroupsRules(request.groups, needs_glob=False)
    packing = _from_options(name, stored_shape, request, rules)
    rules.check_all_used()
    return packing


def plan_checkpoint(checkpoint: Checkpoint, request: Request) -> dict[str, Packing]:
    """The packing to apply or undo for each selected tensor."""
    rules = GroupsRules(request.groups, needs_glob=True)
    plan = {}
    for name in _select(checkpoint, request):
        with explained(f"tensor {name!r}"):
            if name in checkpoint.packings:
                plan[name] = _from_record(name, checkpoint.packings[name], request, rules)
            else:
                plan[name] = _from_options(name, checkpoint.shapes[name], request, rules)
    if plan:
        rules.check_all_used()
    return plan


def _select(checkpoint: Checkpoint, request: Request) -> list[str]:
    shapes, packings, src = checkpoint.shapes, checkpoint.packings, request.src
    for glob in request.match:
        if not any(name_matches(name, glob) for name in shapes):
            raise ValueError(f"--match {glob!r} matches no tensor; the names begin {list(shapes)[:3]}")
    names = [name for name in shapes if any(name_matches(name, glob) for glob in request.match or ["*"])]
    unrecorded = [name for name in names if name not in packings]

    if src.is_plain:
        rank = request.dst.rank or (src.rank if request.dst.is_plain else None) or 2
        selected = [name for name in unrecorded if request.match or len(shapes[name]) == rank]
        already_done = any(name in packings and packings[name].format == request.dst for name in names)
        if not selected and not already_done:
            wanted = "that --match selects" if request.match else f"of rank {rank}"
            raise ValueError(f"nothing to convert: there is no unpacked tensor {wanted}; choose others with --match")
        return selected

    selected = [name for name in names if name in packings and packings[name].format == src]
    if not selected and request.shape is not None and (request.match or len(shapes) == 1):
        selected = unrecorded  # Packed by another tool.
    if not selected:
        recorded = sorted({packings[name].format.name for name in names if name in packings})
        raise ValueError(
            f"nothing to convert: no selected tensor is recorded as {src.name} "
            f"(recorded: {', '.join(recorded) or 'none'}); to unpack one that has no record, pass --match and --shape"
        )
    return selected


def _from_options(name: str, stored_shape: Shape | None, request: Request, rules: GroupsRules) -> Packing:
    shape = request.shape
    if request.src.is_plain:
        origin, format = request.src, request.dst
        if shape is None:
            shape = stored_shape
        elif stored_shape is not None and shape != stored_shape:
            raise ValueError(f"--shape is {shape}, but the input has shape {stored_shape}; leave --shape out")
    else:
        origin, format = request.dst, request.src
    if shape is None:
        raise ValueError(f"unpacking {format.name} needs --shape, the plain shape in {origin.name} order")
    return Packing(format, origin, shape, request.c0, rules.decide(name, filter_channels(shape, origin, format)))


def _from_record(name: str, recorded: Packing, request: Request, rules: GroupsRules) -> Packing:
    shape, origin, dst = recorded.shape, recorded.origin, request.dst
    if dst != origin and Format.ND not in (dst, origin):
        if recorded.format.rank is None:
            raise ValueError(
                f"{recorded.format.name} keeps the axes as they were, in {origin.name} order; pass --to {origin.name}"
            )
        shape = TensorDesc(shape, torch.uint8, dst, origin=origin).storage_shape
    groups = rules.given(name, filter_channels(shape, dst, recorded.format))
    for option, given, known in [
        ("--shape", request.shape, shape),
        ("--c0", request.c0, recorded.c0),
        ("--groups", groups, recorded.groups),
    ]:
        if given is not None and given != known:
            raise ValueError(f"{option} is {given}, but the file records {known}; leave {option} out")
    return dataclasses.replace(recorded, origin=dst, shape=shape)
