"""Runs a primitive on the local shards of DTensors.

A call is a loop over named axes. Each mesh axis splits at most one of them: tensors that have that axis are sharded
along it, inputs that lack it are replicated, and outputs that lack it are partial sums.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, cast

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard

# For each axis of a tensor, the loop axis that it follows, or None where it stays whole.
Axes = Sequence[Hashable]


def on_meta(arguments: Sequence[Any]) -> list[Any]:
    """The same call with global shapes and no data."""
    return [
        torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta") if isinstance(x, Tensor) else x
        for x in arguments
    ]


def broadcast_axes(x: Tensor | None, loop: Axes) -> Axes:
    """The axes of a tensor that broadcasts to the loop."""
    sizes = () if x is None else x.shape
    return [None if size == 1 else axis for size, axis in zip(sizes, loop[len(loop) - len(sizes) :], strict=True)]


class Split:
    """How a call is split. `inputs` gives the axes of each tensor by its position; `whole` axes are never split."""

    def __init__(self, arguments: Sequence[Any], inputs: Mapping[int, Axes], whole: Collection[Hashable] = ()) -> None:
        self.mesh = next(x.device_mesh for x in arguments if isinstance(x, DTensor))
        tensors = {i: self._distributed(arguments[i]) for i in inputs if arguments[i] is not None}

        # The largest input keeps its shards, so that only smaller ones move.
        self.axes: list[Hashable] = [None] * self.mesh.ndim
        for i in sorted(tensors, key=lambda i: tensors[i].numel()):
            for mesh_axis, placement in enumerate(tensors[i].placements):
                if type(placement) is Shard and inputs[i][placement.dim] not in (None, *whole):
                    self.axes[mesh_axis] = inputs[i][placement.dim]

        self.arguments = list(arguments)
        for i, x in tensors.items():
            wanted = self._placements(inputs[i], Replicate())
            if x.placements != wanted:
                # torch 2.11 cannot redistribute, below autograd, a tensor that requires grad.
                x = cast(DTensor, x.detach()).redistribute(placements=wanted)
            self.arguments[i] = x.to_local()

    def cuts(self, axes: Collection[Hashable]) -> bool:
        return any(axis is not None and axis in axes for axis in self.axes)

    def span(self, axis: Hashable, size: int) -> tuple[int, int]:
        """Where this process's part of a loop axis starts, and its length. Parts are those of `torch.chunk`."""
        start = 0
        for mesh_axis, cut in enumerate(self.axes):
            if cut is not None and cut == axis:
                chunk = -(-size // self.mesh.size(mesh_axis))
                skipped = min(chunk * self.mesh.get_local_rank(mesh_axis), size)
                start, size = start + skipped, min(chunk, size - skipped)
        return start, size

    def join(self, local: Tensor, axes: Axes, like: Tensor, reduction: str = "sum") -> DTensor:
        """The DTensor of `like`'s shape that the processes' results form."""
        placements = self._placements(axes, Partial(reduction))
        return DTensor.from_local(local, self.mesh, placements, shape=like.shape, stride=like.stride())

    def _placements(self, axes: Axes, lacking: Placement) -> tuple[Placement, ...]:
        return tuple(
            Replicate() if cut is None else Shard(axes.index(cut)) if cut in axes else lacking for cut in self.axes
        )

    def _distributed(self, x: Tensor) -> DTensor:
        if isinstance(x, DTensor):
            if x.device_mesh != self.mesh:
                raise RuntimeError(f"torchext: operands are on {self.mesh} and {x.device_mesh}, but must share a mesh")
            return x
        if x.numel() != 1 and not DTensor._op_dispatcher._allow_implicit_replication:
            raise RuntimeError(
                f"torchext: got mixed torch.Tensor and DTensor; make the tensor of shape {list(x.shape)} a DTensor too"
            )
        return DTensor.from_local(x, self.mesh)
